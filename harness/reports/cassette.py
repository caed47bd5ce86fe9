"""A cassette as a conversation in plain text."""

from typing import Any

from harness.reports.wording import as_json
from harness.traffic.exchange import Exchange


def cassette_text(exchanges: list[Exchange]) -> str:
    """Without ids and times, and with each fact once, so that a diff shows what really changed."""
    lines: list[str] = []
    before: dict[str, Any] = {}
    for number, exchange in enumerate(exchanges, 1):
        request = exchange.request
        lines.append(f"turn {number}")
        conversation = exchange.protocol.conversation_field
        for key, value in request.items():
            if key not in (conversation, "previous_response_id") and value != before.get(key):
                parts = value if isinstance(value, list) else value.split("\n") if isinstance(value, str) else [value]
                lines += [
                    f"  {key}: {part if isinstance(part, str) else as_json(part)}" for part in parts if part != ""
                ]
        items = request.get(conversation)
        for item in items if isinstance(items, list) else [{"role": "user", "content": items}]:
            speaker = "result" if item.get("type") == "function_call_output" else item.get("role")
            if speaker not in (None, "assistant") and item not in (before.get(conversation) or []):
                content = item.get("output", item.get("content"))
                lines.append(f"  {speaker}: {content if isinstance(content, str) else as_json(content)}")
        turn, calls = exchange.protocol.read_turn(request, exchange.response)
        lines += [f"  -> {line}" for line in turn.text.split("\n") if line]
        lines += [f"  -> {call.name}({call.arguments})" for call in calls]
        before = {**request, conversation: items if isinstance(items, list) else []}
    return "\n".join(lines)


def size_text(size: int) -> str:
    if size < 1e6:
        return f"{size / 1e3:.1f} KB"
    return f"{size / 1e6:.1f} MB" if size < 1e9 else f"{size / 1e9:.1f} GB"
