"""A file's records as rows of fields, with warnings about the columns that were left over."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from harness.datasets import published
from harness.datasets.cells import is_empty, text_of
from harness.datasets.columns import (
    USUAL_NAMES,
    check_columns,
    is_core_column,
    match_columns,
    name_key,
    unnested,
    with_nested,
)
from harness.datasets.fields import read_flag, read_split, says_true
from harness.datasets.formats.records import Record, check_count

_LINES_SHOWN = 3
# These may as well hold a verdict or a category, so what they hold must look like answers.
DOUBTFUL_ANSWER_NAMES = ("correct", "label")
_COLUMNS_SHOWN = 20
_CHOICE_PREFIXES = ("option", "choice", "opt", "op", "")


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


@dataclass(slots=True)
class Row:
    """`fields` has each field that is not empty, and `columns` the name of the column that it came from.

    `values` is the whole record, by column.
    """

    line: int
    fields: dict[str, Any]
    columns: Mapping[str, str]
    values: Mapping[str, Any]

    def column_key(self, field: str) -> str:
        return name_key(self.columns.get(field, ""))


def rows_of(path: Path, records: list[Record], mapped: Mapping[str, str], notes: Notes) -> list[Row]:
    records = [
        record._replace(values=with_nested(values, mapped))
        for record in records
        for values in unnested(record.values, mapped)
    ]
    check_count(path, len(records))
    names = list(dict.fromkeys(name for record in records for name in record.values))
    passed_over = _passed_over(records, names, mapped)
    candidates = [name for name in names if name not in passed_over]
    check_columns(path, candidates, mapped)
    choice_columns = _choice_columns(records, candidates, mapped)
    helpers = published.helper_columns(names, match_columns(candidates, mapped).get("question", ""), records)

    rows = []
    used = set(choice_columns)
    for record in records:
        values = record.values
        columns = match_columns((name for name in values if name not in passed_over), mapped)
        row = row_of(record.line, values, columns)
        if choices := _gathered(values, choice_columns):
            row.fields["choices"] = choices
        used.update(columns.values())
        if helpers:
            used.update(published.apply_helpers(row.fields, values, helpers))
        if record.lacks_cells:
            notes.add("a row has fewer cells than the header. Check that its answer is in the right column", row.line)
        rows.append(row)
    used.update([name.partition(".")[0] for name in used])
    unused = [name for name in names if name not in used and not _is_left_on_purpose(name, mapped)]
    has_values = {name for record in records for name, value in record.values.items() if not is_empty(value)}
    if filled := [name for name in unused if name in has_values]:
        notes.add(f"unused columns, which the model does not see: {_listed(filled)}")
    return rows


def row_of(line: int, values: dict[str, Any], columns: Mapping[str, str]) -> Row:
    fields = {}
    for field, name in columns.items():
        value = values[name]
        if not is_empty(value):
            fields[field] = value.strip() if isinstance(value, str) else value
    return Row(line, fields, columns, values)


def _passed_over(records: list[Record], names: list[str], mapped: Mapping[str, str]) -> set[str]:
    """Columns that have a usual name, and do not hold what it says."""
    found = match_columns(names, mapped)
    has_choices = "choices" in found or bool(_lettered_columns(names))
    passed = set()
    for name in names:
        is_doubtful = name_key(name) in DOUBTFUL_ANSWER_NAMES and name not in mapped.values()
        if is_doubtful and not has_choices and not _mostly(_filled(records, name), r".*\d.*"):
            passed.add(name)
        if name not in mapped.values() and _means_something_else(name, records):
            passed.add(name)
    for field in ("question", "answer"):
        if field in mapped or field not in found:
            continue
        if any(not is_empty(record.values.get(found[field])) for record in records):
            continue
        # The column is empty throughout, as `answer` is beside AGIEval's `label`.
        core = {name for name in names if is_core_column(field, name) and name not in mapped.values()}
        if field in match_columns([name for name in names if name not in passed | core], mapped):
            passed |= core
    return passed


def _means_something_else(name: str, records: list[Record]) -> bool:
    """Published files have a `split` of `train` or `test`, and a `required` that names a tool or counts steps."""
    if name_key(name) == "split":
        return not any(map(read_split, _filled(records, name)))
    if name_key(name) == "required":
        values = _filled(records, name)
        return not any(map(says_true, values)) and any(read_flag(value) is None for value in values)
    return False


def _choice_columns(records: list[Record], names: list[str], mapped: Mapping[str, str]) -> list[str]:
    """The columns of a file that gives each choice its own, in order."""
    found = match_columns(names, mapped)
    if "choices" in found or "choices" in mapped:
        return []
    columns = _lettered_columns([name for name in names if name not in found.values()])
    if columns and len(name_key(columns[0])) == 1:
        # Bare `a` and `b` are operands, unless the answers are letters.
        return columns if _mostly(_filled(records, found.get("answer", "")), r"\(?[A-Za-z][.)]?") else []
    if columns and name_key(columns[0]) == "op1":
        return []
    return columns


def _lettered_columns(names: list[str]) -> list[str]:
    """A run such as `A`, `B`, `C`, or `option_1`, `option_2`."""
    by_key = {name_key(name): name for name in names}
    numbers = [str(number) for number in range(len(ascii_lowercase))]
    for prefix in _CHOICE_PREFIXES:
        for labels in (ascii_lowercase, numbers, numbers[1:]):
            run = []
            for label in labels:
                if prefix + label not in by_key:
                    break
                run.append(by_key[prefix + label])
            if len(run) >= 2:
                return run
    return []


def _gathered(values: dict[str, Any], choice_columns: list[str]) -> list[Any]:
    choices = [values.get(name) for name in choice_columns]
    while choices and is_empty(choices[-1]):
        choices.pop()
    return choices


def _is_left_on_purpose(name: str, mapped: Mapping[str, str]) -> bool:
    ignored_fields = [field for field, column in mapped.items() if not column]
    is_path = "." in name and name_key(name) in USUAL_NAMES["answer"]
    return not name or is_path or any(name_key(name) in USUAL_NAMES[field] for field in ignored_fields)


def _filled(records: list[Record], name: str) -> list[Any]:
    return [record.values[name] for record in records if not is_empty(record.values.get(name))]


def _mostly(values: list[Any], pattern: str) -> bool:
    return 2 * sum(bool(re.fullmatch(pattern, text_of(value), re.S)) for value in values) > len(values)


def _listed(names: list[str]) -> str:
    shown = ", ".join(f"`{name[:40]}`" for name in names[:_COLUMNS_SHOWN])
    return f"{shown} and {len(names) - _COLUMNS_SHOWN:,} more" if len(names) > _COLUMNS_SHOWN else shown
