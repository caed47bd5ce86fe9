"""What the user should know of how a dataset was read, though it loaded."""

from collections import defaultdict
from pathlib import Path

_LINES_SHOWN = 3


class Notes:
    """Each note is said once, with the first lines that it holds for."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[str, list[int]] = defaultdict(list)

    def add(self, note: str, line: int | None = None) -> None:
        lines = self._lines[note]
        if line is not None and line not in lines[-1:]:
            lines.append(line)

    def sentences(self) -> list[str]:
        return [f"{self._path}: {note}{_places(lines)}" for note, lines in self._lines.items()]


def _places(lines: list[int]) -> str:
    if not lines:
        return ""
    if len(lines) == 1:
        return f" (line {lines[0]})"
    shown = ", ".join(map(str, lines[:_LINES_SHOWN]))
    if len(lines) > _LINES_SHOWN:
        return f" (lines {shown} and {len(lines) - _LINES_SHOWN:,} more)"
    return f" (lines {shown})"
