"""The Responses API."""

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


class Responses(Protocol):
    path = "/responses"
    conversation_field = "input"

    def _has_output(self, body: Body) -> bool:
        return is_list_of_objects(body.get("output"))

    def _tool_output(self, item: Body) -> tuple[Any, str] | None:
        if item.get("type") != "function_call_output":
            return None
        return item.get("call_id"), text_of(item.get("output"))

    def _read_output(self, body: Body) -> tuple[Turn, list[RawCall]]:
        turn, calls, texts = turn_with_usage(body, "input", "output"), [], []
        for item in body["output"]:
            if item.get("type") == "function_call":
                calls.append(RawCall(item.get("call_id"), item.get("name"), item.get("arguments")))
            elif item.get("type") == "message":
                content = item.get("content")
                texts.append(text_of(content))
                turn.refused |= isinstance(content, list) and any(p.get("type") == "refusal" for p in content)
        turn.text = "\n\n".join(texts)
        if body.get("status") == "incomplete":
            filtered = (body.get("incomplete_details") or {}).get("reason") == "content_filter"
            turn.refused |= filtered
            turn.truncated = not filtered
        turn.reported_effort = (body.get("reasoning") or {}).get("effort")
        return turn, calls

    def _join_stream(self, text: str) -> Body:
        items = []
        for event in events_of(text):
            kind = event.get("type")
            if kind == "response.output_item.done":
                items.append(event["item"])
            elif kind in ("response.completed", "response.incomplete", "response.failed"):
                return {**event["response"], "output": event["response"].get("output") or items}
            elif kind == "error":
                return {"error": event.get("error") or event}
        raise ValueError("it has no final event")


def reply_text(output: list[Body]) -> str:
    """The text meant for the user. The SDK's `output_text` would glue commentary to it."""
    messages = [item for item in output if item.get("type") == "message" and item.get("phase") != "commentary"]
    final = [message for message in messages if message.get("phase") == "final_answer"]
    return "\n\n".join(text_of(message.get("content")) for message in final or messages)
