"""Grading one reply."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from typing import Any

from harness.grading.compare import compare
from harness.grading.extract import Answer, extract, read_expected
from harness.grading.items import Item
from harness.grading.notation import normalise


@dataclass(frozen=True, slots=True)
class Grade:
    """`extracted` is None where the reply commits to no answer. `reason` says how it was judged."""

    correct: bool
    extracted: str | None
    reason: str
    _items: list[Item] = field(default_factory=list, repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.correct


def grade(reply: str, answer: Any, question: str | None = None, *, tolerance: float | None = None) -> Grade:
    """Find the answer that `reply` commits to, and only then compare it with `answer`.

    `answer` is a number or text, a list (all of these, in any order), or a mapping from unknowns to
    values. `question` helps to tell a result from the numbers given. `tolerance` is absolute, and
    replaces the rule for rounding.
    """
    given = extract(reply or "", question)
    if given is None:
        return Grade(False, None, "the reply gives no answer")
    expected = expected_answer(answer)
    if question and _restates(given, question):
        correct, reason = False, "it repeats the question's arithmetic"
    else:
        correct, reason = compare(expected, given, question or "", tolerance)
    return Grade(correct, given.text, f"{given.text[:80]} is {given.where}; {reason}", given.items)


def expected_answer(answer: Any) -> Answer:
    if isinstance(answer, Mapping):
        answer = [f"{name} = {_as_text(value)}" for name, value in answer.items()]
    values = answer if isinstance(answer, list | tuple | set) else [answer]
    return _read_all(tuple(map(_as_text, values)))


@lru_cache(maxsize=256)
def _read_all(texts: tuple[str, ...]) -> Answer:
    answers = [read_expected(text) for text in texts]
    if len(answers) == 1:
        return answers[0]
    items = [item for answer in answers for item in answer.items]
    return Answer(", ".join(texts), "", items, ", ".join(answer.formula for answer in answers), not answers)


def _as_text(value: Any) -> str:
    if isinstance(value, complex):
        return f"{_as_text(value.real)} + {_as_text(value.imag)}i"
    return f"{Decimal(str(value)):f}" if isinstance(value, float) else str(value)


def _restates(given: Answer, question: str) -> bool:
    """`84/12` and `2^10` equal their values, but do not answer "What is 84/12?"."""
    if len(given.items) != 1 or not re.search(r"[/^]|sqrt|frac", given.items[0].text):
        return False
    whole = any(getattr(reading.value, "denominator", 0) == 1 for reading in given.items[0].readings)
    return whole and _bare(given.items[0].text) in _bare(normalise(question))


def _bare(formula: str) -> str:
    return re.sub(r"[\s\\(){}]|frac", "", formula.replace("}{", "/"))
