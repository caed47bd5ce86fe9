"""From an episode's transcript to its result."""

from collections.abc import Sequence
from pathlib import Path

from harness.errors import EpisodeError
from harness.grading.compare import UNDECIDED
from harness.names import VariantKey
from harness.problems.problem import Problem
from harness.results import CallTrace, Result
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
        scores = measure(transcript) if error else score(problem, transcript)
        scores["tool_calls"] = transcript.calls
        scores["trace"] = scores["trace"] and [CallTrace(**entry) for entry in scores["trace"]]
        result = Result(
            dataset=dataset,
            problem=problem.id,
            prompt=variant.prompt,
            model=variant.model,
            effort=variant.effort,
            repeat=repeat,
            question=problem.question,
            expected=problem.answer,
            tags=problem.tags,
            difficulty=problem.difficulty,
            **scores,
        )
        result.warnings = list(warnings)
        if error:
            result.outcome, result.fault, result.error = error.outcome, error.fault, str(error)
            return result.seal()
        if scores["grade_reason"].endswith(UNDECIDED):
            result.warnings.append(f"for an answer, {UNDECIDED}")
        for scorer in self._scorers:
            scorer.add_scores(result, problem.solution)
        return result.seal()
