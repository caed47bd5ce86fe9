"""One model call as it is recorded, and the transcript that a series of them makes."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from harness.models import Body, Protocol, tool_names
from harness.transcript import Call, Transcript, Turn


@dataclass(slots=True)
class Exchange:
    """One request and its response. No header but the content type is ever held, so none can leak.

    A `status` other than 200 is a failure of the model's, and `response` then has an `error`.
    """

    url: str
    protocol: Protocol
    request: Body
    response_text: str
    content_type: str
    latency_s: float | None
    recorded_at: str | None
    response: Body
    status: int = 200

    @property
    def request_text(self) -> str:
        return json.dumps(self.request, separators=(",", ":"))


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


Price = Callable[[Turn, Exchange], float | None]


def read_transcript(
    requests: Sequence[Body],
    exchanges: Sequence[Exchange],
    price: Price,
    unanswered: tuple[Protocol, Body] | None = None,
) -> Transcript:
    """`unanswered` is a last request that got no response. It still carries the results of the turn before."""
    transcript = Transcript(tools_offered=tool_names(requests[0]) if requests else [])
    waiting: list[tuple[Any, Call]] = []
    for number, (exchange, request) in enumerate(zip(exchanges, requests, strict=True), 1):
        _fill_results(waiting, exchange.protocol, request)
        turn, calls = exchange.protocol.read_turn(request, exchange.response)
        turn.latency_s = exchange.latency_s
        turn.cost_usd = price(turn, exchange)
        transcript.turns.append(turn)
        for raw in calls:
            arguments = raw.arguments or "{}"
            call = Call(number, str(raw.name), parsed(arguments if type(arguments) is str else json.dumps(arguments)))
            transcript.calls.append(call)
            if raw.output is None:
                waiting.append((raw.id, call))
            else:
                call.result = parsed(raw.output)
    if requests:
        transcript.first_request = requests[0]
    elif unanswered:
        transcript.first_request = unanswered[1]
    if unanswered:
        _fill_results(waiting, *unanswered)
    return transcript


def _fill_results(waiting: list[tuple[Any, Call]], protocol: Protocol, request: Body) -> None:
    """Give waiting calls their results. Newest first, since some servers use one call id again."""
    for call_id, output in protocol.tool_outputs(request):
        if not waiting:
            return
        for index in reversed(range(len(waiting))):
            if waiting[index][0] == call_id:
                result = parsed(output)
                wrapped = isinstance(result, dict) and result.keys() == {"result"}
                waiting.pop(index)[1].result = result["result"] if wrapped else result
                break


def _finite(text: str) -> float | str:
    """NaN and infinity stay text, since results.jsonl must be valid JSON."""
    value = float(text)
    return value if value - value == 0 else text


_decode = json.JSONDecoder(parse_constant=str, parse_float=_finite).decode


def parsed(text: Any) -> Any:
    with suppress(TypeError, ValueError, RecursionError):
        return _decode(text)
    return text
