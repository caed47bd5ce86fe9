"""A user's own grader and scorers."""

import copy
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.errors import EpisodeError, HarnessError
from harness.outcomes import GradedBy, Outcome
from harness.references import resolve
from harness.results import RESERVED_NAMES
from harness.scorers.base import ScoreContext

_LONGEST_ERROR = 500


class UserGrader:
    """`function(reply, problem)` gives True, False, or None to leave the grade to the rules."""

    def __init__(self, reference: str, folder: Path) -> None:
        self._reference = reference
        self._function = _load("grader", reference, folder)

    def score(self, episode: ScoreContext) -> None:
        if episode.result.graded_by == GradedBy.OVERRIDE:
            return
        for question in episode.questions:
            if question.reply.ending or not question.problem.is_graded:
                continue
            try:
                correct = self._function(question.reply.text, copy.deepcopy(question.problem))
                if correct not in (True, False, None):
                    raise TypeError(f"it returned {correct!r}, and not True, False or None")
            except (Exception, SystemExit) as error:
                fault = f"the grader `{self._reference}` raised {type(error).__name__}"
                detail = f"On problem `{episode.problem.id}`: {str(error)[:_LONGEST_ERROR]}"
                raise EpisodeError(Outcome.GRADER_ERROR, fault, detail) from None
            if correct is not None:
                grade = question.grade
                grade.correct, grade.unsure, grade.graded_by = bool(correct), False, GradedBy.GRADER
                grade.grade_reason = f"the grader `{self._reference}` finds it {'right' if correct else 'wrong'}"
        episode.update_grade()


class UserScorer:
    """`function(line)` gives a score, or a dict of them. If it raises, its score is null, and the result says why."""

    def __init__(self, reference: str, folder: Path) -> None:
        self._reference = reference
        self._name = reference.replace(":", ".").split(".")[-1]
        self._function = _load("scorer", reference, folder)

    def score(self, episode: ScoreContext) -> None:
        result = episode.result
        try:
            value = self._function({**result.as_dict(), "solution": copy.copy(episode.problem.solution)})
            scores = value if isinstance(value, dict) else {self._name: value}
            scores = json.loads(json.dumps(scores, allow_nan=False))
        except (Exception, SystemExit) as error:
            failure = f"{type(error).__name__}: {error}"[:300]
            result.scorer_errors = {**(result.scorer_errors or {}), self._reference: failure}
            if self._name not in RESERVED_NAMES:
                result.own_scores.setdefault(self._name, None)
            return
        for name, score in scores.items():
            if name in RESERVED_NAMES or result.own_scores.get(name) is not None:
                raise HarnessError(
                    f"the scorer `{self._reference}` gives `{name}`, which is already a column. Rename it."
                )
            result.own_scores[name] = score


def _load(kind: str, reference: str, folder: Path) -> Callable[..., Any]:
    try:
        function = resolve(reference, folder)
    except Exception as error:
        raise HarnessError(f"the {kind} `{reference}` could not be loaded: {type(error).__name__}: {error}") from None
    if not callable(function):
        raise HarnessError(f"the {kind} `{reference}` is a {type(function).__name__}, not a function")
    return function  # type: ignore[no-any-return]
