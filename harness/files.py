"""Reading users' files within limits, and writing files that are never seen half written."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from harness.errors import HarnessError

MAX_BYTES = 256 * 2**20  # of a file, packed or unpacked
MAX_DEPTH = 200  # of lists, objects and elements within one another


def is_too_deep(value: Any) -> bool:
    """Whether parsed JSON is nested more than `MAX_DEPTH` deep."""
    level = [value] if isinstance(value, list | dict) else []
    for _ in range(MAX_DEPTH):
        if not level:
            return False
        members = (member for each in level for member in (each.values() if isinstance(each, dict) else each))
        level = [member for member in members if isinstance(member, list | dict)]
    return bool(level)


def read_text(path: Path) -> str:
    """The file's text with Unix line ends, so that a prompt is the same request on every system."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise HarnessError(f"{path}: {error.strerror}") from None
    text, _ = decode(data)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode(data: bytes) -> tuple[str, str]:
    """The text without any byte-order mark, and its encoding."""
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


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
