"""A cassette as a conversation in plain text."""

from collections.abc import Iterator
from typing import Any

from harness.models import Body
from harness.models.exchange import Exchange
from harness.reports.wording import as_json


def cassette_text(exchanges: list[Exchange]) -> str:
    """Without ids and times, and with each fact once, so that a diff shows what really changed."""
    lines: list[str] = []
    before: Body = {}
    for number, exchange in enumerate(exchanges, 1):
        request, conversation = exchange.request, exchange.protocol.conversation_field
        turn, calls = exchange.protocol.read_turn(request, exchange.response)
        lines.append(f"turn {number}")
        lines += _changed_settings(request, before, conversation)
        lines += _new_messages(request.get(conversation), before.get(conversation))
        lines += [f"  -> {line}" for line in turn.text.split("\n") if line]
        lines += [f"  -> {call.name}({call.arguments})" for call in calls]
        before = request
    return "\n".join(lines)


def _changed_settings(request: Body, before: Body, conversation: str) -> Iterator[str]:
    for key, value in request.items():
        if key not in (conversation, "previous_response_id") and value != before.get(key):
            yield from (f"  {key}: {_text(part)}" for part in _parts(value) if part != "")


def _new_messages(items: Any, earlier: Any) -> Iterator[str]:
    """But for the model's own. A conversation that is no list is one question."""
    if not isinstance(items, list):
        items = [{"role": "user", "content": items}]
    known = earlier if isinstance(earlier, list) else []
    for item in items:
        speaker = "result" if item.get("type") == "function_call_output" else item.get("role")
        if speaker not in (None, "assistant") and item not in known:
            yield f"  {speaker}: {_text(item.get('output', item.get('content')))}"


def _parts(value: Any) -> list[Any]:
    """Each gets a line."""
    if isinstance(value, str):
        return value.split("\n")
    return value if isinstance(value, list) else [value]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value)


def size_text(size: int) -> str:
    if size < 1e6:
        return f"{size / 1e3:.1f} KB"
    return f"{size / 1e6:.1f} MB" if size < 1e9 else f"{size / 1e9:.1f} GB"
