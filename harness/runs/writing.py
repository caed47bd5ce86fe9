"""Writing a run's folder."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from harness.files import write_whole
from harness.runs.reading import BASELINE, RESULTS
from harness.stats.run import Run

OVERWRITES_BASELINE = (
    "this run would overwrite the baseline. Give --out another folder or, to accept a new baseline, "
    "leave out --baseline."
)


def write_run(run: Run, folder: Path, reports: Mapping[str, Iterable[str]], with_results: bool = True) -> None:
    """`reports` are the other files of the folder, each as pieces of text."""
    folder.mkdir(parents=True, exist_ok=True)
    if with_results:
        write_whole(folder / RESULTS, _lines(run))
    if run.baseline:
        write_whole(folder / BASELINE, _lines(run.baseline))
    else:
        (folder / BASELINE).unlink(missing_ok=True)
    for name, pieces in reports.items():
        write_whole(folder / name, pieces)


def _lines(run: Run) -> Iterator[str]:
    return (f"{result.line}\n" for result in run.results)
