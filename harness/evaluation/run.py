"""A whole run: plan the episodes, run them, compare with the baseline, and write the reports."""

import gc
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.cassettes.fresh import Fresh
from harness.cassettes.recorder import Mode
from harness.errors import HarnessError
from harness.evaluation.assembling import check_score_names, context_of, run_of
from harness.evaluation.baselines import within_scope
from harness.evaluation.budget import Budget
from harness.evaluation.deciding import until_decided
from harness.evaluation.episode import Evaluator
from harness.evaluation.estimate import Estimate, estimate
from harness.evaluation.regrading import Regrader
from harness.evaluation.schedule import FullPlan, Schedule
from harness.models.exchange import timestamp
from harness.outcomes import Outcome
from harness.reports.folder import reports_of
from harness.results import Result
from harness.runs.git import is_tracked, open_run
from harness.runs.guarding import baseline_in, check_apart, would_spoil
from harness.runs.storage import RESULTS, write_run
from harness.stats.context import Context
from harness.stats.pairing import Pairing
from harness.stats.run import Run
from harness.suite.load import Suite
from harness.suite.plan import Plan, Selection, plan

PathLike = str | os.PathLike[str]
# Open while episodes run. It gives the function that hears of each result.
Progress = Callable[[Evaluator, Plan, Schedule], AbstractContextManager[Callable[[Result], None] | None]]


@dataclass(frozen=True)
class Options:
    """`may_spawn` allows worker processes, which import the caller's main module again."""

    mode: Mode
    out: PathLike | None = None
    baseline: PathLike | None = None
    concurrency: int | None = None
    budget: float | None = None
    fresh: bool = False
    selection: Selection = field(default_factory=Selection)
    pairing: Pairing = field(default_factory=Pairing)
    scheduler: str | None = None
    until_decided: bool = False
    may_spawn: bool = False


class Evaluated(NamedTuple):
    run: Run
    was_saved: bool


def evaluate(suite: Suite, options: Options, progress: Progress | None = None) -> Evaluated:
    """Whatever can be found wrong is found before the first call is paid for."""
    with _rare_collections():
        planned = plan(suite, options.selection)
        suite.settings.agent.check_can_answer(planned.problems.values())
        check_score_names(suite)
        context = context_of(suite, planned, options.selection)
        baseline = _baseline(options, planned, context)
        if options.out is not None:
            Path(options.out).mkdir(parents=True, exist_ok=True)

        with _evaluator(suite, options) as evaluator:
            regrader = Regrader(planned.problems, evaluator.scoring)
            schedule: Schedule = FullPlan(planned.episodes)
            if options.until_decided:
                schedule = until_decided(planned, context, baseline, options.pairing, regrader)
            results: list[Result] = []
            with (
                _fresh_mark(evaluator, options, planned, results),
                progress(evaluator, planned, schedule) if progress else nullcontext() as on_result,
            ):
                while batch := schedule.next_batch():
                    for result in evaluator.run(batch, on_result):
                        schedule.hear(result)
                        results.append(result)
            run = run_of([*results, *schedule.spared()], context, baseline, options.pairing, regrader)

        was_saved = options.out is not None and save(run, Path(options.out))
        check_score_names(suite, run)
        return Evaluated(run, was_saved)


def dry_run(suite: Suite, options: Options) -> Estimate:
    """Of every episode, since where --until-decided would stop depends on their results."""
    planned = plan(suite, options.selection)
    with _evaluator(suite, options) as evaluator:
        return estimate(evaluator, planned.episodes)


def save(run: Run, folder: Path, more_files: Mapping[str, Iterable[str]] | None = None) -> bool:
    """Store a run with its reports, unless that would spoil a baseline. Returns whether it was written.

    A run with unscored episodes fails by itself, so for that one it is only a warning.
    """
    stored = baseline_in(folder)
    if stored and (reason := would_spoil(stored, run)):
        kept = f"the baseline in {folder} is kept, since this run {reason}."
        if not run.summary.unscored:
            raise HarnessError(f"{kept} Give --out another folder, or delete that one first. No recording is lost.")
        run.context.warnings.insert(0, kept)
        return False
    write_run(run, folder, {**reports_of(run), **(more_files or {})})
    return True


def _evaluator(suite: Suite, options: Options) -> Evaluator:
    return Evaluator(
        suite,
        options.mode,
        Budget(options.budget),
        concurrency=options.concurrency,
        fresh_since=(Fresh(suite, options.selection).unfinished() or timestamp()) if options.fresh else None,
        scheduler=options.scheduler,
        may_spawn=options.may_spawn,
    )


@contextmanager
def _fresh_mark(evaluator: Evaluator, options: Options, planned: Plan, results: list[Result]) -> Iterator[None]:
    """A later --fresh goes on from this mark, if this one's `results` turn out to be unfinished."""
    if evaluator.fresh_since is None:
        yield
        return
    evaluator.budget.check_prices(planned.variants)
    fresh = Fresh(evaluator.suite, options.selection)
    if resumed := fresh.unfinished():
        planned.warnings.append(f"this went on with the --fresh of {resumed[:16]} UTC, and kept what that recorded.")
    fresh.begin(evaluator.fresh_since)
    yield
    # Errors get one more try. If they held --fresh open for ever, it would never record anew again.
    unfinished = {Outcome.SKIPPED} if resumed else {Outcome.SKIPPED, Outcome.API_ERROR, Outcome.AGENT_ERROR}
    if not any(result.outcome in unfinished for result in results):
        fresh.end()


def _baseline(options: Options, planned: Plan, context: Context) -> Run | None:
    if options.baseline is None:
        if options.pairing != Pairing():
            raise HarnessError(
                "--from and --to need --baseline. Within one run, use `harness compare RUN --from ... --to ...`."
            )
        return None
    location = Path(options.baseline)
    if options.out is not None:
        check_apart(location, Path(options.out))
    if (target := os.environ.get("GITHUB_BASE_REF")) and is_tracked(location / RESULTS):
        planned.warnings.append(
            f"this pull request may have renewed {location}, and would then be compared with itself. "
            f"Use --baseline origin/{target}:{location}."
        )
    variants = [variant.key for variant in planned.variants]
    return within_scope(open_run(location), context, options.pairing, planned.problems, variants)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Results pile up and hold no cycles, so searching them for garbage again and again is waste."""
    thresholds = gc.get_threshold()
    gc.set_threshold(max(thresholds[0], 50_000), 20, 1000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
