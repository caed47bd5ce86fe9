"""Running a suite from Python, and the run that comes of it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from harness.evaluation.run import Options, PathLike, evaluate
from harness.reports.summary_file import summary_data
from harness.stats.run import Run
from harness.suite.load import load_suite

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
