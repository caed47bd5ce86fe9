"""Comparing two finished runs, as `harness compare` and the Python API do."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.evaluation.baselines import stored_beside
from harness.reports.findings import warnings_of
from harness.reports.summary_file import comparison_data, gate_data
from harness.results import Result
from harness.stats.pairing import Pairing
from harness.stats.run import Run


def compare_runs(
    baseline: Run,
    new: Run | None,
    pairing: Pairing,
    *,
    margin: float | None = None,
    strict: bool = False,
    suite: Path | None = None,
) -> Run:
    """Without `new`, the pairing names variants of the one run. `suite` has the run's own grader."""
    if new is None:
        pairing = replace(pairing, is_within_one_run=True)
    stored = new or baseline
    context = replace(stored.context, gate=dict(stored.context.gate), regraded=0)
    if margin is not None:
        context.gate["margin"] = margin
    if strict:
        context.gate["strict"] = True
    if new is None and any(result.is_spared for result in stored.results):
        context.gate["min_paired"] = 0  # early stopping spares problems by design, and takes none out of the suite
    run = Run(_asked_about(stored, baseline, pairing), context, baseline, pairing)
    if new is not None:
        run = stored_beside(run, baseline, pairing, suite)
    if not (run.summary.comparison and run.summary.comparison.comparisons):
        raise HarnessError("nothing to compare: the runs have no problem in common that is scored and unedited in both")
    return run


def comparison_json(run: Run) -> dict[str, Any]:
    """What `harness compare --json` prints."""
    return {**(comparison_data(run) or {}), "gate": gate_data(run.summary.gate), "warnings": warnings_of(run.summary)}


def _asked_about(run: Run, baseline: Run, pairing: Pairing) -> list[Result]:
    """With --from and --to, only the variants that they name are judged."""
    if run is not baseline and pairing.is_by_name:
        return run.results
    judged = {pair.new for pair in pairing.pairs(baseline.groups, run.groups)}
    return [result for result in run.results if result.variant in judged]
