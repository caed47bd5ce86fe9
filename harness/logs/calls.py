"""The model calls among a log's interactions."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from harness.errors import EpisodeError
from harness.logs.files import BadLog, Interaction, Log
from harness.logs.history import Entry, History, call_entry, history_of
from harness.logs.secrets import Secrets
from harness.outcomes import Outcome
from harness.traffic.exchange import Exchange
from harness.traffic.protocols import RESPONSES, Body, Protocol, protocol_at, reply_text, requested_effort, tool_names

_ABOUT_THE_KEY = (401, 403)  # their messages quote part of it
_WRONG_SHAPE = (AttributeError, KeyError, TypeError, ValueError, RecursionError)


@dataclass(slots=True, eq=False)
class ModelCall:
    """`number` is its place among the log's interactions. It has either an `exchange` or an `error`."""

    number: int
    protocol: Protocol
    request: Body
    history: History
    effort: str | None
    exchange: Exchange | None = None
    error: EpisodeError | None = None
    text: str = ""
    tool_calls: list[Entry] = field(default_factory=list)
    is_cut_short: bool = False  # refused or truncated

    @property
    def model(self) -> str:
        return model_of(self.request, self.exchange.response if self.exchange else {})

    @property
    def is_reply(self) -> bool:
        return self.exchange is not None and not self.tool_calls


def model_of(request: Body, response: Body) -> str:
    """As it was asked for, which is how a suite names it. A response names a dated version."""
    return str(request.get("model") or response.get("model") or "unknown")


def model_calls(log: Log) -> list[ModelCall]:
    secrets = Secrets(log.interactions)
    polls = {_last_word(each.url): each for each in log.interactions if each.method == "GET" and each.status == 200}
    calls = []
    for number, interaction in enumerate(log.interactions, 1):
        protocol = protocol_at(interaction.url)
        if protocol is None or interaction.method != "POST":
            continue
        try:
            request = secrets.hide(json.loads(interaction.request_text))
            tool_names(request)  # fails here, and not while it is scored, on tools of a wrong shape
            effort = requested_effort(request)
            call = ModelCall(number, protocol, request, history_of(protocol, request), effort and str(effort))
        except _WRONG_SHAPE:
            raise BadLog(f"interaction {number} calls a model, and the log lacks a readable request body") from None
        try:
            _read_response(call, interaction, secrets.hide(_response(protocol, interaction, polls)))
        except EpisodeError as error:
            call.error = error
        except _WRONG_SHAPE:
            call.error = EpisodeError(Outcome.API_ERROR, "a response in the log is damaged or cut short")
        calls.append(call)
    return calls


def _last_word(url: str) -> str:
    return url.partition("?")[0].rpartition("/")[2]


def _response(protocol: Protocol, interaction: Interaction, polls: dict[str, Interaction]) -> Body:
    """For a call that ran in the background, this is the last poll's."""
    if interaction.status != 200:
        return {"error": {"message": _failure(interaction)}}
    if interaction.fault:
        raise EpisodeError(Outcome.UNSUPPORTED, f"a response in the log cannot be read: {interaction.fault}")
    body = protocol.parse(interaction.response_text)
    if body.get("status") in ("queued", "in_progress") and body.get("id") in polls:
        return protocol.parse(polls[body["id"]].response_text)
    return body


def _failure(interaction: Interaction) -> str:
    if interaction.status not in _ABOUT_THE_KEY:
        with suppress(*_WRONG_SHAPE):
            return f"HTTP {interaction.status}: {json.loads(interaction.response_text)['error']['message']}"
    return f"HTTP {interaction.status}"


def _read_response(call: ModelCall, interaction: Interaction, body: Body) -> None:
    protocol = call.protocol
    protocol.check(body)
    turn, tool_calls = protocol.read_turn(call.request, body)
    text = reply_text(body["output"]) if protocol is RESPONSES else turn.text
    if kind := _unread_call(body, has_reply=bool(text)):
        raise EpisodeError(Outcome.UNSUPPORTED, f"the model made a call of a kind that is not read: `{kind}`")
    counts = (turn.input_tokens, turn.cached_tokens, turn.cache_write_tokens, turn.output_tokens, turn.reasoning_tokens)
    if not all(isinstance(count, int | None) for count in counts):
        raise ValueError("a count of tokens is no whole number")
    call.text = text
    call.tool_calls = [call_entry(each.id, each.name, each.arguments) for each in tool_calls]
    call.is_cut_short = turn.refused or turn.truncated
    call.exchange = Exchange(
        url=interaction.url,
        protocol=protocol,
        request=call.request,
        response_text="",
        content_type="application/json",
        latency_s=interaction.latency_s,
        recorded_at=interaction.recorded_at or _created(body),
        response=body,
    )


def _unread_call(body: Body, has_reply: bool) -> str | None:
    """A turn that waits for such a tool would otherwise pass for an empty reply, and be graded wrong."""
    for choice in body.get("choices") or []:
        if choice.get("finish_reason") == "function_call" or (choice.get("message") or {}).get("function_call"):
            return "function_call"
    if has_reply or body.get("status") == "incomplete":
        return None
    kinds = [item.get("type") or "" for item in body.get("output") or []]
    if "function_call" in kinds:
        return None
    return next((kind for kind in kinds if kind.endswith(("_call", "_request"))), None)


def _created(body: Body) -> str | None:
    """The day decides the price."""
    with suppress(KeyError, TypeError, ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(body.get("created_at") or body["created"], UTC).isoformat()
    return None
