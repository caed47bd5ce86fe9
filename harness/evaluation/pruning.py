"""Which retests, and which of the judge's cassettes, are still needed. Only a replay can tell."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from harness.errors import HarnessError
from harness.evaluation.recorded_model import FOLDER
from harness.evaluation.retests import ref_of_retests, retests_folder
from harness.evaluation.run import Options, evaluate
from harness.runs.storage import BASELINE, RESULTS
from harness.suite.load import Suite

_JUDGE_CALL = re.compile(rf'"({FOLDER}/[^"/]+/[^"/]+\.json)"')


def unused_retests(suite: Suite) -> list[Path]:
    """Those that the baseline which they were made for no longer needs. If it cannot be replayed, they are kept."""
    if not _has_retests(suite):
        return []
    try:
        retester = evaluate(suite, _as_retested(suite)).retester
    except HarnessError:
        return []
    return retester.unused_files() if retester else []


def unused_judge_calls(suite: Suite) -> set[str]:
    """Those that neither a replay needs, with its baseline, nor a run that is stored under the suite's folder."""
    names = {file.relative_to(suite.cassettes).as_posix() for file in suite.cassettes.glob(f"{FOLDER}/*/*.json")}
    if not names or not suite.settings.may_call_a_judge:
        return names
    for options in [Options("replay"), *([_as_retested(suite)] if _has_retests(suite) else [])]:
        try:
            evaluated = evaluate(suite, options)
        except HarnessError:
            return set()
        sides = filter(None, [evaluated.run, evaluated.run.baseline])
        if any(result.is_unscored for side in sides for result in side.results):
            return set()  # its reply may be one that was judged
        names -= evaluated.scoring.model.used if evaluated.scoring.model else set()
    for file in _stored_results(suite):
        names -= set(_JUDGE_CALL.findall(file.read_text(encoding="utf-8", errors="replace")))
    return names


def _has_retests(suite: Suite) -> bool:
    return (suite.cassettes / retests_folder(suite)).is_dir()


def _as_retested(suite: Suite) -> Options:
    ref = ref_of_retests(suite)
    return Options("replay", baseline=ref, no_baseline=ref is None)


def _stored_results(suite: Suite) -> Iterator[Path]:
    for folder, inner, files in os.walk(suite.folder):
        inner[:] = [name for name in inner if not name.startswith(".") and Path(folder, name) != suite.cassettes]
        yield from (Path(folder, name) for name in (RESULTS, BASELINE) if name in files)
