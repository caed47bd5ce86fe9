"""Columns of well-known datasets that say how to read another column."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from harness.problems.cells import decoded, text_of
from harness.problems.columns import name_key

_PLACEHOLDER = re.compile(r"\bnumber(\d{1,3})\b")


def _fill_in_numbers(fields: dict[str, Any], numbers: Any) -> bool:
    """MAWPS and ASDiv-A write `number0` in the question, and list the numbers beside it."""
    numbers = decoded(numbers)
    values = list(map(text_of, numbers)) if isinstance(numbers, list) else text_of(numbers).split()
    texts = {field: fields[field] for field in ("context", "question") if isinstance(fields.get(field), str)}
    wanted = [int(index) for text in texts.values() for index in _PLACEHOLDER.findall(text)]
    if not wanted or max(wanted) >= len(values):
        return False
    for field, text in texts.items():
        fields[field] = _PLACEHOLDER.sub(lambda match: values[int(match[1])].removesuffix(".0"), text)
    if "context" in texts and texts.get("question", "").startswith(texts["context"]):
        del fields["context"]
    return True


def _separate_values(fields: dict[str, Any], is_multiple: Any) -> bool:
    """In OlympiadBench `100,200` is then two values, and no number with a thousands mark."""
    answer = fields.get("answer")
    if is_multiple is True and isinstance(answer, list) and len(answer) == 1:
        text = text_of(answer[0]).strip("$")
        if re.fullmatch(r"-?[\d.]+(?:, ?-?[\d.]+)+", text):
            fields["answer"] = text.split(",")
    return True


def _keep_order(fields: dict[str, Any], answer_type: Any) -> bool:
    """TheoremQA's lists are vectors, whereas a list of answers may come in any order."""
    answer = fields.get("answer")
    if not (text_of(answer_type).startswith("list of") and isinstance(answer, list)):
        return False
    fields["answer"] = f"[{', '.join(map(text_of, answer))}]"
    return True


_HELPERS: dict[str, Callable[[dict[str, Any], Any], bool]] = {
    "numbers": _fill_in_numbers,
    "ismultipleanswer": _separate_values,
    "answertype": _keep_order,
}


def helper_columns(names: Iterable[str]) -> list[str]:
    return [name for name in names if name_key(name) in _HELPERS]


def apply_helpers(fields: dict[str, Any], values: Mapping[str, Any], helpers: list[str]) -> list[str]:
    """Change `fields` as these columns of the record say, and return those that were of use."""
    return [name for name in helpers if _HELPERS[name_key(name)](fields, values.get(name))]
