"""The seam of one episode: a request in, a response out, from its cassette or from the API."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from harness.errors import EpisodeError
from harness.traffic.cassette import Exchange
from harness.traffic.matching import Matcher, explain
from harness.traffic.protocols import RESPONSES, Body, read_turn, tool_names, tool_outputs
from harness.transcript import Call, Transcript, Turn

encode_request = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

Live = Callable[[str, Body, str], Exchange]  # API path, request, request as text
Price = Callable[[Turn, Exchange], float | None]


class Session:
    """Plays each recorded exchange once, to the request that matches it.

    A request that matches nothing goes to `live`, and its exchange to `save`.
    Without `live` it is an error. The first error is kept, so that an agent cannot swallow it.
    """

    def __init__(
        self,
        cassette: str,
        recorded: list[Exchange],
        matcher: Matcher,
        live: Live | None = None,
        save: Callable[[Exchange], None] | None = None,
    ) -> None:
        self.played: list[Exchange] = []
        self.unplayed = list(recorded)
        self.error: EpisodeError | None = None
        self._cassette, self._matcher, self._live, self._save = cassette, matcher, live, save
        self._requests: list[Body] = []
        self._unanswered: tuple[str, Body] | None = None

    def __call__(self, request: Body) -> Body:
        return self.exchange(RESPONSES, request).response

    def exchange(self, path: str, request: Body) -> Exchange:
        if self.error:
            raise self.error
        text = encode_request(request)
        try:
            found = self._take_recorded(path, request, text)
            exchange = found or self._call_live(path, request, text)
        except EpisodeError as error:
            self.error = error
            self.note_unanswered(path, request)
            raise
        self.played.append(exchange)
        self._requests.append(request)
        return exchange

    def note_unanswered(self, path: str, request: Body) -> None:
        """A request that got no response still carries the results of the turn before."""
        self._unanswered = self._unanswered or (path, request)

    def has_sent(self, text: str) -> bool:
        """Whether some request held this text."""
        return any(encode_request(text)[1:-1] in encode_request(request) for request in self._requests)

    def check_all_played(self) -> None:
        if self.unplayed:
            turn = len(self.played) + 1
            detail = f"turn {turn} of {self._cassette} was never asked for"
            raise EpisodeError("stale", "the agent stopped before the recording did", detail)

    def follow_order(self, recorded: list[Exchange]) -> None:
        """Put the turns in the cassette's order: an agent's concurrent calls arrive in any order."""
        place = {id(exchange): index for index, exchange in enumerate(recorded)}
        pairs = sorted(zip(self.played, self._requests, strict=True), key=lambda pair: place[id(pair[0])])
        self.played, self._requests = [pair[0] for pair in pairs], [pair[1] for pair in pairs]

    def transcript(self, price: Price) -> Transcript:
        transcript = Transcript(tools_offered=tool_names(self._requests[0]) if self._requests else [])
        waiting: list[tuple[Any, Call]] = []
        for number, (exchange, request) in enumerate(zip(self.played, self._requests, strict=True), 1):
            _fill_results(waiting, exchange.path, request)
            turn, calls = read_turn(exchange.path, request, exchange.response)
            turn.latency_s, turn.cost_usd = exchange.latency_s, price(turn, exchange)
            transcript.turns.append(turn)
            for call_id, name, arguments in calls:
                transcript.calls.append(Call(number, str(name), _parsed(arguments or "{}")))
                waiting.append((call_id, transcript.calls[-1]))
        if self._unanswered:
            _fill_results(waiting, *self._unanswered)
        return transcript

    def _take_recorded(self, path: str, request: Body, text: str) -> Exchange | None:
        for index, exchange in enumerate(self.unplayed):
            if exchange.path == path and (
                exchange.request_text == text
                or self._matcher.difference(_parsed(exchange.request_text), request) is None
            ):
                return self.unplayed.pop(index)
        return None

    def _call_live(self, path: str, request: Body, text: str) -> Exchange:
        if self._live is None:
            raise self._mismatch(path, request)
        exchange = self._live(path, request, text)
        if self._save:
            self._save(exchange)
        return exchange

    def _mismatch(self, path: str, request: Body) -> EpisodeError:
        place = f"turn {len(self.played) + 1} of {self._cassette}"
        if not self.unplayed:
            return EpisodeError("stale", "the agent went on after the recording ended", f"{place} is not there")
        expected = self.unplayed[0]
        if expected.path != path:
            return EpisodeError("stale", f"the API changed, `{expected.path}` -> `{path}`", place)
        recorded = _parsed(expected.request_text)
        difference = self._matcher.difference(recorded, request)
        if difference is None or not isinstance(recorded, dict):
            return EpisodeError("stale", "the cassette is corrupt", place)
        fault, field = explain(difference, recorded, request)
        return EpisodeError("stale", fault, f"{place}, {field}")


def _fill_results(waiting: list[tuple[Any, Call]], path: str, request: Body) -> None:
    """Give waiting calls their results. Newest first, since some servers use one call id again."""
    for call_id, output in tool_outputs(path, request):
        if not waiting:
            return
        for index in reversed(range(len(waiting))):
            if waiting[index][0] == call_id:
                result = _parsed(output)
                wrapped = isinstance(result, dict) and result.keys() == {"result"}
                waiting.pop(index)[1].result = result["result"] if wrapped else result
                break


def _finite(text: str) -> float | str:
    """NaN and infinity stay text, since results.jsonl must be valid JSON."""
    value = float(text)
    return value if value - value == 0 else text


_decode = json.JSONDecoder(parse_constant=str, parse_float=_finite).decode


def _parsed(text: Any) -> Any:
    with suppress(TypeError, ValueError, RecursionError):
        return _decode(text)
    return text
