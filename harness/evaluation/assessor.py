"""From an episode's transcript to its result."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.cassettes.redaction import Redactor, redactor_for
from harness.datasets.problem import Problem, split_of
from harness.errors import EpisodeError
from harness.evaluation.judging import Judge, Said, UsersGrader
from harness.evaluation.scorers import Scorer, load_function
from harness.names import VariantKey
from harness.outcomes import Outcome
from harness.reports.reasons import REASONS
from harness.results import Result
from harness.runs.overrides import read_overrides
from harness.scorers.answer.verdict import Reason, Verdict
from harness.scorers.trajectory.score import measure, score
from harness.suite.load import Suite
from harness.transcript import Reply, Transcript, Turn


class Graded(NamedTuple):
    """An episode that has its grade, and no scores yet. One that is unscored has no `verdict`."""

    result: Result
    problem: Problem
    transcript: Transcript
    verdict: Verdict | None


class Assessor:
    """Without a suite, it grades by the rules alone."""

    def __init__(self, suite: Suite | None = None) -> None:
        self.judge = judge_of(suite) if suite else Judge()
        self._scorers = [Scorer(reference, suite.folder) for reference in suite.settings.scorers] if suite else []
        self.secrets = redactor_for(suite) if suite else Redactor()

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
        """With `error` the episode is unscored, unless it is a crash, and keeps what was measured so far."""
        result = blank_result(dataset, problem, variant, repeat)
        result.warnings = list(warnings)
        return self.finish(self.grade(result, problem, transcript, error))

    def grade(self, result: Result, problem: Problem, transcript: Transcript, error: EpisodeError | None) -> Graded:
        """The first half of `assess`, which fills in a blank result."""
        measure(result, transcript)
        result.served_model = transcript.served_model
        if transcript.turns:
            result.last_turn_tokens = transcript.turns[-1].output_tokens
        if error and error.outcome != Outcome.CRASHED:
            result.outcome, result.fault, result.error = error.outcome, error.fault, str(error)
            return Graded(result, problem, transcript, None)

        replies = _replies(transcript)
        if error:
            result.error, replies[-1] = str(error), replies[-1]._replace(ending=Outcome.CRASHED)
        verdict = self.judge.grade(result, problem, replies)
        if verdict is not None and verdict.reason is Reason.UNDECIDED:
            result.warnings = [*(result.warnings or []), f"for an answer, {REASONS[Reason.UNDECIDED]}"]
        return Graded(result, problem, transcript, verdict)

    def finish(self, graded: Graded) -> Result:
        """The second half of `assess`."""
        result, problem, transcript, verdict = graded
        if verdict is not None:
            self.add_scores(result, problem, transcript, verdict)
        return self.sealed(result)

    def add_scores(self, result: Result, problem: Problem, transcript: Transcript, verdict: Verdict) -> None:
        """All that follows from the grade: the built-in scores, the cause, and the user's own scores."""
        score(result, problem, transcript, verdict)
        for scorer in self._scorers:
            scorer.add_scores(result, problem.solution)

    def sealed(self, result: Result) -> Result:
        """An exception in a user's code may quote a key."""
        blank = self.secrets.redact_data
        result.fault, result.error, result.warnings = blank(result.fault), blank(result.error), blank(result.warnings)
        result.scorer_errors = blank(result.scorer_errors)
        return result.seal()


def judge_of(suite: Suite) -> Judge:
    reference = suite.settings.grader
    grader = UsersGrader(reference, load_function("grader", reference, suite.folder)) if reference else None
    return Judge(read_overrides(suite.overrides), grader)


def blank_result(dataset: str, problem: Problem, variant: VariantKey, repeat: int) -> Result:
    """What is known of an episode before it is played."""
    result = Result(
        dataset=dataset,
        problem=problem.id,
        prompt=variant.prompt,
        model=variant.model,
        effort=variant.effort,
        repeat=repeat,
        question=problem.question,
        warnings=[],
    )
    describe_problem(result, problem)
    return result


def describe_problem(result: Result, problem: Problem) -> None:
    """Copy what a dataset may correct without asking another question."""
    result.expected = problem.answer
    result.tags = problem.tags
    result.difficulty = problem.difficulty
    result.group = problem.group
    result.tolerance = problem.tolerance
    result.choices = problem.choices
    result.declines = problem.declines
    result.required = problem.required
    result.split = split_of(problem)


def _replies(transcript: Transcript) -> list[Said]:
    said, turns_before = [], 0
    for reply in [*transcript.earlier, Reply(transcript.reply, len(transcript.turns))]:
        ending = _ending(transcript.turns[reply.last_turn - 1]) if reply.last_turn else None
        if ending and _is_from_another_sample(reply, transcript, turns_before):
            ending = None
        said.append(Said(reply.text, reply.last_turn, ending))
        turns_before = reply.last_turn
    if transcript.hit_turn_limit:
        said[-1] = said[-1]._replace(ending=Outcome.TURN_LIMIT)
    return said


def _is_from_another_sample(reply: Reply, transcript: Transcript, turns_before: int) -> bool:
    """An agent that votes may take its reply from a finished sample, whatever became of its last one."""
    text = reply.text.strip()
    if not text or text == transcript.turns[reply.last_turn - 1].text.strip():
        return False
    with_calls = {call.turn for call in transcript.calls}
    numbers = [number for number in range(turns_before + 1, reply.last_turn) if number not in with_calls]
    samples = [transcript.turns[number - 1] for number in numbers]
    return any(text in sample.text and _ending(sample) is None for sample in samples)


def _ending(last: Turn) -> Outcome | None:
    """How a turn failed to be a whole reply, if it did."""
    if last.refused:
        return Outcome.REFUSED
    if last.truncated:
        return Outcome.TRUNCATED
    return Outcome.NO_ANSWER if last.broken_call else None
