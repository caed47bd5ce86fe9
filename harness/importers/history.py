"""The history that a request carries, in one form for both APIs."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from harness.models import Body, Protocol
from harness.models.protocol import text_of


class Kind(Enum):
    SYSTEM = auto()
    USER = auto()
    ASSISTANT = auto()
    CALL = auto()
    OUTPUT = auto()


@dataclass(frozen=True, slots=True)
class Entry:
    """`text` is a message's, or a call's name and arguments. Only a call and its output have a `call_id`."""

    kind: Kind
    text: str = ""
    call_id: str = ""


@dataclass(frozen=True, slots=True)
class History:
    entries: list[Entry]

    def texts(self, kind: Kind) -> list[str]:
        return [entry.text for entry in self.entries if entry.kind is kind]

    @property
    def calls(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind is Kind.CALL]

    @property
    def answered_ids(self) -> list[str]:
        return [entry.call_id for entry in self.entries if entry.kind is Kind.OUTPUT]

    @property
    def news(self) -> "History":
        """What was added since the model last spoke."""
        start = len(self.entries)
        while start and self.entries[start - 1].kind not in (Kind.ASSISTANT, Kind.CALL):
            start -= 1
        return History(self.entries[start:])


_ROLES = {"system": Kind.SYSTEM, "developer": Kind.SYSTEM, "user": Kind.USER, "assistant": Kind.ASSISTANT}


def history_of(protocol: Protocol, request: Body) -> History:
    items = request.get(protocol.conversation_field) or []
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    entries = [Entry(Kind.SYSTEM, text_of(request.get("instructions")))]
    for item in items:
        entries += _entries_of(item)
    return History([entry for entry in entries if entry.text or entry.kind not in (Kind.SYSTEM, Kind.ASSISTANT)])


def _entries_of(item: Body) -> list[Entry]:
    """Nothing for reasoning, and for other items that say nothing of where a conversation stands."""
    role, kind = item.get("role"), item.get("type") or ""
    if role in ("tool", "function") or kind.endswith("_call_output"):
        return [Entry(Kind.OUTPUT, call_id=_id_text(item.get("tool_call_id", item.get("call_id"))))]
    if kind in ("function_call", "custom_tool_call"):
        return [call_entry(item.get("call_id"), item.get("name"), item.get("arguments"))]
    if role not in _ROLES:
        return []
    entries = [Entry(_ROLES[role], text_of(item.get("content")))]
    old_form = [{"function": item["function_call"]}] if item.get("function_call") else []
    for call in item.get("tool_calls") or old_form:
        function = call.get("function") or {}
        entries.append(call_entry(call.get("id"), function.get("name"), function.get("arguments")))
    return entries


def call_entry(call_id: Any, name: Any, arguments: Any) -> Entry:
    """Without spaces, since an agent may write the arguments anew when it sends them back."""
    return Entry(Kind.CALL, f"{name}{arguments}".replace(" ", ""), _id_text(call_id))


def _id_text(call_id: Any) -> str:
    """Some servers give a call no id."""
    return "" if call_id is None else str(call_id)
