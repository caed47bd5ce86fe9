"""Keeping a baseline from being overwritten by a run that cannot take its place."""

import re
from contextlib import suppress
from pathlib import Path

from harness.errors import HarnessError
from harness.runs.git import is_tracked
from harness.runs.storage import BASELINE, RESULTS, current, read_run
from harness.stats.run import Run

_USUAL_NAME = re.compile(r"(?<![a-z])base(lines?)?(?![a-z])", re.IGNORECASE)


def check_apart(baseline: Path, folder: Path) -> None:
    """Refuse to write a run over the very files that it is compared with."""
    if baseline.resolve() in (folder.resolve(), (folder / RESULTS).resolve(), (folder / BASELINE).resolve()):
        raise HarnessError(
            "this run would overwrite the baseline. Give --out another folder or, to accept a new baseline, "
            "leave out --baseline."
        )


def baseline_in(folder: Path) -> Run | None:
    """The run in this folder, if it is a baseline: one that is called so, or that is committed."""
    file = current(folder, RESULTS)
    names = (folder.resolve().name, Path(folder).parent.name)
    if file.is_file() and (any(map(_USUAL_NAME.search, names)) or (folder.name != "latest" and is_tracked(file))):
        with suppress(HarnessError):  # what cannot be read is no loss
            return read_run(folder)
    return None


def would_spoil(stored: Run, run: Run) -> str | None:
    """Why `run` cannot take the place of the baseline `stored`, if it cannot."""
    if _unscored(run) > _unscored(stored):
        return "has unscored episodes"
    if _spared(run) > _spared(stored):
        return "stopped early"
    asked = {result.problem_key for result in run.results}
    variants = {result.variant for result in run.results}
    for result in stored.results:
        lacks_problem = result.problem_key not in asked and run.context.may_have_left_out(result)
        if lacks_problem or (run.context.scope.filters_variants and result.variant not in variants):
            return "is only a part of the suite"
    return None


def _unscored(run: Run) -> int:
    return sum(result.is_unscored for result in run.results)


def _spared(run: Run) -> int:
    return sum(result.is_spared for result in run.results)
