"""results.csv, for a spreadsheet. Transcripts stay in results.jsonl."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Any

from harness.reports.wording import printable
from harness.results import IDENTITY
from harness.stats.run import Run

_CELL_LIMIT = 32_000  # a spreadsheet's cell holds 32,767 characters
_ROWS_AT_ONCE = 1000
# What a spreadsheet would run as a formula, or turn into a date, a time or a rounded number.
_WOULD_CHANGE = re.compile(
    r"\s*[=+@]|\s*-(?!\d{1,15}(?:\.\d+)?$)|[\t\r]|\d+[-/:]\d[\d/:-]*$|\d{16,}$|0\d+$|\d+[eE]\d+$"
)


def render(run: Run) -> Iterator[str]:
    columns = list(
        dict.fromkeys([*IDENTITY, *(name for layout in dict.fromkeys(map(tuple, run.rows)) for name in layout)])
    )
    yield "\ufeff"  # without this mark, Excel does not read UTF-8
    yield _lines([list(map(_cell, columns))])
    for start in range(0, len(run.rows), _ROWS_AT_ONCE):
        rows = run.rows[start : start + _ROWS_AT_ONCE]
        yield _lines(
            [[_cell(v) if isinstance(v, str | list | dict) else v for v in map(row.get, columns)] for row in rows]
        )


def _lines(rows: list[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        plain = isinstance(value, list) and all(isinstance(member, str) for member in value)
        value = "; ".join(value) if plain else json.dumps(value)
    text: str = value[:_CELL_LIMIT] if value.isprintable() else printable(value)[:_CELL_LIMIT]
    return f"'{text}" if _WOULD_CHANGE.match(text) else text
