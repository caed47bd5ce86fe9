"""OpenTelemetry traces in OTLP JSON, with the GenAI semantic conventions.

Instrumentation keeps the messages in one of three ways: in `gen_ai.input.messages` and `gen_ai.output.messages`,
in an event for each message, or in numbered attributes such as `gen_ai.prompt.0.content`.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.errors import EpisodeError
from harness.importers.conversation import (
    BadLog,
    Conversation,
    Log,
    ModelCall,
    Settings,
    calls_in,
    check_count,
    expecting,
    settings_of,
    time_of,
)
from harness.importers.joining import Joiner, Links
from harness.importers.parsing import parse_json
from harness.models import CHAT, Body
from harness.models.errors import Failure, error_from, model_failure
from harness.models.protocol import text_of
from harness.models.usage import count_of
from harness.outcomes import Outcome
from harness.transcript import Message, Role, ToolCall, Turn

_MODEL_CALLS = ("chat", "text_completion", "generate_content")
_INPUT, _OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"
_NUMBERED = re.compile(r"gen_ai\.(prompt|completion)\.(\d+)\.(?:tool_calls\.(\d+)\.)?(.+)")
_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "assistant": "assistant", "model": "assistant"}
_COUNTS = {
    "input_tokens": ("input_tokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
    "cached_tokens": ("cache_read.input_tokens", "cache_read_input_tokens"),
    "cache_write_tokens": ("cache_write.input_tokens", "cache_creation.input_tokens", "cache_creation_input_tokens"),
    "reasoning_tokens": ("reasoning.output_tokens", "reasoning_tokens"),
}
_NO_CONTENT = (
    "its spans hold no messages. Turn on their capture: for OpenTelemetry's own instrumentation, set "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only"
)

_Id = tuple[str, str]  # of the trace, and of the span


@dataclass(slots=True)
class _Span:
    """`events` has the name and the body of each message's event."""

    attributes: Body = field(default_factory=dict)
    events: list[tuple[str, Body]] = field(default_factory=list)
    start: float = 0
    end: float = 0
    error: str | None = None

    @property
    def has_messages(self) -> bool:
        return bool(self.attributes.get(_INPUT) or self.events or any(map(_NUMBERED.match, self.attributes)))

    @property
    def is_model_call(self) -> bool:
        operation = self.attributes.get("gen_ai.operation.name") or self.attributes.get("llm.request.type")
        return operation in _MODEL_CALLS if operation else self.has_messages


