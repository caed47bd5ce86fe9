"""A run's folder, whose files are replaced all together or not at all.

The new files are written to a folder of their own, and one rename marks that as complete. They are
then moved into place. Should that be cut short, readers take the complete files from where they
still lie, and the next writer finishes the move.
"""

import shutil
import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from harness.files import write_whole

RESULTS, SUMMARY, BASELINE = "results.jsonl", "summary.json", "baseline.jsonl"
_WRITING, _COMPLETE = ".writing-", ".complete-"
_ABANDONED_AFTER_S = 3600


def current(folder: Path, name: str) -> Path:
    """Where the latest complete version of this file lies."""
    waiting = [complete / name for complete in _complete_folders(folder) if (complete / name).is_file()]
    return waiting[-1] if waiting else folder / name


def replace_files(folder: Path, files: Mapping[str, Iterable[str]]) -> None:
    """`files` has each one's name, and its text in pieces."""
    folder.mkdir(parents=True, exist_ok=True)
    _clear_abandoned(folder)
    writing = Path(tempfile.mkdtemp(prefix=_WRITING, dir=folder))
    try:
        for name, pieces in files.items():
            write_whole(writing / name, pieces)
        writing.rename(folder / f"{_COMPLETE}{time.time_ns()}")
    except BaseException:
        shutil.rmtree(writing, ignore_errors=True)
        raise
    for complete in _complete_folders(folder):
        with suppress(FileNotFoundError):  # another writer is moving them too
            for file in list(complete.iterdir()):
                file.replace(folder / file.name)
            complete.rmdir()


def _complete_folders(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{_COMPLETE}*"))


def _clear_abandoned(folder: Path) -> None:
    for writing in folder.glob(f"{_WRITING}*"):
        with suppress(FileNotFoundError):
            if time.time() - writing.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(writing)
