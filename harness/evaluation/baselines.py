"""Setting a baseline beside a run: cut to what the run asked, and graded alike."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from harness.evaluation.regrading import Regrader, problems_in
from harness.evaluation.scoring import Scoring
from harness.names import ProblemKey, VariantKey
from harness.outcomes import Outcome
from harness.results import Result
from harness.scorers.overrides import Override
from harness.stats.context import Context
from harness.stats.pairing import Pairing
from harness.stats.run import Run
from harness.suite.load import Suite, load_suite


def within_scope(
    baseline: Run, context: Context, pairing: Pairing, asked: Collection[ProblemKey], variants: Collection[VariantKey]
) -> Run:
    """Without what a filter or a shard left out of the new run, since that was not removed from the suite."""
    paired = {pair.base for pair in pairing.pairs(baseline.groups, variants)}
    kept = [
        result
        for result in baseline.results
        if (result.problem_key in asked or not context.may_have_left_out(result))
        and (result.variant in paired or not context.scope.filters_variants)
    ]
    return Run(kept, baseline.context) if kept else baseline


def beside(results: Sequence[Result], context: Context, baseline: Run, pairing: Pairing, regrader: Regrader) -> Run:
    twins = {result.key: result for result in results}
    regraded = [regrader.regraded(stored, twins.get(stored.key)) for stored in baseline.results]
    moved = sum(old.correct != new.correct for old, new in zip(baseline.results, regraded, strict=True))
    warnings = list(dict.fromkeys([*context.warnings, *_grader_failures(regraded)]))
    return Run(results, replace(context, regraded=moved, warnings=warnings), Run(regraded, baseline.context), pairing)


def _grader_failures(baseline: Sequence[Result]) -> list[str]:
    """The first one. It leaves a whole baseline incomplete, and no other line of the report says why."""
    errors = [result.error for result in baseline if result.outcome == Outcome.GRADER_ERROR]
    return [f"on a reply of the baseline, {error}" for error in errors[:1]]


def stored_beside(run: Run, baseline: Run, pairing: Pairing, suite: Path | None) -> Run:
    """For a run that was not just played. Its lines give the problems, and its context the overrides.

    A user's grader is code, so it is loaded only from the user's own `suite`, and never on a run's word.
    """
    if not run.results:
        return run
    context = run.context
    baseline = within_scope(baseline, context, pairing, {result.problem_key for result in run.results}, run.groups)
    overrides = {digest: Override(digest, correct) for digest, correct in context.overrides.items()}
    problems = problems_in(run.results)
    graded_by = _suite_with(context.grader, suite) if context.grader else None
    if context.grader and not graded_by:
        problems = {}
        warning = (
            f"the baseline could not be graded again, since this run's grader `{context.grader}` was not found. "
            "Name its suite with --suite."
        )
        context = replace(context, warnings=list(dict.fromkeys([*context.warnings, warning])))
    with Scoring(graded_by, overrides=overrides, grades_only=True) as scoring:
        return beside(run.results, context, baseline, pairing, Regrader(problems, scoring))


def _suite_with(grader: str, suite: Path | None) -> Suite | None:
    path = suite or Path("harness.toml")
    if suite is None and not path.exists():
        return None
    loaded = load_suite(path)
    return loaded if loaded.settings.grader == grader else None
