"""The records of a table: finding its header, or what its columns hold where it has none."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

from harness.datasets.cells import text_of
from harness.datasets.columns import holds_problems, is_core_column, match_columns, name_key
from harness.datasets.formats.records import Record
from harness.errors import HarnessError

END = "\uffff"  # put after the last line of a text, where an unclosed quote swallows it
HEADER_SEARCH_ROWS = 50
_SHARE_OF_ROWS_THAT_FIT = 0.8
_LONGEST_FIRST_ANSWER = 80
_LOOKS_LIKE_AN_ANSWER = re.compile(r"[^a-zA-Z]*(?:(?:\\?[a-z]{1,5})[^a-zA-Z]*){0,6}")


class Cells(NamedTuple):
    """A row. In a text file it may run over several lines."""

    line: int
    cells: list[Any]
    last_line: int


class Table(NamedTuple):
    """A sheet of a workbook, or a text file read with one delimiter, which is then its name."""

    name: str
    rows: list[Cells]


def find_table(path: Path, readings: Iterable[Table], mapped: Mapping[str, str]) -> Table | None:
    """The reading that holds problems, from its header on. An implied header is on line 0. None for an empty file."""
    tables = [Table(table.name, [row for row in table.rows if any(map(text_of, row.cells))]) for table in readings]
    headed = [found for table in tables if (found := from_header(table, mapped))]
    if len(headed) > 1 and _is_workbook(path):
        sheets = " and ".join(f"`{table.name}`" for table in headed)
        raise HarnessError(f"{path}: sheets {sheets} each hold problems. Keep one, or hide the others.")
    if headed:
        return headed[0]
    tables = [table for table in tables if table.rows]
    if not tables:
        return None
    if not any(mapped.values()):
        for table in tables:
            if names := _implied_header(table.rows):
                return Table(table.name, [Cells(0, names, 0), *table.rows])
    raise _no_header(path, tables, mapped)


def from_header(table: Table, mapped: Mapping[str, str]) -> Table | None:
    for index, row in enumerate(table.rows[:HEADER_SEARCH_ROWS]):
        if holds_problems(_texts(row), mapped) and not _is_a_setting(row, table.rows[index + 1 :], mapped):
            return Table(table.name, table.rows[index:])
    return None


def _is_a_setting(row: Cells, below: list[Cells], mapped: Mapping[str, str]) -> bool:
    """A title row such as `Turns, 3`, which alone would pass for the header of conversations."""
    if "question" in match_columns(_texts(row), mapped):
        return False
    return any(holds_problems(_texts(other), mapped) for other in below[:HEADER_SEARCH_ROWS])


def _implied_header(rows: list[Cells]) -> list[str] | None:
    """Questions and answers, as MGSM has; or questions, choices and a letter, as MMLU has."""
    first = _texts(rows[0])
    if _nearly_all([_is_question_and_number(row) for row in rows]):
        answer = first[1]
        if len(answer) < _LONGEST_FIRST_ANSWER and _LOOKS_LIKE_AN_ANSWER.fullmatch(answer):
            return ["question", "answer"]
    width = max(index for index, cell in enumerate(first, 1) if cell)
    letters = list(ascii_uppercase[: max(0, width - 2)])
    if len(letters) >= 2 and _nearly_all([_ends_in_one_of(letters, row) for row in rows]):
        return ["question", *letters, "answer"]
    return None


def _nearly_all(fitting: list[bool]) -> bool:
    return fitting[0] and sum(fitting) >= _SHARE_OF_ROWS_THAT_FIT * len(fitting)


def _is_question_and_number(row: Cells) -> bool:
    cells = _texts(row)
    return len(cells) >= 2 and not any(cells[2:]) and bool(re.search(r"\d", cells[1]))


def _ends_in_one_of(letters: list[str], row: Cells) -> bool:
    filled = [cell for cell in _texts(row) if cell]
    return filled[-1] in letters


def _no_header(path: Path, tables: list[Table], mapped: Mapping[str, str]) -> HarnessError:
    widest = max((table.rows[0] for table in tables), key=lambda row: len(row.cells))
    cells = ", ".join(f"`{cell[:30]}`" for cell in _texts(widest)[:10])
    wanted = " and ".join(f"`{mapped.get(field) or field}`" for field in ("question", "answer"))
    return HarnessError(
        f"{path}:{widest.line}: found no header with the columns {wanted}; this row has {cells}. "
        'Rename them, or map them in the suite: columns = { question = "...", answer = "..." }.'
    )


def records_of(path: Path, table: Table, mapped: Mapping[str, str]) -> list[Record]:
    header, *rows = table.rows
    names = _texts(header)
    columns = _distinct_names(path, header, mapped)
    width = max(index for index, name in enumerate(names, 1) if name)
    # Some writers leave out the empty cells at the end of every row.
    full_rows = sum(len(row.cells) >= width for row in rows)
    rows_are_full = not _is_workbook(path) and full_rows >= _SHARE_OF_ROWS_THAT_FIT * len(rows)
    records = []
    for row in rows:
        cells = _texts(row)
        if cells[-1].endswith(END):
            raise HarnessError(f"{path}:{row.line}: a quote is opened and never closed")
        if cells == names or is_comment(cells):
            continue  # files that were joined repeat their header
        if not _is_workbook(path) and any(cells[width:]):
            raise HarnessError(
                f"{path}:{row.line}: this row has {len(cells)} cells and the header has {width}. "
                'Put quotes round a value that holds the delimiter, as in "2,125".'
            )
        lacks_cells = rows_are_full and len(cells) < width
        records.append(Record(row.line, dict(zip(columns, row.cells, strict=False)), lacks_cells))
    return records


def _distinct_names(path: Path, header: Cells, mapped: Mapping[str, str]) -> list[str]:
    """Of two columns with one name neither is read, and that is an error if a problem cannot do without."""
    names = _texts(header)
    counts = Counter(map(name_key, names))
    repeated = set()
    for field, name in match_columns(names, mapped).items():
        if counts[name_key(name)] == 1:
            continue
        if field in mapped or is_core_column(field, name):
            raise HarnessError(f"{path}:{header.line}: two columns are named `{name}`. Remove or rename one.")
        repeated.add(name_key(name))
    return [f"{name} (named twice)" if name_key(name) in repeated else name for name in names]


def is_comment(cells: list[str]) -> bool:
    """A note, or a row of totals."""
    first, *rest = filter(None, cells)
    if first.lower().rstrip(":") in ("total", "sum"):
        return not any(re.search("[a-zA-Z]", cell) for cell in rest)
    return first.startswith("# ") and not rest


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _texts(row: Cells) -> list[str]:
    return [text_of(cell) for cell in row.cells]
