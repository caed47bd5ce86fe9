"""What every format is read into, and the limits that hold for all."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import HarnessError
from harness.files import read_text

MAX_BYTES = 256 * 2**20
MAX_ROWS = 1_000_000


class Record(NamedTuple):
    """A problem's values by column. In a format with no lines, `line` counts the records."""

    line: int
    values: dict[str, Any]
    lacks_cells: bool = False


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise HarnessError(f"{path}: a dataset may hold at most {MAX_BYTES >> 20} MB, packed or unpacked; split it")


def check_count(path: Path, count: int) -> None:
    if count > MAX_ROWS:
        raise HarnessError(f"{path}: a dataset may hold at most {MAX_ROWS:,} problems; split it")


def read_unfenced(path: Path) -> str:
    """The text without the Markdown fence that a copy from a chat comes in. Lines keep their numbers."""
    text = read_text(path)
    return re.sub(r"\A```\w*|```\s*\Z", "", text) if text.startswith("```") else text
