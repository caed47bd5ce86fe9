"""Grading an episode's replies: by an override, else by the user's grader, else by the rules."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from harness.datasets.problem import Problem
from harness.outcomes import GradedBy, Outcome
from harness.reports import reasons, rulings
from harness.results import QuestionGrade, Result
from harness.runs.overrides import Override, reply_digest
from harness.scorers.answer.grade import judge
from harness.scorers.answer.verdict import Reason, Verdict

_ENDINGS: dict[str, Reason] = {
    Outcome.TURN_LIMIT: Reason.TURN_LIMIT,
    Outcome.CRASHED: Reason.NO_ANSWER,
    Outcome.REFUSED: Reason.REFUSED,
    Outcome.TRUNCATED: Reason.CUT_OFF,
    Outcome.NO_ANSWER: Reason.TOOL_CALL_LEFT,
}
_LONGEST_ERROR = 500


class Said(NamedTuple):
    """A reply to one question. `ending` is set where the model did not finish it, so that no answer counts."""

    text: str
    last_turn: int
    ending: str | None = None


@dataclass(frozen=True)
class UsersGrader:
    reference: str
    function: Callable[[str, Problem], Any]

    def grade(self, reply: str, problem: Problem) -> bool | None:
        try:
            grade = self.function(reply, copy.deepcopy(problem))
            if grade not in (True, False, None):
                raise TypeError(f"it returned {grade!r}, and not True, False or None")
        except (Exception, SystemExit) as error:
            raise _GraderFailed(f"the grader `{self.reference}` raised {type(error).__name__}", str(error)) from None
        return None if grade is None else bool(grade)


class _GraderFailed(Exception):
    def __init__(self, fault: str, detail: str) -> None:
        super().__init__(fault, detail)
        self.fault, self.detail = fault, detail[:_LONGEST_ERROR]


class Judge:
    def __init__(self, overrides: Mapping[str, Override] | None = None, grader: UsersGrader | None = None) -> None:
        self.overrides = overrides or {}
        self.grader = grader

    def grade(self, result: Result, problem: Problem, replies: Sequence[Said]) -> Verdict | None:
        """Fill in the result's grade. Returns the verdict on the question that decided it, or None if it is unscored.

        `replies` are to the questions that were asked, which may not be all of a conversation's.
        """
        result.reply = replies[-1].text
        override = self._override_of(problem, replies)
        grader = None if override else self.grader
        try:
            graded = [_grade_question(part, said, grader) for part, said in zip(problem.parts, replies, strict=False)]
        except _GraderFailed as failure:
            _leave_unscored(result, problem, replies, failure)
            return None

        grades = [grade for grade, _ in graded]
        index = _deciding_index(problem, grades)
        deciding, verdict = graded[index]
        result.outcome = deciding.outcome
        result.correct = deciding.correct
        result.extracted = deciding.extracted
        result.grade_reason = deciding.grade_reason
        result.unsure = _is_unsure(grades)
        result.graded_by = _who_decided(deciding, grades)
        if replies[-1].ending != Outcome.CRASHED:
            result.fault = result.error = None
        if override:
            result.correct, result.unsure, result.graded_by = override.correct, False, GradedBy.OVERRIDE
            result.grade_reason = rulings.overruled(override.why, deciding.grade_reason)
        if result.correct and result.outcome == Outcome.NO_ANSWER:
            result.outcome = Outcome.ANSWERED
        if problem.turns:
            result.conversation = grades + [_ungraded(part) for part in problem.turns[len(grades) :]]
            result.failed_turn = None if result.correct else index + 1
        verdict.correct = bool(result.correct)
        return verdict

    def _override_of(self, problem: Problem, replies: Sequence[Said]) -> Override | None:
        if not self.overrides:
            return None
        answers = [part.answer for part in problem.parts]
        return self.overrides.get(reply_digest(problem.id, problem.question, answers, [r.text for r in replies]))


def _grade_question(part: Problem, said: Said, grader: UsersGrader | None) -> tuple[QuestionGrade, Verdict]:
    grade = _ungraded(part, said)
    if said.ending:
        verdict = Verdict(False, None, _ENDINGS[said.ending])
    elif part.is_graded:
        verdict = judge(
            said.text,
            part.answer,
            part.question,
            tolerance=part.tolerance,
            choices=part.choices,
            declines=part.declines,
        )
    else:
        return grade, Verdict(False, None, Reason.NO_ANSWER)

    gave_answer = verdict.correct or verdict.extracted is not None
    grade.outcome = said.ending or (Outcome.ANSWERED if gave_answer else Outcome.NO_ANSWER)
    grade.correct = verdict.correct if part.is_graded else None
    grade.extracted = verdict.extracted
    grade.grade_reason = reasons.grade_reason(verdict)
    grade.unsure = verdict.unsure
    grade.graded_by = GradedBy.RULES
    if grader and not said.ending and (own := grader.grade(said.text, part)) is not None:
        grade.correct, grade.unsure, grade.graded_by = own, False, GradedBy.GRADER
        grade.grade_reason = rulings.by_grader(grader.reference, own)
    return grade, verdict


def _ungraded(part: Problem, said: Said | None = None) -> QuestionGrade:
    grade = QuestionGrade(part.question, part.answer, part.tolerance, part.choices, part.declines)
    if said:
        grade.reply, grade.last_turn, grade.outcome = said.text, said.last_turn, said.ending or Outcome.ANSWERED
    return grade


def _deciding_index(problem: Problem, grades: list[QuestionGrade]) -> int:
    """The first wrong reply, or else the last that was graded.

    A conversation that broke off before a graded question is wrong where it broke off, which this marks.
    """
    if any(part.is_graded for part in problem.parts[len(grades) :]):
        grades[-1].correct = False
    marks = [grade.correct for grade in grades]
    if False in marks:
        return marks.index(False)
    return max((index for index, mark in enumerate(marks) if mark), default=len(marks) - 1)


def _is_unsure(grades: list[QuestionGrade]) -> bool:
    """Whether other readings would change the episode's grade, and not only a question's."""
    if wrong := [grade for grade in grades if grade.correct is False]:
        return all(grade.unsure for grade in wrong)
    return any(grade.unsure for grade in grades)


def _who_decided(deciding: QuestionGrade, grades: list[QuestionGrade]) -> str | None:
    if deciding.correct and any(grade.graded_by == GradedBy.GRADER for grade in grades):
        return GradedBy.GRADER
    return deciding.graded_by


def _leave_unscored(result: Result, problem: Problem, replies: Sequence[Said], failure: _GraderFailed) -> None:
    result.outcome = Outcome.GRADER_ERROR
    result.correct = result.unsure = result.graded_by = result.extracted = result.grade_reason = None
    result.fault = failure.fault
    result.error = f"{failure.fault}\nOn problem `{problem.id}`: {failure.detail}"
    if problem.turns:
        said: list[Said | None] = [*replies, *[None] * len(problem.turns)]
        result.conversation = [_ungraded(part, reply) for part, reply in zip(problem.turns, said, strict=False)]
