"""CSV, TSV and other delimited text."""

import csv
import re
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path

from harness.datasets.columns import match_columns
from harness.datasets.formats.records import Record, check_count, read_unfenced
from harness.datasets.formats.tables import END, HEADER_SEARCH_ROWS, Cells, Table, find_table, from_header, records_of
from harness.files import MAX_BYTES

_FORMULA = re.compile(r"'*[-+=@]")
_ESCAPED_FORMULA = re.compile(r"'(?!.')'*[-+=@]")  # but not a quoted sign, as in: '+' means...


def read_delimited(path: Path, mapped: Mapping[str, str]) -> list[Record]:
    table = read_table(path, mapped)
    if table is None:
        return []
    records = records_of(path, table, mapped)
    # Formulas are escaped along with `required`. In any other file an apostrophe is part of the text.
    if "required" in match_columns(table.rows[0].cells, mapped):
        for record in records:
            record.values.update({name: _unescaped(cell) for name, cell in record.values.items()})
    return records


def read_table(path: Path, mapped: Mapping[str, str]) -> Table | None:
    """The file from its header on, read with the first likely delimiter that shows one. That is the table's name."""
    text = read_unfenced(path).rstrip("\x1a")
    delimiters = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's way to name the delimiter
        delimiters = declared[1]
        text = "\n" + text[declared.end() :]
    csv.field_size_limit(MAX_BYTES)
    likely = [delimiter for delimiter in delimiters if delimiter in text] or [delimiters[0]]
    for delimiter in likely:
        top = list(islice(_split(path, text, delimiter), 2 * HEADER_SEARCH_ROWS))
        if from_header(Table(delimiter, top), mapped):
            likely = [delimiter]
            break
    return find_table(path, [Table(delimiter, list(_split(path, text, delimiter))) for delimiter in likely], mapped)


def _split(path: Path, text: str, delimiter: str) -> Iterator[Cells]:
    """The rows that are not empty."""
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))
    reader = csv.reader(chain(lines, ["\n", END]), delimiter=delimiter, skipinitialspace=True)
    line, count = 1, 0
    for cells in reader:
        if cells != [END] and any(map(str.strip, cells)):
            check_count(path, count - HEADER_SEARCH_ROWS)
            yield Cells(line, cells, reader.line_num)
            count += 1
        line = reader.line_num + 1


def escaped(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula. A negative number is none."""
    return f"'{text}" if _FORMULA.match(text) and not re.fullmatch(r"-[\d.,]+", text) else text


def _unescaped(cell: str) -> str:
    return cell[1:] if _ESCAPED_FORMULA.match(cell) else cell
