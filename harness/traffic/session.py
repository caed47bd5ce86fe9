"""The seam of one episode: a request in, a response out, from its cassette or from the API."""

import json
from collections.abc import Callable

from harness.errors import EpisodeError
from harness.traffic.exchange import Exchange
from harness.traffic.matching import Matcher, explain
from harness.traffic.protocols import RESPONSES, Body, Protocol
from harness.traffic.reading import Price, read_transcript
from harness.transcript import Transcript

encode_request = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

Live = Callable[[Protocol, Body, str], Exchange]  # the last argument is the request as text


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
        self.recorded = recorded
        self.race: str | None = None  # kept with the cassette: what came of calls that the agent made at once
        self.can_record = live is not None
        self._cassette, self._matcher, self._live, self._save = cassette, matcher, live, save
        self.rewind(offline=False)

    def rewind(self, offline: bool) -> None:
        """Forget what was played, so that the agent can run again. `offline` allows only the cassette."""
        self.played: list[Exchange] = []
        self.unplayed = list(self.recorded)
        self.error: EpisodeError | None = None
        self._offline = offline
        self._requests: list[Body] = []
        self._unanswered: tuple[Protocol, Body] | None = None

    def __call__(self, request: Body) -> Body:
        return self.exchange(RESPONSES, request).response

    def exchange(self, protocol: Protocol, request: Body) -> Exchange:
        if self.error:
            raise self.error
        text = encode_request(request)
        try:
            found = self._take_recorded(protocol, request, text)
            exchange = found or self._call_live(protocol, request, text)
        except EpisodeError as error:
            self.error = error
            self.note_unanswered(protocol, request)
            raise
        self.played.append(exchange)
        self._requests.append(request)
        return exchange

    def note_unanswered(self, protocol: Protocol, request: Body) -> None:
        """A request that got no response still carries the results of the turn before."""
        self._unanswered = self._unanswered or (protocol, request)

    def has_sent(self, text: str) -> bool:
        """Whether some request held this text."""
        return any(encode_request(text)[1:-1] in encode_request(request) for request in self._requests)

    def check_all_played(self) -> None:
        if self.unplayed and not self._was_cut_short():
            turn = len(self.played) + 1
            detail = f"turn {turn} of {self._cassette} was never asked for"
            raise EpisodeError("stale", "the agent stopped before the recording did", detail)

    def _was_cut_short(self) -> bool:
        """The first release went on after a cut-off call, so its cassettes may hold turns that are no longer needed."""
        return bool(self.played and self.played[-1].protocol.ending(self._requests[-1], self.played[-1].response))

    def follow_order(self, recorded: list[Exchange]) -> None:
        """Put the turns in the cassette's order: an agent's concurrent calls arrive in any order."""
        place = {id(exchange): index for index, exchange in enumerate(recorded)}
        pairs = sorted(zip(self.played, self._requests, strict=True), key=lambda pair: place[id(pair[0])])
        self.played, self._requests = [pair[0] for pair in pairs], [pair[1] for pair in pairs]

    def transcript(self, price: Price) -> Transcript:
        return read_transcript(self._requests, self.played, price, self._unanswered)

    def _take_recorded(self, protocol: Protocol, request: Body, text: str) -> Exchange | None:
        for index, exchange in enumerate(self.unplayed):
            if exchange.protocol is protocol and (
                exchange.request_text == text or self._matcher.difference(exchange.request, request) is None
            ):
                return self.unplayed.pop(index)
        return None

    def _call_live(self, protocol: Protocol, request: Body, text: str) -> Exchange:
        if self._live is None or self._offline:
            raise self._mismatch(protocol, request)
        exchange = self._live(protocol, request, text)
        if self._save:
            self._save(exchange)
        return exchange

    def _mismatch(self, protocol: Protocol, request: Body) -> EpisodeError:
        place = f"turn {len(self.played) + 1} of {self._cassette}"
        if not self.unplayed:
            return EpisodeError("stale", "the agent went on after the recording ended", f"{place} is not there")
        expected = self.unplayed[0]
        if expected.protocol is not protocol:
            return EpisodeError("stale", f"the API changed, `{expected.protocol.path}` -> `{protocol.path}`", place)
        recorded = expected.request
        difference = self._matcher.difference(recorded, request)
        if difference is None:
            return EpisodeError("stale", "the cassette is corrupt", place)
        fault, field = explain(difference, recorded, request)
        return EpisodeError("stale", fault, f"{place}, {field}")
