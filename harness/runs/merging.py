"""Several runs, or all the shards of one, as a single run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.errors import HarnessError
from harness.names import EpisodeKey
from harness.runs.storage import read_run
from harness.stats.context import Scope
from harness.stats.run import Run

_Stored = Sequence[tuple[Path, Run]]


def merge(paths: Sequence[Path]) -> Run:
    runs = [read_run(path, with_baseline=True) for path in paths]
    stored = list(zip(paths, runs, strict=True))
    _check_shards(stored)
    prompts = _merged_prompts(stored)
    _check_no_episode_twice(stored)
    warnings = list(dict.fromkeys(warning for run in runs for warning in run.context.warnings))
    warnings += _settings_that_differ(stored)
    context = replace(
        runs[0].context,
        prompts=prompts,
        shard=None,
        warnings=warnings,
        scope=_merged_scope([run.context.scope for run in runs]),
        overrides={digest: correct for run in runs for digest, correct in run.context.overrides.items()},
        regraded=sum(run.context.regraded for run in runs),
        unmatched_questions=sum(run.context.unmatched_questions for run in runs),
        damaged_logs=sum(run.context.damaged_logs for run in runs),
        commit=runs[0].context.commit if len({run.context.commit for run in runs}) == 1 else None,
        recorded_at=max(filter(None, (run.context.recorded_at for run in runs)), default=None),
    )
    results = [result for run in runs for result in run.results]

    # Each shard keeps its own part of the baseline.
    baselines = [run.baseline for run in runs if run.baseline]
    if not baselines:
        return Run(results, context)
    earlier = {result.key: result for baseline in baselines for result in baseline.results}
    pairing = next(run.pairing for run in runs if run.baseline)
    return Run(results, context, Run(earlier.values(), baselines[0].context), pairing)


def _settings_that_differ(stored: _Stored) -> list[str]:
    (first_path, first), *others = stored
    warnings = []
    for path, run in others:
        if run.context.gate != first.context.gate:
            warnings.append(f"{path} has another [gate] than {first_path}, whose gate judges the merged run.")
        if run.context.grader != first.context.grader:
            warnings.append(f"{path} has another grader than {first_path}, so their grades may not be alike.")
    return warnings


def _merged_scope(scopes: Sequence[Scope]) -> Scope:
    """A filter holds for the whole only if every part had one of its kind."""

    def union(lists: list[list[str]]) -> list[str]:
        return list(dict.fromkeys(name for names in lists for name in names))

    datasets, tags = [scope.datasets for scope in scopes], [scope.tags for scope in scopes]
    return Scope(
        datasets=union(datasets) if all(datasets) else [],
        tags=union(tags) if all(tags) else [],
        capped=union([scope.capped for scope in scopes]),
        filters_variants=all(scope.filters_variants for scope in scopes),
        split=scopes[0].split if len({scope.split for scope in scopes}) == 1 else None,
    )


def _merged_prompts(stored: _Stored) -> dict[str, str]:
    prompts: dict[str, str] = {}
    for path, run in stored:
        for name, text in run.context.prompts.items():
            if prompts.setdefault(name, text) != text and not run.context.prompts_were_sent:
                raise HarnessError(f"{path}: the prompt `{name}` differs between these runs. Use `harness compare`.")
    return prompts


def _check_no_episode_twice(stored: _Stored) -> None:
    origins: dict[EpisodeKey, Path] = {}
    for path, run in stored:
        for result in run.results:
            if result.key in origins:
                episode = f"`{result.problem}` under {result.variant.name}"
                raise HarnessError(f"{origins[result.key]} and {path} both hold {episode}. Use `harness compare`.")
            origins[result.key] = path


def _check_shards(stored: _Stored) -> None:
    holders = defaultdict(list)
    for path, run in stored:
        if run.context.shard:
            holders[tuple(run.context.shard)].append(str(path))
    totals = {total for _, total in holders}
    if len(totals) > 1:
        splits = ", ".join(f"{index}/{total}" for index, total in sorted(holders))
        raise HarnessError(f"these shards are of different splits: {splits}")
    faults = []
    for total in totals:
        for index in range(1, total + 1):
            paths = holders[index, total]
            if not paths:
                faults.append(f"shard {index}/{total} is missing")
            elif len(paths) > 1:
                faults.append(f"shard {index}/{total} is doubled: {' and '.join(paths)}")
    if faults:
        raise HarnessError("\n".join(faults))
