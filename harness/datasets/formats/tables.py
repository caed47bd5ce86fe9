"""Delimited text and workbooks, as numbered rows of cells."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from harness.datasets.formats.records import MAX_BYTES, check_size, read_unfenced
from harness.errors import HarnessError

END = "\uffff"  # put after the last line, where an unclosed quote swallows it
_DIGITS_IN_A_CELL = 15


class Row(NamedTuple):
    line: int
    cells: list[Any]


class Table(NamedTuple):
    """A sheet of a workbook, or a text file read with one delimiter, which is then its name."""

    name: str
    rows: list[Row]


def read_delimited(path: Path) -> Iterator[Table]:
    """The file read with each likely delimiter, the likeliest first. The caller knows a good reading."""
    text = read_unfenced(path).rstrip("\x1a")
    delimiters = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's way to name the delimiter
        delimiters = declared[1]
        text = "\n" + text[declared.end() :]
    csv.field_size_limit(MAX_BYTES)
    present = [delimiter for delimiter in delimiters if delimiter in text]
    for delimiter in present or [","]:
        yield Table(delimiter, list(_split(text, delimiter)))


def _split(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(f"{text}\n{END}"), delimiter=delimiter, skipinitialspace=True)
    line = 1
    for cells in reader:
        if cells != [END]:
            yield Row(line, cells)
        line = reader.line_num + 1


def read_sheets(path: Path) -> list[Table]:
    """Each visible sheet of a workbook."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        return [_sheet(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"]
    except HarnessError:
        raise
    except OSError as error:
        raise HarnessError(f"{path}: {error.strerror}") from None
    except Exception as error:  # openpyxl raises many kinds
        raise HarnessError(f"{path}: not a readable xlsx workbook ({error})") from None


def _sheet(sheet: Any) -> Table:
    sheet.reset_dimensions()  # some writers state a wrong size
    rows = [Row(line, [_cell(cell) for cell in cells]) for line, cells in enumerate(sheet.iter_rows(), 1)]
    return Table(sheet.title, rows)


def _cell(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    # A spreadsheet shows 0.1 + 0.2 as 0.3.
    number = Decimal(value) if isinstance(value, int) else Decimal(f"{value:.{_DIGITS_IN_A_CELL}g}")
    if "%" in cell.number_format:
        return f"{(number * 100).normalize():f}%"
    if "?/" in cell.number_format:
        return str(Fraction(value).limit_denominator(10**6))
    # A float marks a number that has lost digits, which is an error only if it is an answer.
    return float(number) if abs(number) >= 10**_DIGITS_IN_A_CELL else number
