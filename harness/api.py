"""Grading as users call it: a verdict, with its reason as a sentence."""

from dataclasses import dataclass
from typing import Any

from harness.scorers.answer.grade import judge
from harness.scorers.answer.reasons import grade_reason


@dataclass(frozen=True, slots=True)
class Grade:
    """`extracted` is None where the reply commits to no answer. `reason` says how it was judged.

    A grade is `unsure` if another fair reading of the reply would change it.
    """

    correct: bool
    extracted: str | None
    reason: str
    unsure: bool = False

    def __bool__(self) -> bool:
        return self.correct


def grade(reply: str, answer: Any, question: str | None = None, *, tolerance: float | None = None) -> Grade:
    """Find the answer that `reply` commits to, and only then compare it with `answer`.

    `answer` is a number or text, a list (all of these, in any order), or a mapping from unknowns to
    values. `question` helps to tell a result from the numbers given, and may list lettered choices.
    `tolerance` is absolute, and replaces the rule for rounding.
    """
    verdict = judge(reply, answer, question, tolerance=tolerance)
    return Grade(verdict.correct, verdict.extracted, grade_reason(verdict), verdict.unsure)
