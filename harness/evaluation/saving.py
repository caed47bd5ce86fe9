"""Storing a run with its reports, unless that would spoil a baseline."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.errors import HarnessError
from harness.reports.folder import reports_of
from harness.runs.guarding import baseline_in, would_spoil
from harness.runs.writing import write_run
from harness.stats.run import Run


def save(run: Run, folder: Path, more_files: Mapping[str, Iterable[str]] | None = None) -> bool:
    """Returns whether it was written. A run with unscored episodes fails by itself, so that is only a warning."""
    stored = baseline_in(folder)
    if stored and (reason := would_spoil(stored, run)):
        kept = f"the baseline in {folder} is kept, since this run {reason}."
        if not run.summary.unscored:
            raise HarnessError(f"{kept} Give --out another folder, or delete that one first. No recording is lost.")
        run.context.warnings.insert(0, kept)
        return False
    write_run(run, folder, {**reports_of(run), **(more_files or {})})
    return True
