"""Dataset files as numbered rows, through the library reader of each format."""

import csv
import datetime
import io
import json
import re
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.files import read_text

MAX_BYTES = 256 * 2**20
MAX_ROWS = 1_000_000

Record = tuple[int, dict[str, Any]]  # its line, and its values by column
Row = tuple[int, list[Any]]

# Numbers stay as exact as they were written.
_decoder = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal)
END = "\uffff"  # put after the last line, where an unclosed quote swallows it
_BETWEEN_VALUES = re.compile(r"(?:[\s,\ufeff\x1a]+|(?:#|//).*)*")


def check_size(path: Path) -> None:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise HarnessError(f"{path}: a dataset may hold at most {MAX_BYTES >> 20} MB; split it")


def read_json(path: Path) -> Iterator[Record]:
    """JSON Lines, a JSON list, or an object that holds one list of problems."""
    text = _unfenced(read_text(path))
    try:
        for line, value in _json_values(text):
            if not isinstance(value, dict):
                raise HarnessError(f"{path}:{line}: a problem must be a JSON object")
            yield line, value
    except json.JSONDecodeError as error:
        raise HarnessError(f"{path}:{error.lineno}: not valid JSON: {error.msg} (column {error.colno})") from None
    except RecursionError:
        raise HarnessError(f"{path}: the JSON is nested too deeply") from None


def _json_values(text: str) -> Iterator[tuple[int, Any]]:
    position = _skip(text, 0)
    if text.startswith("{", position):
        wrapper, end = _decoder.raw_decode(text, position)
        lists = [k for k, v in wrapper.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
        if len(lists) == 1 and "tools" not in lists[0].lower() and _skip(text, end) == len(text):
            found = re.search(rf'"{re.escape(lists[0])}"\s*:\s*(?=\[)', text)
            position = found.end() if found else position
    in_list = text.startswith("[", position)
    position += in_list
    line, counted = 1, 0
    while (position := _skip(text, position)) < len(text) or in_list:
        if in_list and text.startswith("]", position):
            json.loads(re.sub(r",\s*\]\s*$", "]", text.strip("\x1a\ufeff")), parse_int=str)  # nothing may trail unread
            return
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = _decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            # A line of JSON Lines that lacks its end is only found out on the next one.
            cut_short = not in_list and text[position : error.pos].count("\n") == 1 and error.colno == 1
            raise json.JSONDecodeError(error.msg, text, error.pos - cut_short) from None
        yield line, value


def _unfenced(text: str) -> str:
    """Without the Markdown fence that text copied from a chat comes in. Lines keep their numbers."""
    return re.sub(r"\A```\w*|```\s*\Z", "", text) if text.startswith("```") else text


def _skip(text: str, position: int) -> int:
    match = _BETWEEN_VALUES.match(text, position)
    return match.end() if match else position


def read_delimited(path: Path) -> Iterator[tuple[str, list[Row]]]:
    """The file read with each likely delimiter, the likeliest first. The caller knows a good reading."""
    text = _unfenced(read_text(path)).rstrip("\x1a")
    delimiters = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's way to name the delimiter
        delimiters, text = declared[1], text[declared.end() - 1 :]
    csv.field_size_limit(MAX_BYTES)
    for delimiter in [d for d in delimiters if d in text] or ",":
        rows, line = [], 1
        reader = csv.reader(io.StringIO(f"{text}\n{END}"), delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            rows.append((line, cells))
            line = reader.line_num + 1
        yield delimiter, [row for row in rows if row[1] != [END]]


def read_sheets(path: Path) -> Iterator[tuple[str, list[Row]]]:
    """Each visible sheet of a workbook."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise HarnessError(f"{path}: a workbook may unpack to at most {MAX_BYTES >> 20} MB; split it")
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        sheets = []
        for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()  # some writers state a wrong size
            rows = [(line, [_cell(cell) for cell in cells]) for line, cells in enumerate(sheet.iter_rows(), 1)]
            sheets.append((sheet.title, rows))
    except HarnessError:
        raise
    except OSError as error:
        raise HarnessError(f"{path}: {error.strerror}") from None
    except Exception as error:  # openpyxl raises many kinds
        raise HarnessError(f"{path}: not a readable xlsx workbook ({error})") from None
    return iter(sheets)


def _cell(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, bool | datetime.date | datetime.time) or not isinstance(value, int | float):
        return value
    # A spreadsheet holds 15 digits, and shows 0.1 + 0.2 as 0.3.
    number = Decimal(value) if isinstance(value, int) else Decimal(f"{value:.15g}")
    if "%" in cell.number_format:
        return f"{(number * 100).normalize():f}%"
    if "?/" in cell.number_format:
        return str(Fraction(value).limit_denominator(10**6))
    # A float marks a number that has lost digits, which is an error only if it is an answer.
    return float(number) if abs(number) >= 10**15 else number
