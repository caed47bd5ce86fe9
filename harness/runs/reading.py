"""Reading a stored run."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from harness.errors import HarnessError
from harness.names import EpisodeKey
from harness.results import BadResult, Result, parse_result
from harness.stats.gate import Gate
from harness.stats.pairing import Pairing
from harness.stats.run import Context, Run

FORMAT_VERSION = 1
RESULTS, SUMMARY, BASELINE = "results.jsonl", "summary.json", "baseline.jsonl"


@dataclass
class _StoredComparison:
    pairing: Pairing = field(default_factory=Pairing)
    baseline_prompts: dict[str, str] = field(default_factory=dict)


@dataclass
class _StoredSummary:
    """The part of summary.json that does not follow from the results."""

    context: Context = field(default_factory=Context)
    comparison: _StoredComparison | None = None


def read_run(path: str | os.PathLike[str], with_baseline: bool = False) -> Run:
    """A folder, or its results.jsonl. `with_baseline` brings back the comparison that it was written with."""
    path = Path(path)
    file = path if path.is_file() else path / RESULTS
    if not file.is_file():
        raise HarnessError(f"{path}: this is no run, since it has no {RESULTS}")
    summary = _read_summary(file.with_name(SUMMARY)) if file.name == RESULTS else _StoredSummary()
    results = _read_results(file)
    if not results and not summary.context.shard:
        raise HarnessError(f"{file}: it holds no results")
    stored_baseline = file.with_name(BASELINE)
    if not (with_baseline and summary.comparison and stored_baseline.is_file()):
        return Run(results, summary.context)
    baseline = Run(_read_results(stored_baseline), Context(summary.comparison.baseline_prompts))
    return Run(results, summary.context, baseline, summary.comparison.pairing)


def _read_summary(file: Path) -> _StoredSummary:
    if not file.is_file():
        return _StoredSummary()
    try:
        given: dict[str, Any] = dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise HarnessError(f"{file}: not a JSON object: {error}") from None
    version = given.get("format_version", FORMAT_VERSION)
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise HarnessError(f"{file}: a later release of the harness wrote this run. Upgrade to open it.")
    try:
        summary = TypeAdapter(_StoredSummary).validate_python(given)
        gate = TypeAdapter(Gate).validate_python(summary.context.gate)
    except ValidationError as error:
        first = error.errors()[0]
        raise HarnessError(f"{file}: `{'.'.join(map(str, first['loc']))}`: {first['msg']}") from None
    summary.context.gate = {key: value for key, value in vars(gate).items() if key in summary.context.gate}
    return summary


def _read_results(file: Path) -> list[Result]:
    results: list[Result] = []
    lines: dict[EpisodeKey, int] = {}
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        for number, line in enumerate(map(str.strip, text), 1):
            if not line:
                continue
            try:
                result = parse_result(line).seal(line)
            except BadResult as error:
                raise HarnessError(f"{file}:{number}: {error}") from None
            if (first := lines.setdefault(result.key, number)) != number:
                raise HarnessError(f"{file}:{number}: the same episode is on line {first}. Give each its own `repeat`.")
            results.append(result)
    return results
