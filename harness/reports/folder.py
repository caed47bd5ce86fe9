"""A run on disk: reading one, merging several, and writing one with all its reports."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.files import write_whole
from harness.results import IDENTITY, Result, Row, identity_of, variant_name, variant_of, without_transcript
from harness.stats.compare import Pairing
from harness.stats.run import FORMAT_VERSION, Context, Run

OVERWRITES_BASELINE = (
    "this run would overwrite the baseline. Give --out another folder or, to accept a new baseline, "
    "leave out --baseline."
)
_TYPES: dict[str, Any] = {
    **dict.fromkeys(("prompt", "model", "effort", "outcome", "cause", "sequence", "question", "error", "fault"), str),
    **dict.fromkeys(
        ("turns", "calls", "input_tokens", "output_tokens", "reasoning_tokens", "latency_s", "cost_usd"), int | float
    ),
    "repeat": int,
    "tags": list,
    "difficulty": int | float | str,
}


def read_run(path: str | os.PathLike[str], with_baseline: bool = False) -> Run:
    """A folder, or its results.jsonl. `with_baseline` brings back the comparison that it was written with."""
    path = Path(path)
    file = path if path.is_file() else path / "results.jsonl"
    if not file.is_file():
        raise HarnessError(f"{path}: this is no run, since it has no results.jsonl")
    summary = _read_summary(file.with_name("summary.json")) if file.name == "results.jsonl" else {}
    context = Context(
        **{f.name: summary["context"][f.name] for f in fields(Context) if f.name in summary.get("context", {})}
    )
    results = _read_results(file)
    if not results and not context.shard:
        raise HarnessError(f"{file}: it holds no results")
    comparison, stored = summary.get("comparison"), file.with_name("baseline.jsonl")
    if not (with_baseline and comparison and stored.is_file()):
        return Run(results, context)
    baseline = Run(_read_results(stored), Context(comparison["baseline_prompts"]))
    return Run(results, context, baseline, Pairing(**comparison["pairing"]))


def _read_summary(file: Path) -> dict[str, Any]:
    if not file.is_file():
        return {}
    try:
        summary = dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise HarnessError(f"{file}: not a JSON object: {error}") from None
    if summary.get("format_version", 0) > FORMAT_VERSION:
        raise HarnessError(f"{file}: a later release of the harness wrote this run. Upgrade to open it.")
    return summary


def _read_results(file: Path) -> list[Result]:
    results: list[Result] = []
    lines: dict[tuple[Any, ...], int] = {}
    names: dict[str, str] = {}
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        for number, line in enumerate(map(str.strip, text), 1):
            if not line:
                continue
            try:
                # Rows share their keys, which halves the memory of a large run.
                row = _checked({names.setdefault(name, name): value for name, value in json.loads(line).items()})
            except (ValueError, AttributeError, RecursionError) as error:
                cause = error if type(error) is ValueError else "this line is not a JSON object"
                raise HarnessError(f"{file}:{number}: {cause}") from None
            if (first := lines.setdefault(identity_of(row), number)) != number:
                raise HarnessError(f"{file}:{number}: the same episode is on line {first}. Give each its own `repeat`.")
            results.append(Result(line, without_transcript(row)))
    return results


def _checked(row: Row) -> Row:
    """Results from other tools have only the identity fields and `correct`."""
    row.setdefault("effort", None)
    row.setdefault("repeat", 1)
    for name in (*IDENTITY, "correct"):
        if name not in row or (row[name] is None and name not in ("effort", "correct")):
            raise ValueError(f"`{name}` is missing")
    if row["correct"] not in (True, False, None):
        raise ValueError(f"`correct` must be true, false or null, not {row['correct']!r}")
    for name, kind in _TYPES.items():
        if row.get(name) is not None and not isinstance(row[name], kind):
            raise ValueError(f"`{name}` cannot be {row[name]!r}")
    row["dataset"], row["problem"] = str(row["dataset"]), str(row["problem"])
    row["correct"] = None if row["correct"] is None else bool(row["correct"])
    if not row.get("outcome"):
        row["outcome"] = "skipped" if row["correct"] is None else "answered"
    return row


def merge(paths: Sequence[Path]) -> Run:
    """Several runs, or all the shards of one, as a single run."""
    runs = [read_run(path, with_baseline=True) for path in paths]
    _check_shards(paths, runs)
    origins: dict[tuple[Any, ...], int] = {}
    prompts: dict[str, str] = {}
    for index, run in enumerate(runs):
        for name, text in run.context.prompts.items():
            if prompts.setdefault(name, text) != text:
                raise HarnessError(
                    f"{paths[index]}: the prompt `{name}` differs between these runs. Use `harness compare`."
                )
        for row in run.rows:
            if (first := origins.setdefault(identity_of(row), index)) != index:
                episode = f"`{row['problem']}` under {variant_name(variant_of(row))}"
                raise HarnessError(f"{paths[first]} and {paths[index]} both hold {episode}. Use `harness compare`.")
    warnings = list(dict.fromkeys(warning for run in runs for warning in run.context.warnings))
    context = replace(runs[0].context, prompts=prompts, shard=None, warnings=warnings)
    results = [result for run in runs for result in run.entries]
    if not (compared := [run for run in runs if run.baseline]):
        return Run(results, context)
    # Each shard keeps its own part of the baseline.
    baselines = [run.baseline for run in compared if run.baseline]
    earlier = {identity_of(result.row): result for run in baselines for result in run.entries}
    return Run(results, context, Run(list(earlier.values()), baselines[0].context), compared[0].pairing)


def _check_shards(paths: Sequence[Path], runs: Sequence[Run]) -> None:
    shards = Counter(tuple(run.context.shard) for run in runs if run.context.shard)
    if len(totals := {total for _, total in shards}) > 1:
        raise HarnessError(f"these shards are of different splits: {', '.join(f'{i}/{n}' for i, n in sorted(shards))}")
    faults = []
    for shard in ((index, total) for total in totals for index in range(1, total + 1)):
        holders = [str(path) for path, run in zip(paths, runs, strict=True) if run.context.shard == list(shard)]
        if len(holders) != 1:
            faults.append(
                f"shard {shard[0]}/{shard[1]} is " + (f"doubled: {' and '.join(holders)}" if holders else "missing")
            )
    if faults:
        raise HarnessError("\n".join(faults))


def write_run(run: Run, folder: Path, with_results: bool = True) -> None:
    from harness.reports import html, junit, markdown, sheet

    folder.mkdir(parents=True, exist_ok=True)
    if with_results:
        write_whole(folder / "results.jsonl", (f"{result.line}\n" for result in run.entries))
    if run.baseline:
        write_whole(folder / "baseline.jsonl", (f"{result.line}\n" for result in run.baseline.entries))
    else:
        (folder / "baseline.jsonl").unlink(missing_ok=True)
    write_whole(folder / "summary.json", [json.dumps(run.summary, indent=1), "\n"])
    write_whole(folder / "results.csv", sheet.render(run))
    write_whole(folder / "junit.xml", junit.render(run))
    write_whole(folder / "report.md", [markdown.render(run)])
    write_whole(folder / "report.html", html.render(run))
