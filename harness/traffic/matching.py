"""Whether a request is the recorded one, and if not, what changed."""

import json
import re
from collections.abc import Sequence
from typing import Any

from harness.traffic.protocols import Body, tool_names

_ABSENT: Any = type("Absent", (), {"__repr__": lambda self: "(absent)"})()
_SHOWN = 60

Difference = tuple[list[str | int], Any, Any]  # where, recorded value, new value


class Matcher:
    """Compares JSON bodies exactly, but for key order and what the suite says to ignore.

    A field is a dotted path, where `*` stands for any key or index. Text that a pattern matches is
    blanked in every string.
    """

    def __init__(self, ignore_fields: Sequence[str] = (), ignore_patterns: Sequence[str] = ()) -> None:
        self._fields = [field.split(".") for field in ignore_fields]
        self._patterns = [re.compile(pattern) for pattern in ignore_patterns]

    def difference(self, old: Any, new: Any, where: Sequence[str | int] = ()) -> Difference | None:
        """The first place where two bodies differ."""
        if any(self._covers(field, where) for field in self._fields):
            return None
        pairs: list[tuple[Any, Any, Any]]
        if isinstance(old, dict) and isinstance(new, dict):
            pairs = [(key, old.get(key, _ABSENT), new.get(key, _ABSENT)) for key in {**new, **old}]
        elif isinstance(old, list) and isinstance(new, list):
            padded = [[*items, *[_ABSENT] * (max(len(old), len(new)) - len(items))] for items in (old, new)]
            pairs = [(index, *pair) for index, pair in enumerate(zip(*padded, strict=True))]
        else:
            if isinstance(old, str) and isinstance(new, str):
                for pattern in self._patterns:
                    old, new = pattern.sub("…", old), pattern.sub("…", new)
            # Python holds True equal to 1. JSON does not.
            same = old == new and isinstance(old, bool) == isinstance(new, bool)
            return None if same else (list(where), old, new)
        return next(filter(None, (self.difference(a, b, [*where, key]) for key, a, b in pairs)), None)

    @staticmethod
    def _covers(field: list[str], where: Sequence[str | int]) -> bool:
        return len(field) == len(where) and all(f in ("*", str(w)) for f, w in zip(field, where, strict=True))


def explain(difference: Difference, recorded: Body, request: Body) -> tuple[str, str]:
    """The cause in words that episodes can share, and the field with this episode's own values."""
    where, old, new = difference
    field = ".".join(map(str, where))
    change = _change(old, new)
    item: Any = request.get(str(where[0]), _ABSENT)
    if isinstance(item, list) and len(where) > 1 and int(where[1]) < len(item):
        item = item[int(where[1])]
    role = (item.get("role") or item.get("type")) if isinstance(item, dict) else None

    if where[0] == "instructions" or role in ("system", "developer"):
        return f"the prompt changed, {change}", f"field `{field}`"
    if where[0] == "tools":
        before, after = tool_names(recorded), tool_names(request)
        if before != after:
            return f"the tools changed, {_change(' '.join(before), ' '.join(after))}", "field `tools`"
        name = after[int(where[1])] if len(where) > 1 else "a tool"
        return f"the schema of {name} changed, {change}", f"field `{field}`"
    if where[0] not in ("input", "messages"):
        return f"`{field}` changed, {change}", f"field `{field}`"
    if role in ("function_call_output", "tool"):
        subject = "a tool's result"
    else:
        subject = "the question" if role == "user" or isinstance(item, str) else "the conversation"
    return f"{subject} changed", f"field `{field}`: {change}"


def _change(old: Any, new: Any) -> str:
    """`old` -> `new`, cut down to the words that differ."""
    if not (isinstance(old, str) and isinstance(new, str)):
        return " -> ".join(f"`{_clip(json.dumps(v) if v is not _ABSENT else repr(v))}`" for v in (old, new))
    before, after = (re.findall(r"\w+|\W", text) for text in (old, new))
    for end in (-1, 0):
        while before and after and before[end] == after[end]:
            del before[end], after[end]
    texts = ["".join(words) for words in (before, after)]
    if not any(text.strip() for text in texts):
        texts = [json.dumps(text) for text in texts]  # a change of white space alone must still show
    return " -> ".join(f"`{_clip(' '.join(text.split(chr(10))).strip())}`" if text else "nothing" for text in texts)


def _clip(text: str) -> str:
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}…"
