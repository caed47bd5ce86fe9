"""The Chat Completions API."""

from typing import Any

from harness.traffic.protocols.base import (
    Body,
    Protocol,
    RawCall,
    events_of,
    is_list_of_objects,
    text_of,
    turn_with_usage,
)
from harness.transcript import Turn


class Chat(Protocol):
    path = "/chat/completions"
    conversation_field = "messages"

    def _has_output(self, body: Body) -> bool:
        return is_list_of_objects(body.get("choices")) and bool(body["choices"])

    def _tool_output(self, item: Body) -> tuple[Any, str] | None:
        if item.get("role") != "tool":
            return None
        return item.get("tool_call_id"), text_of(item.get("content"))

    def _read_output(self, body: Body) -> tuple[Turn, list[RawCall]]:
        turn, choice = turn_with_usage(body, "prompt", "completion"), body["choices"][0]
        message = choice.get("message") or {}
        turn.text = text_of(message.get("content") or message.get("refusal"))
        turn.refused = bool(message.get("refusal")) or choice.get("finish_reason") == "content_filter"
        turn.truncated = choice.get("finish_reason") == "length"
        calls = [(call.get("id"), call.get("function") or {}) for call in message.get("tool_calls") or []]
        return turn, [RawCall(call_id, function.get("name"), function.get("arguments")) for call_id, function in calls]

    def _join_stream(self, text: str) -> Body:
        body: Body = {}
        message = {"content": "", "refusal": ""}
        calls: dict[Any, Body] = {}
        finish_reason = None
        for event in events_of(text):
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
