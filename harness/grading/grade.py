"""Grading one reply."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from typing import Any

from harness.grading.compare import compare
from harness.grading.extract import Answer, extract, read_expected
from harness.grading.items import Item
from harness.grading.leftovers import holds_tool_call
from harness.grading.notation import normalise
from harness.grading.verdict import Finding, Place, Reason, Verdict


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
    from harness.reports.reasons import grade_reason

    verdict = judge(reply, answer, question, tolerance=tolerance)
    return Grade(verdict.correct, verdict.extracted, grade_reason(verdict), verdict.items)


def judge(
    reply: str,
    answer: Any,
    question: str | None = None,
    *,
    tolerance: float | None = None,
    choices: Sequence[str] | None = None,
    declines: bool = False,
) -> Verdict:
    """Find the answer that `reply` commits to, and only then compare it with `answer`."""
    if holds_tool_call(reply or ""):
        return Verdict(False, None, Reason.TOOL_CALL_LEFT)
    given = extract(reply or "", question)
    if given is None:
        return Verdict(False, None, Reason.NO_ANSWER)
    if declines:
        finding = Finding(Reason.DECLINED if given.no_solution else Reason.NOT_DECLINED)
    elif question and _restates(given, question):
        finding = Finding(Reason.REPEATS_QUESTION)
    else:
        finding = compare(expected_answer(answer), given, question or "", tolerance)
    return Verdict(
        finding.correct,
        given.text,
        finding.reason,
        items=given.items,
        place=given.where,
        detail=finding.detail,
        listed=finding.listed,
    )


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
    return Answer(", ".join(texts), Place.MARKED, items, ", ".join(answer.formula for answer in answers), not answers)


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
