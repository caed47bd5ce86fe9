"""The model calls among a log's interactions."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from harness.errors import EpisodeError
from harness.importers.credentials import secrets_of
from harness.importers.files import BadLog, Interaction, Log
from harness.importers.history import Entry, History, call_entry, history_of
from harness.models import Body, Protocol, protocol_at, requested_effort, tool_names
from harness.models.errors import as_stored, error_from, model_failure
from harness.models.exchange import Exchange
from harness.outcomes import Outcome

_ABOUT_THE_KEY = (401, 403)  # their messages quote part of it
_HOSTED_CALL = "code_interpreter_call"
_WRONG_SHAPE = (AttributeError, KeyError, TypeError, ValueError, RecursionError)


@dataclass(slots=True, eq=False)
class ModelCall:
    """`number` is its place among the log's interactions. It has either an `exchange` or an `error`.

    A failure that the model caused, such as too long a history, is an exchange that `is_cut_short`.
    """

    number: int
    protocol: Protocol
    request: Body
    history: History
    effort: str | None
    exchange: Exchange | None = None
    error: EpisodeError | None = None
    text: str = ""
    tool_calls: list[Entry] = field(default_factory=list)  # those that the agent must answer
    is_cut_short: bool = False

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
    secrets = secrets_of(log.interactions)
    polls = {_last_word(each.url): each for each in log.interactions if each.method == "GET" and each.status == 200}
    calls = []
    for number, interaction in enumerate(log.interactions, 1):
        protocol = protocol_at(interaction.url)
        if protocol is None or interaction.method != "POST":
            continue
        try:
            request = secrets.redact_data(json.loads(interaction.request_text))
            tool_names(request)  # fails here, and not while it is scored, on tools of a wrong shape
            effort = requested_effort(request)
            call = ModelCall(number, protocol, request, history_of(protocol, request), effort and str(effort))
        except _WRONG_SHAPE:
            raise BadLog(f"interaction {number} calls a model, and the log lacks a readable request body") from None
        try:
            body = secrets.redact_data(_response(protocol, interaction, polls))
            _check(protocol, interaction.status, body, log)
            _read_response(call, interaction, body)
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
        return protocol.parse(as_stored(interaction.response_text))
    if interaction.fault:
        raise EpisodeError(Outcome.UNSUPPORTED, f"a response in the log cannot be read: {interaction.fault}")
    body = protocol.parse(interaction.response_text)
    if body.get("status") in ("queued", "in_progress") and body.get("id") in polls:
        return protocol.parse(polls[body["id"]].response_text)
    return body


def _check(protocol: Protocol, status: int, body: Body, log: Log) -> None:
    """Raise if the call failed, unless that was the model's doing. Our own cassettes keep no other failure."""
    error = protocol.error_in(body) if status == 200 else error_from(status, body["error"])
    if error is None or (body.get("error") and (log.is_ours or model_failure(error))):
        return
    raise EpisodeError(Outcome.API_ERROR, f"HTTP {error.status}" if error.status in _ABOUT_THE_KEY else str(error))


def _read_response(call: ModelCall, interaction: Interaction, body: Body) -> None:
    protocol = call.protocol
    turn, tool_calls = protocol.read_turn(call.request, body)
    text = protocol.reply(body)
    waiting = [each for each in tool_calls if not _ran_on_the_server(each.id, body)]
    is_cut_short = turn.refused or turn.truncated or turn.broken_call
    if not (waiting or is_cut_short) and (kind := _unread_call(body, has_reply=bool(text))):
        raise EpisodeError(Outcome.UNSUPPORTED, f"the model made a call of a kind that is not read: `{kind}`")
    call.text = text
    call.tool_calls = [call_entry(each.id, each.name, each.arguments) for each in waiting]
    call.is_cut_short = is_cut_short
    call.exchange = Exchange(
        url=interaction.url,
        protocol=protocol,
        request=call.request,
        response_text="",
        content_type="application/json",
        latency_s=interaction.latency_s,
        recorded_at=interaction.recorded_at or _created(body),
        response=body,
        status=interaction.status,
    )


def _ran_on_the_server(call_id: object, body: Body) -> bool:
    return any(item.get("type") == _HOSTED_CALL and item.get("id") == call_id for item in body.get("output") or [])


def _unread_call(body: Body, has_reply: bool) -> str | None:
    """A turn that waits for such a tool would otherwise pass for a reply, and be graded wrong."""
    if any(choice.get("finish_reason") == "function_call" for choice in body.get("choices") or []):
        return "function_call"
    kinds = [] if has_reply else [item.get("type") or "" for item in body.get("output") or []]
    return next((kind for kind in kinds if kind.endswith(("_call", "_request")) and kind != _HOSTED_CALL), None)


def _created(body: Body) -> str | None:
    """The day decides the price."""
    with suppress(KeyError, TypeError, ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(body.get("created_at") or body["created"], UTC).isoformat()
    return None
