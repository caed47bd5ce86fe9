"""A whole run: plan the episodes, play them, compare with the baseline, and write the reports."""

import gc
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from harness.cassettes.fresh import Fresh
from harness.cassettes.job import Job
from harness.errors import HarnessError
from harness.evaluation.assembling import check_score_names, context_of, run_of
from harness.evaluation.baselines import within_scope
from harness.evaluation.cluster import on_dask
from harness.evaluation.deciding import until_decided
from harness.evaluation.estimate import Estimate, estimate
from harness.evaluation.executors import Results, cores, local_executor
from harness.evaluation.finished import FinishedRun
from harness.evaluation.player import Player
from harness.evaluation.regrading import Regrader
from harness.evaluation.saving import save
from harness.evaluation.schedule import FullPlan, Schedule
from harness.models.exchange import timestamp
from harness.outcomes import Outcome
from harness.results import Result
from harness.runs.folder import RESULTS
from harness.runs.git import is_tracked, open_run
from harness.runs.guarding import check_apart
from harness.stats.context import Context
from harness.stats.pairing import Pairing
from harness.stats.run import Run
from harness.suite.load import Suite, load_suite
from harness.suite.plan import Plan, Selection, plan

PathLike = str | os.PathLike[str]
Watcher = Callable[[Player, Plan, Schedule, Iterator[Result]], Iterable[Result]]


def replay(
    suite: PathLike = "harness.toml", *, out: PathLike | None = None, baseline: PathLike | None = None
) -> FinishedRun:
    """Run the agent against its cassettes. It never calls the API, and writes reports only to `out`."""
    return FinishedRun(evaluate(load_suite(suite), Options("replay", out=out, baseline=baseline)).run)


def record(
    suite: PathLike = "harness.toml",
    *,
    out: PathLike | None = None,
    baseline: PathLike | None = None,
    concurrency: int | None = None,
    budget: float | None = None,
    fresh: bool = False,
) -> FinishedRun:
    """Replay what still matches, and call the API for the rest. `budget` is in US dollars."""
    return FinishedRun(evaluate(load_suite(suite), Options("record", out, baseline, concurrency, budget, fresh)).run)


@dataclass(frozen=True)
class Options:
    """`may_spawn` allows worker processes, which import the caller's main module again."""

    mode: Literal["replay", "record", "rehearse"]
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


def evaluate(suite: Suite, options: Options, watch: Watcher | None = None) -> Evaluated:
    """Whatever can be found wrong is found before the first call is paid for."""
    with _rare_collections():
        planned = plan(suite, options.selection)
        suite.settings.agent.check_can_answer(planned.problems.values())
        check_score_names(suite)
        context = context_of(suite, planned, options.selection)
        baseline = _baseline(options, planned, context)
        if options.out is not None:
            Path(options.out).mkdir(parents=True, exist_ok=True)

        with closing(_player(suite, options, planned)) as player:
            regrader = Regrader.of(planned, player.assessor)
            schedule: Schedule = FullPlan(planned.episodes)
            if options.until_decided:
                schedule = until_decided(planned, context, baseline, options.pairing, regrader)
            with closing(_follow(schedule, player, options)) as played:
                watched = watch(player, planned, schedule, played) if watch else played
                results = _afresh(watched, player.job, options, planned) if options.fresh else list(watched)

        run = run_of([*results, *schedule.spared()], context, baseline, options.pairing, regrader)
        was_saved = options.out is not None and save(run, Path(options.out))
        check_score_names(suite, run)
        return Evaluated(run, was_saved)


def rehearse(suite: Suite, options: Options) -> Estimate:
    """Of every episode, since where --until-decided would stop depends on their results."""
    planned = plan(suite, options.selection)
    with closing(_player(suite, options, planned)) as player:
        results = list(_follow(FullPlan(planned.episodes), player, options))
    return estimate(suite, planned.episodes, results, player.prices)


def _player(suite: Suite, options: Options, planned: Plan) -> Player:
    if options.concurrency is not None and options.concurrency < 1:
        raise HarnessError("the concurrency must be at least 1")
    usual = suite.settings.concurrency if options.mode == "record" else max(2, cores())
    since = (Fresh(suite, options.selection).unfinished() or timestamp()) if options.fresh else None
    if options.budget is not None:
        _check_budget(options, planned)
    return Player(Job(suite, options.mode, options.concurrency or usual, options.budget, since))


def _follow(schedule: Schedule, player: Player, options: Options) -> Results:
    cluster = on_dask(options.scheduler) if options.scheduler else None
    while batch := schedule.next_batch():
        execute = cluster or local_executor(player.job, len(batch), options.may_spawn)
        with closing(execute(player, batch)) as results:
            for result in results:
                schedule.hear(result)
                yield result


def _afresh(to_be_played: Iterable[Result], job: Job, options: Options, planned: Plan) -> list[Result]:
    """Play them under a mark, from which a later --fresh goes on if this one does not finish."""
    fresh = Fresh(job.suite, options.selection)
    if resumed := fresh.unfinished():
        planned.warnings.append(f"this went on with the --fresh of {resumed[:16]} UTC, and kept what that recorded.")
    fresh.begin(str(job.fresh_since))
    results = list(to_be_played)
    # Errors get one more try. If they held --fresh open for ever, it would never record anew again.
    unfinished = {Outcome.SKIPPED} if resumed else {Outcome.SKIPPED, Outcome.API_ERROR, Outcome.AGENT_ERROR}
    if not any(result.outcome in unfinished for result in results):
        fresh.end()
    return results


def _check_budget(options: Options, planned: Plan) -> None:
    if options.scheduler:
        raise HarnessError("--budget cannot be kept across a cluster's workers. Use it without --scheduler.")
    if not (options.budget or 0) >= 0:
        raise HarnessError("the budget must be a number of dollars, zero or more")
    for variant in planned.variants:
        if not variant.table.pricer().knows_price(variant.table.url):
            raise HarnessError(
                f"a budget needs a price, and none is known for `{variant.table.name}`. "
                "Add `price = { input = ..., output = ... }` to its [[models]] table, in USD per million tokens."
            )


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
