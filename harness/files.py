"""Reading users' text files, and writing files that are never seen half written."""

import os
from collections.abc import Iterable
from pathlib import Path

from harness.errors import HarnessError


def read_text(path: Path) -> str:
    """The file's text with Unix line ends, so that a prompt is the same request on every system."""
    from bs4.dammit import UnicodeDammit

    try:
        data = path.read_bytes()
    except OSError as error:
        raise HarnessError(f"{path}: {error.strerror}") from None
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_whole(path: Path, pieces: Iterable[str], scratch: Path | None = None) -> None:
    """Write to a scratch file and rename it, so that `path` is the old file or the new one."""
    scratch = scratch or path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        # JSON can carry half of a surrogate pair, which UTF-8 cannot.
        with scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
            file.writelines(pieces)
        scratch.replace(path)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise
