"""From an episode's transcript to its result."""

from collections.abc import Sequence
from pathlib import Path

from harness.errors import EpisodeError
from harness.grading.compare import UNDECIDED
from harness.problems.problem import Problem
from harness.results import Result, VariantKey
from harness.running.scorers import Scorer
from harness.scoring.score import measure, score
from harness.transcript import Transcript


class Assessor:
    """`scorers` name the user's own, as "module:function", to be found from `folder`."""

    def __init__(self, scorers: Sequence[str] = (), folder: Path = Path()) -> None:
        self._scorers = [Scorer(reference, folder) for reference in scorers]

    def assess(
        self,
        dataset: str,
        problem: Problem,
        variant: VariantKey,
        repeat: int,
        transcript: Transcript,
        error: EpisodeError | None = None,
        warnings: Sequence[str] = (),
    ) -> Result:
        """With `error` the episode is unscored, and keeps what was measured so far."""
        row = {
            "dataset": dataset,
            "problem": problem.id,
            "prompt": variant[0],
            "model": variant[1],
            "effort": variant[2],
            "repeat": repeat,
            "question": problem.question,
            "expected": problem.answer,
            "tags": problem.tags,
            "difficulty": problem.difficulty,
            **(measure(transcript) if error else score(problem, transcript)),
            "fault": error and error.fault,
            "error": error and str(error),
            "warnings": list(warnings),
        }
        if error:
            row["outcome"] = error.outcome
        else:
            if row["grade_reason"].endswith(UNDECIDED):
                row["warnings"].append(f"for an answer, {UNDECIDED}")
            for scorer in self._scorers:
                scorer.add_columns(row, problem.solution)
        return Result.of(row)
