"""A run as the public API gives it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from harness.reports.summary_file import summary_data
from harness.stats.run import Run

if TYPE_CHECKING:
    import pandas

_ALWAYS_COLUMNS = ("dataset", "problem", "prompt", "model", "effort", "repeat", "correct")


class FinishedRun:
    def __init__(self, run: Run) -> None:
        self._run = run

    def __repr__(self) -> str:
        return f"<Run of {len(self._run.results):,} episodes in {len(self._run.groups)} variants>"

    @property
    def results(self) -> list[dict[str, Any]]:
        """The lines of results.jsonl."""
        return [result.as_dict() for result in self._run.results]

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return summary_data(self._run)

    @property
    def exit_code(self) -> int:
        """As on the command line: 3 for unscored episodes, 2 for nothing to pair, 1 for a failed gate, else 0."""
        return int(self._run.summary.exit_code)

    def to_frame(self) -> "pandas.DataFrame":
        """One row for each episode. `correct` is a nullable boolean, so its mean leaves out the unscored."""
        import pandas

        frame = pandas.DataFrame(self.results or {name: [] for name in _ALWAYS_COLUMNS})
        return frame.astype({"correct": "boolean"})