def is_export(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else document
    return isinstance(first, dict) and not first.keys().isdisjoint(("resourceSpans", "resourceLogs", "resourceMetrics"))


def read(path: Path, documents: Iterable[tuple[int, Any]]) -> Log:
    spans: dict[_Id, _Span] = defaultdict(_Span)
    parents: dict[_Id, _Id] = {}
    for line, document in documents:
        with expecting(f"line {line or 1} is not OTLP JSON"):
            for export in document if isinstance(document, list) else [document]:
                _collect(export, spans, parents)
    chosen = _model_calls(spans, parents)
    traces = {trace for trace, _ in chosen}
    # An agent that runs on a server leaves only its own span.
    agents = {name for name, span in spans.items() if name[0] not in traces and span.attributes.get(_OUTPUT)}
    if not any(spans[name].has_messages for name in chosen | agents):
        raise BadLog(_NO_CONTENT if chosen else "it has no span of a model call, by the GenAI conventions")
    check_count(len(chosen | agents))

    joiner, conversations = Joiner(), []
    names = {}
    for number, name in enumerate(sorted(chosen | agents, key=lambda name: (spans[name].start, name)), 1):
        names[number] = " ".join(name)
        with expecting(f"the span {name[1][:32]} has messages that are cut short, or not as the conventions say"):
            call, outputs = _call(number, spans.pop(name))
        if name in agents:
            conversations.append(Conversation(calls_in([*call.sent, *outputs], number, call.settings, len(call.sent))))
        else:
            joiner.add(call, Links(trace=name[0]))
    conversations += joiner.conversations()
    for conversation in conversations:
        conversation.key = names[conversation.calls[-1].number]
    return Log(path, "call", sorted(conversations, key=lambda each: each.calls[0].number), len(names))


def _collect(export: Body, spans: dict[_Id, _Span], parents: dict[_Id, _Id]) -> None:
    for record in _records(export, "resourceSpans", "scopeSpans", "spans"):
        name = (str(record["traceId"]), str(record["spanId"]))
        if name in parents:  # an exporter may send a batch twice
            continue
        parents[name] = (name[0], str(record.get("parentSpanId")))
        attributes = _mapping(record.get("attributes"))
        if any(key.startswith("gen_ai.") for key in attributes):
            span = spans[name]
            span.attributes |= attributes
            span.start, span.end = (int(record.get(f"{edge}TimeUnixNano") or 0) / 1e9 for edge in ("start", "end"))
            status = record.get("status") or {}
            if status.get("code") in (2, "STATUS_CODE_ERROR") or attributes.get("error.type"):
                span.error = str(status.get("message") or attributes.get("error.type") or "the call failed")
            for event in record.get("events") or []:
                _add_event(span, event)
    for record in _records(export, "resourceLogs", "scopeLogs", "logRecords"):
        if record.get("spanId"):
            _add_event(spans[str(record["traceId"]), str(record["spanId"])], record)


def _records(export: Body, resources: str, scopes: str, records: str) -> Iterator[Body]:
    for resource in export.get(resources) or []:
        for scope in resource.get(scopes) or []:
            yield from scope.get(records) or []


def _add_event(span: _Span, event: Body) -> None:
    attributes = _mapping(event.get("attributes"))
    name = str(event.get("eventName") or event.get("name") or attributes.get("event.name"))
    if name == "gen_ai.client.inference.operation.details":
        span.attributes |= attributes
    elif name == "gen_ai.choice" or (name.startswith("gen_ai.") and name.endswith(".message")):
        body = _data(_value(event.get("body") or {}) or attributes.get("gen_ai.event.content") or attributes)
        span.events.append((name.split(".")[1], body))


def _mapping(pairs: list[Body] | None) -> Body:
    return {str(pair["key"]): _value(pair.get("value") or {}) for pair in pairs or []}


def _value(typed: Body) -> Any:
    if "arrayValue" in typed:
        return [_value(each) for each in typed["arrayValue"].get("values") or []]
    if "kvlistValue" in typed:
        return _mapping(typed["kvlistValue"].get("values"))
    return int(typed["intValue"]) if "intValue" in typed else next(iter(typed.values()), None)


def _data(value: Any) -> Any:
    """A structured attribute may be JSON in a string."""
    try:
        return parse_json(value.encode(errors="surrogatepass")) if isinstance(value, str) else value
    except BadLog as error:
        raise ValueError from error


def _model_calls(spans: dict[_Id, _Span], parents: dict[_Id, _Id]) -> set[_Id]:
    """A framework and the client under it may each trace one call. The outer span counts, if it has the messages."""
    calls = {name for name, span in spans.items() if span.is_model_call}
    doubles = set()
    for name in calls:
        outer = parents.get(name)
        if outer is not None and outer in calls:
            doubles.add(name if spans[outer].has_messages and spans[outer].end else outer)
    return calls - doubles


def _call(number: int, span: _Span) -> tuple[ModelCall, list[Message]]:
    """The call, and all the messages of its output."""
    sent, outputs, reason = _messages(span)
    call = ModelCall(number, _settings(span.attributes), sent, when=time_of(span.start or None))
    failure = model_failure(error_from(400, {"message": span.error})) if span.error else None
    if span.error and not failure:
        call.error = EpisodeError(Outcome.API_ERROR, span.error[:200])
    elif reason == "error" or not (outputs or failure):
        call.error = EpisodeError(Outcome.MISSING, "a span lacks the model's output")
    else:
        call.reply = outputs[0] if outputs else Message("assistant")
        call.reply.turn = turn = _turn(call.reply.text, span)
        turn.truncated = failure is Failure.TRUNCATED or reason in ("length", "max_tokens", "max_output_tokens")
        turn.refused = failure is Failure.REFUSED or reason in ("content_filter", "refusal")
        turn.broken_call = failure is Failure.BROKEN_CALL
    return call, outputs


def _settings(attributes: Body) -> Settings:
    prefix = "gen_ai.request."
    request = {key.removeprefix(prefix): value for key, value in attributes.items() if key.startswith(prefix)}
    request["reasoning_effort"] = request.get("reasoning.level") or request.get("reasoning_effort")
    request["tools"] = _data(attributes.get("gen_ai.tool.definitions"))
    url = f"https://{attributes['server.address']}" if attributes.get("server.address") else ""
    return settings_of(request, attributes.get("gen_ai.response.model"), url)


def _turn(text: str, span: _Span) -> Turn:
    turn = Turn(text, latency_s=round(span.end - span.start, 6) if span.end > span.start > 0 else None)
    turn.served_model = str(span.attributes.get("gen_ai.response.model") or "") or None
    for count, names in _COUNTS.items():
        values = (count_of(span.attributes.get(f"gen_ai.usage.{name}")) for name in names)
        setattr(turn, count, next((value for value in values if value is not None), None))
    return turn


def _messages(span: _Span) -> tuple[list[Message], list[Message], Any]:
    """What was sent, what came back, and why the model stopped."""
    attributes = span.attributes
    if attributes.get(_INPUT):
        inputs, outputs = _data(attributes[_INPUT]), _data(attributes.get(_OUTPUT)) or []
        instructions = attributes.get("gen_ai.system_instructions") or []
        if isinstance(instructions, str) and not instructions.startswith("[{"):
            instructions = [{"type": "text", "content": instructions}]
        inputs = [{"role": "system", "parts": _data(instructions)}, *inputs]
        sent, received = ([m for each in side for m in _from_parts(each)] for side in (inputs, outputs))
    else:
        inputs, outputs = _from_events(span.events) if span.events else _from_numbered(attributes)
        sent, received = (CHAT.messages({"messages": side}) for side in (inputs, outputs))
    reasons = [each.get("finish_reason") for each in outputs] + (attributes.get("gen_ai.response.finish_reasons") or [])
    return sent, received, str(next(filter(None, reasons), "")).lower()


def _from_parts(message: Body) -> list[Message]:
    """Reasoning, images and files are left out."""
    if "parts" not in message:
        return CHAT.messages({"messages": [message]})
    parts = message["parts"]
    results: dict[str, list[Message]] = {"tool_call_response": [], "server_tool_call_response": []}
    for part in parts:
        if part["type"] in results:
            result = next((part[key] for key in ("response", "result", part["type"]) if key in part), None)
            text = result if isinstance(result, str) else json.dumps(result)
            results[part["type"]].append(Message("tool", text, call_id=part.get("id")))
    outputs = {each.call_id: each.text for each in results["server_tool_call_response"]}
    calls = []
    for part in parts:
        if part["type"] == "tool_call":
            calls.append(ToolCall(part.get("id"), part.get("name"), part.get("arguments"), None, "builtin" in part))
        elif part["type"] == "server_tool_call":
            output = outputs.get(part.get("id"))
            calls.append(ToolCall(part.get("id"), part.get("name"), part.get("server_tool_call"), output, hosted=True))
    texts = [text_of(part.get("content")) for part in parts if part["type"] in ("text", "refusal")]
    role = _ROLES.get(message["role"], "tool" if message["role"] == "tool" else "user")
    if role == "assistant":
        return [Message(role, "\n".join(texts), calls)]
    return [*results["tool_call_response"], *([Message(role, "\n".join(texts))] if texts else [])]


def _from_events(events: list[tuple[str, Body]]) -> tuple[list[Body], list[Body]]:
    """As Chat Completions messages."""
    inputs = [{"role": kind, "tool_call_id": body.get("id"), **body} for kind, body in events if kind != "choice"]
    choices = [body for kind, body in events if kind == "choice"]
    return inputs, [{"role": "assistant", **each, **(_data(each.get("message")) or {})} for each in choices]


def _from_numbered(attributes: Body) -> tuple[list[Body], list[Body]]:
    """As Chat Completions messages."""
    messages: dict[tuple[str, int], Body] = defaultdict(dict)
    calls: dict[tuple[str, int], dict[int, Body]] = defaultdict(lambda: defaultdict(dict))
    for key, value in attributes.items():
        if found := _NUMBERED.fullmatch(key):
            place = (found[1], int(found[2]))
            message = messages[place]
            (calls[place][int(found[3])] if found[3] else message)[found[4].removeprefix("function.")] = value
    sides: dict[str, list[Body]] = {"prompt": [], "completion": []}
    for place, message in sorted(messages.items()):
        made = [{"id": call.get("id"), "function": call} for _, call in sorted(calls[place].items())]
        role = "user" if place[0] == "prompt" else "assistant"
        sides[place[0]].append({"role": role, **message, "tool_calls": made})
    return sides["prompt"], sides["completion"]
