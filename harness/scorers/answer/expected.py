"""The right answer, read from the way in which a dataset or a caller states it."""

import re
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from harness.mathtext.items import read_items
from harness.scorers.answer.answer import Answer, Claim
from harness.scorers.answer.declared import last_boxes, read_boxes, read_formula
from harness.scorers.answer.question import read_question
from harness.scorers.answer.rewording import prepare
from harness.scorers.answer.sentences import Reader
from harness.scorers.answer.spans import boxes
from harness.scorers.answer.verdict import Place

_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:[./][0-9]+)?")
_DELIMITERS = re.compile(r"\$|\\[()\[\]]")
# "125 miles" and "9 (apples)"
_UNIT_AFTER_VALUE = re.compile(
    r"(?:(?<=[\d}])|(?<=\d(?:st|nd|rd|th)))"
    r"(?: +(?!(?:and|or|pi|sqrt)\b)(?P<bare>[^\W\d_]{3,}(?: [^\W\d_]+)*|[\u3040-\ud7af]+)"
    r"| +\((?P<bracketed>[^\W\d_]{2,}[^()\d]*|[$%gm])\))$"
)
_CURRENCY_BEFORE_VALUE = re.compile(r"^(?:rs|usd|inr)\.? *(?=\d)", re.I)
_HALF_OF_DAY = re.compile(r"(?<=:\d\d) ?\\text ?\{ ?([ap]m) ?\}", re.I)


def expected_answer(answer: Any) -> Answer:
    """`answer` is a number or text, a list of them, or a mapping from unknowns to values."""
    if isinstance(answer, str):
        return _read(answer)
    if isinstance(answer, Mapping):
        answer = [f"{name} = {_as_text(value)}" for name, value in answer.items()]
    if not isinstance(answer, list | tuple | set):
        return _read(_as_text(answer))
    return _read_list(tuple(map(_as_text, answer)))


@lru_cache(maxsize=1024)
def _read_list(values: tuple[str, ...]) -> Answer:
    members = [_read(value) for value in values]
    if len(members) == 1:
        return members[0]
    return Answer(
        text=", ".join(member.text for member in members),
        items=[item for member in members for item in member.items],
        formula=", ".join(member.formula for member in members),
        claim=None if members else Claim.NO_SOLUTION,
        letters="".join(sorted(member.letters for member in members)),
    )


def _as_text(value: Any) -> str:
    if isinstance(value, complex):
        return f"{_as_text(value.real)} + {_as_text(value.imag)}i"
    return f"{Decimal(str(value)):f}" if isinstance(value, float) else str(value)


@lru_cache(maxsize=1024)
def _read(stated: str) -> Answer:
    """A bare value, LaTeX, or a worked solution with a box."""
    if _PLAIN_NUMBER.fullmatch(stated):
        return Answer(stated, items=read_items(stated), formula=stated)
    text = prepare(stated, "").strip()
    reader = Reader(text, read_question(""))
    if found := boxes(text):
        return read_boxes(reader, last_boxes(text, found))
    bare = _CURRENCY_BEFORE_VALUE.sub("", _DELIMITERS.sub("", text).strip())
    bare = _HALF_OF_DAY.sub(r" \1", bare)
    bare = _UNIT_AFTER_VALUE.sub(lambda unit: "\\text{ " + (unit["bare"] or unit["bracketed"]) + "}", bare)
    answer = read_formula(reader, bare, Place.MARKED)
    answer.in_full = text
    return answer
