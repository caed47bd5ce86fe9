"""Reading Responses and Chat Completions bodies, plain or streamed.

Bodies are read leniently, as dicts, since the SDK's models reject most real ones under validation.
"""

import json
from collections.abc import Iterator
from typing import Any

from harness.errors import EpisodeError
from harness.transcript import Turn

RESPONSES = "/responses"
CHAT = "/chat/completions"

Body = dict[str, Any]
RawCall = tuple[Any, Any, Any]  # call id, name, arguments


def api_path(url: str) -> str | None:
    """Which of the two APIs a URL names, whatever its host and prefix."""
    path = url.partition("?")[0].rstrip("/")
    return RESPONSES if path.endswith(RESPONSES) else CHAT if path.endswith(CHAT) else None


def parse_body(path: str, text: str) -> Body:
    """The response as one object, with a stream put together. ValueError if it is no such thing."""
    if text.lstrip().startswith("{"):
        body: Body = json.loads(text)
        return body
    try:
        return _join_responses_stream(text) if path == RESPONSES else _join_chat_stream(text)
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("the stream has an event of the wrong shape") from error


def check_response(path: str, body: Body) -> None:
    """Raise unless the body is a model's finished turn, so that no error passes for an empty reply."""
    items = body.get("output" if path == RESPONSES else "choices")
    if error := body.get("error"):
        fault = str(error.get("message") or error if isinstance(error, dict) else error)
    elif body.get("status") in ("failed", "cancelled", "queued", "in_progress"):
        fault = f"the response has status `{body['status']}`"
    elif not isinstance(items, list) or not all(isinstance(i, dict) for i in items) or (path == CHAT and not items):
        fault = "the server's reply is not a model's response"
    else:
        return
    raise EpisodeError("api_error", fault)


def reply_text(output: list[Body]) -> str:
    """The text meant for the user. The SDK's `output_text` would glue commentary to it."""
    messages = [item for item in output if item.get("type") == "message" and item.get("phase") != "commentary"]
    final = [message for message in messages if message.get("phase") == "final_answer"]
    return "\n\n".join(_text(message.get("content")) for message in final or messages)


def read_turn(path: str, request: Body, body: Body) -> tuple[Turn, list[RawCall]]:
    turn, calls = _read_responses_turn(body) if path == RESPONSES else _read_chat_turn(body)
    turn.service_tier = body.get("service_tier")
    # Ollama calls a reply `completed` even when this limit cut it off.
    if (limit := request.get("max_output_tokens")) and (turn.output_tokens or 0) >= limit:
        turn.truncated = True
    return turn, calls


def tool_outputs(path: str, request: Body) -> Iterator[tuple[Any, str]]:
    """The call ids and outputs that a request carries, newest first."""
    items = request.get("input" if path == RESPONSES else "messages")
    for item in reversed(items if isinstance(items, list) else []):
        if item.get("type") == "function_call_output":
            yield item.get("call_id"), _text(item.get("output"))
        elif item.get("role") == "tool":
            yield item.get("tool_call_id"), _text(item.get("content"))


def tool_names(request: Body) -> list[str]:
    return [tool.get("function", tool).get("name") or tool.get("type") for tool in request.get("tools") or []]


def requested_effort(request: Body) -> str | None:
    effort: str | None = (request.get("reasoning") or {}).get("effort") or request.get("reasoning_effort")
    return effort


def _read_responses_turn(body: Body) -> tuple[Turn, list[RawCall]]:
    turn, calls, texts = _with_usage(body, "input", "output"), [], []
    for item in body["output"]:
        if item.get("type") == "function_call":
            calls.append((item.get("call_id"), item.get("name"), item.get("arguments")))
        elif item.get("type") == "message":
            content = item.get("content")
            texts.append(_text(content))
            turn.refused |= isinstance(content, list) and any(p.get("type") == "refusal" for p in content)
    turn.text = "\n\n".join(texts)
    if body.get("status") == "incomplete":
        filtered = (body.get("incomplete_details") or {}).get("reason") == "content_filter"
        turn.refused |= filtered
        turn.truncated = not filtered
    turn.reported_effort = (body.get("reasoning") or {}).get("effort")
    return turn, calls


def _read_chat_turn(body: Body) -> tuple[Turn, list[RawCall]]:
    turn, choice = _with_usage(body, "prompt", "completion"), body["choices"][0]
    message = choice.get("message") or {}
    turn.text = _text(message.get("content") or message.get("refusal"))
    turn.refused = bool(message.get("refusal")) or choice.get("finish_reason") == "content_filter"
    turn.truncated = choice.get("finish_reason") == "length"
    calls = [(call.get("id"), call.get("function") or {}) for call in message.get("tool_calls") or []]
    return turn, [(call_id, function.get("name"), function.get("arguments")) for call_id, function in calls]


def _with_usage(body: Body, sent: str, received: str) -> Turn:
    usage = body.get("usage") or {}
    sent_details = usage.get(f"{sent}_tokens_details") or {}
    return Turn(
        input_tokens=usage.get(f"{sent}_tokens"),
        cached_tokens=sent_details.get("cached_tokens"),
        cache_write_tokens=sent_details.get("cache_write_tokens"),
        output_tokens=usage.get(f"{received}_tokens"),
        reasoning_tokens=(usage.get(f"{received}_tokens_details") or {}).get("reasoning_tokens"),
    )


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or part.get("refusal") or "" for part in content)
    return content if isinstance(content, str) else "" if content is None else json.dumps(content)


def _events(text: str) -> Iterator[Body]:
    for block in text.replace("\r\n", "\n").split("\n\n"):
        data = "\n".join(line[5:] for line in block.split("\n") if line.startswith("data:")).strip()
        if data and data != "[DONE]":
            yield json.loads(data)


def _join_responses_stream(text: str) -> Body:
    items = []
    for event in _events(text):
        kind = event.get("type")
        if kind == "response.output_item.done":
            items.append(event["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            return {**event["response"], "output": event["response"].get("output") or items}
        elif kind == "error":
            return {"error": event.get("error") or event}
    raise ValueError("it has no final event")


def _join_chat_stream(text: str) -> Body:
    body: Body = {}
    message = {"content": "", "refusal": ""}
    calls: dict[Any, Body] = {}
    finish_reason = None
    for event in _events(text):
        if event.get("error"):
            return event
        body |= {key: value for key, value in event.items() if value}
        for choice in event.get("choices") or []:
            if choice.get("index"):
                continue
            finish_reason = choice.get("finish_reason") or finish_reason
            delta = choice.get("delta") or {}
            for key in message:
                message[key] += delta.get(key) or ""
            for part in delta.get("tool_calls") or []:
                empty = {"id": part.get("id"), "function": {"name": "", "arguments": ""}}
                function = calls.setdefault(part.get("index", part.get("id")), empty)["function"]
                for key in function:
                    function[key] += (part.get("function") or {}).get(key) or ""
    if finish_reason is None:
        raise ValueError("it has no final event")
    whole = {**message, "tool_calls": list(calls.values())}
    return {**body, "choices": [{"message": whole, "finish_reason": finish_reason}]}
