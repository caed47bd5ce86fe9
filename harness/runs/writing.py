"""Writing a run's folder."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from harness.runs.folder import BASELINE, RESULTS, replace_files
from harness.stats.run import Run


def write_run(run: Run, folder: Path, reports: Mapping[str, Iterable[str]], with_results: bool = True) -> None:
    """`reports` are the other files of the folder, each as pieces of text."""
    files = dict(reports)
    if with_results:
        files[RESULTS] = _lines(run)
    if run.baseline:
        files[BASELINE] = _lines(run.baseline)
    replace_files(folder, files)
    if not run.baseline:
        (folder / BASELINE).unlink(missing_ok=True)  # the new summary has no comparison, so no reader looks at it


def _lines(run: Run) -> Iterator[str]:
    return (f"{result.line}\n" for result in run.results)
