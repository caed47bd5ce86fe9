"""Whether a request is the recorded one, and if not, what changed."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from pydantic_core import to_json

from harness.models import Body, tool_names
from harness.secrets import fills_blanks

_ABSENT: Any = type("Absent", (), {"__repr__": lambda self: "(absent)"})()
_SHOWN = 60

Difference = tuple[list[str | int], Any, Any]  # where, recorded value, new value


class Matcher:
    """Compares JSON bodies exactly, but for key order and what the suite says to ignore.

    A field is a dotted path, where `*` stands for any key or index. Text that a pattern matches is
    blanked in every string. Where a secret was taken out of the recording, any other will do.
    """

    def __init__(self, ignore_fields: Sequence[str] = (), ignore_patterns: Sequence[str] = ()) -> None:
        self._fields = [field.split(".") for field in ignore_fields]
        self._patterns = [re.compile(pattern) for pattern in ignore_patterns]

    @property
    def ignores_something(self) -> bool:
        return bool(self._fields or self._patterns)

    def difference(self, old: Any, new: Any, where: Sequence[str | int] = ()) -> Difference | None:
        """The first place where a new body differs from the recorded one."""
        if identical(old, new) or self._ignores(where):
            return None
        pairs: Iterable[tuple[Any, tuple[Any, Any]]]
        if isinstance(old, dict) and isinstance(new, dict):
            pairs = ((key, (old.get(key, _ABSENT), new.get(key, _ABSENT))) for key in {**new, **old})
        elif isinstance(old, list) and isinstance(new, list):
            pairs = enumerate(zip_longest(old, new, fillvalue=_ABSENT))
        elif isinstance(old, str) and isinstance(new, str):
            old, new = self.without_patterns(old), self.without_patterns(new)
            return None if old == new or fills_blanks(old, new) else (list(where), old, new)
        else:
            return None if _same_value(old, new) else (list(where), old, new)
        for key, (old_part, new_part) in pairs:
            if found := self.difference(old_part, new_part, [*where, key]):
                return found
        return None

    def without_ignored(self, value: Any, where: Sequence[str | int] = ()) -> Any:
        """A copy that holds only what is compared."""
        if isinstance(value, dict):
            kept = [key for key in value if not self._ignores([*where, key])]
            return {key: self.without_ignored(value[key], [*where, key]) for key in kept}
        if isinstance(value, list):
            places = [index for index in range(len(value)) if not self._ignores([*where, index])]
            return [self.without_ignored(value[index], [*where, index]) for index in places]
        return self.without_patterns(value) if isinstance(value, str) else value

    def _ignores(self, where: Sequence[str | int]) -> bool:
        return any(_covers(field, where) for field in self._fields)

    def without_patterns(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.sub("…", text)
        return text


def identical(old: Any, new: Any) -> bool:
    """A quick test that most matches pass. Equality is not enough, since Python holds True equal to 1."""
    try:
        return bool(old == new and to_json(old) == to_json(new))
    except ValueError:  # half of a surrogate pair
        return False


def _same_value(old: Any, new: Any) -> bool:
    if isinstance(old, bool) != isinstance(new, bool):
        return False
    both_nan = old != old and new != new
    return bool(old == new or both_nan)


def _covers(field: list[str], where: Sequence[str | int]) -> bool:
    return len(field) == len(where) and all(part in ("*", str(key)) for part, key in zip(field, where, strict=True))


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
