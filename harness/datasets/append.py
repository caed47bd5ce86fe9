"""Adding a required problem to a JSON Lines or CSV dataset, in the way that the file is written."""

import codecs
import csv
import hashlib
import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from filelock import FileLock

from harness.datasets import conversations
from harness.datasets.answers import decimal_mark, read_answer
from harness.datasets.cells import BadValue, text_of
from harness.datasets.columns import match_columns
from harness.datasets.fields import made_id
from harness.datasets.formats import DELIMITED_SUFFIXES, JSON_LINES_SUFFIXES, NoProblems, read_records
from harness.datasets.formats.delimited import escaped, read_table
from harness.datasets.formats.tables import Table, is_comment
from harness.datasets.load import load_problems
from harness.datasets.problem import Problem
from harness.datasets.rows import Notes, Row, rows_of
from harness.errors import HarnessError
from harness.files import decode

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


def append_problem(path: Path, problem: Problem, columns: Mapping[str, str] | None = None) -> Problem:
    """Add the problem as required, and return it as it now loads. A file that is missing is made.

    The file changes only if the new one loads as the old problems and then this one.
    """
    if path.suffix.lower() not in JSON_LINES_SUFFIXES + DELIMITED_SUFFIXES:
        raise HarnessError(
            f"{path}: a problem can be added only to a JSON Lines, CSV or TSV file. "
            "Name another file, such as regressions.jsonl, and list it in the suite's `datasets`."
        )
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]
    try:
        with FileLock(Path(tempfile.gettempdir()) / f"harness-add-{name}.lock"):
            return _append(path, _as_loaded(problem), dict(columns or {}))
    except BadValue as error:
        raise HarnessError(f"{path}: nothing was added, since {error}") from None
    except OSError as error:
        raise HarnessError(f"{path}: nothing was added: {error.strerror}") from None


def _as_loaded(problem: Problem) -> Problem:
    """With each answer in the one spelling that loading gives."""
    parts = []
    for part in problem.parts:
        if not part.question.strip():
            raise BadValue("the question is empty")
        try:
            answer = None if part.answer is None else read_answer(part.answer, decimal_mark([part.answer]))
        except BadValue as error:
            raise BadValue(f"the answer {error}") from None
        parts.append(replace(part, question=part.question.strip(), answer=answer))
    whole = conversations.joined(parts)
    if len(parts) > 1:
        whole = replace(problem, question=whole.question, answer=whole.answer, turns=parts)
    return replace(whole, id=problem.id, required=True)


def _append(path: Path, problem: Problem, mapped: dict[str, str]) -> Problem:
    data = path.read_bytes() if path.exists() else b""
    if path.exists() and not os.access(path, os.W_OK):
        raise BadValue("the file is read-only")
    rows, problems = _contents(path, mapped) if data else ([], [])
    problem_id = made_id(problem.question)
    for other in problems:
        if made_id(other.question) == problem_id or other.id == problem.id:
            shared = "id" if other.id == problem.id else "question"
            raise BadValue(f"it is a duplicate: the problem `{other.id}` already has this {shared}. Edit that one")

    table = read_table(path, mapped) if data and path.suffix.lower() in DELIMITED_SUFFIXES else None
    names = _column_names(rows, table, mapped)
    if not problem.id and "id" in names:
        problem = replace(problem, id=problem_id)
    mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    text, encoding = decode(data)
    for fields in _spellings(problem, rows, names):
        record = {names.get(field, field): value for field, value in fields.items()}
        if path.suffix.lower() in JSON_LINES_SUFFIXES:
            longer = _with_line(text, json.dumps(_nested(record, rows), ensure_ascii=not _is_unicode(text, encoding)))
        else:
            longer = _with_row(path, text, table, record)
        try:
            new_data = mark + longer.encode(encoding)
        except UnicodeEncodeError as error:
            lacking = ascii(error.object[error.start])
            raise BadValue(f"the file's encoding, {encoding}, has no {lacking}. Save it as UTF-8") from None
        if added := _replace_if_right(path, new_data, mapped, problems, problem):
            return added
    raise BadValue("this file cannot hold the problem without changing how it is read. Add it to a new .jsonl file")


def _contents(path: Path, mapped: Mapping[str, str]) -> tuple[list[Row], list[Problem]]:
    try:
        return rows_of(path, read_records(path, mapped), mapped, Notes(path)), load_problems(path, mapped)
    except NoProblems:
        return [], []


def _column_names(rows: list[Row], table: Table | None, mapped: Mapping[str, str]) -> dict[str, str]:
    """What the file calls each field that it has."""
    names = {field: name for field, name in mapped.items() if name}
    if table:
        header = match_columns(map(text_of, table.rows[0].cells), mapped)
        names |= {field: name for field, name in header.items() if field == "required" or not rows}
    for row in rows:
        names |= row.columns
    return names


def _spellings(problem: Problem, rows: list[Row], names: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """The problem's fields in each way that may suit the file, the likeliest first."""
    fields = {field: value for field, value in problem.to_dict().items() if value != ""}
    answers = [row.fields["answer"] for row in rows if "answer" in row.fields]
    answer = fields.get("answer")
    if isinstance(answer, str):
        if "answer" not in names and "solution" in names:
            others = {field: value for field, value in fields.items() if field != "answer"}
            yield others | {"solution": answer}
            yield others | {"solution": f"\\boxed{{{answer}}}"}
        if answers and isinstance(answers[-1], Decimal) and re.fullmatch(r"-?\d+(?:\.\d+)?", answer):
            yield fields | {"answer": float(answer) if "." in answer else int(answer)}
    if decimal_mark(answers) != "point":
        yield _with_decimal_comma(fields)
    yield fields


def _with_decimal_comma(fields: dict[str, Any]) -> dict[str, Any]:
    if "turns" in fields:
        return fields | {"turns": list(map(_with_decimal_comma, fields["turns"]))}
    if isinstance(fields.get("answer"), str):
        return fields | {"answer": re.sub(r"^(-?\d+)\.(\d+)$", r"\1,\2", fields["answer"])}
    return fields


def _nested(record: dict[str, Any], rows: list[Row]) -> dict[str, Any]:
    """A name such as `reward_model.ground_truth` as objects within objects, where the file has it so."""
    nested: dict[str, Any] = {}
    for name, value in record.items():
        *outer, inner = name.split(".")
        if not (outer and rows and isinstance(rows[-1].values.get(outer[0]), dict)):
            outer, inner = [], name
        place = nested
        for step in outer:
            place = place.setdefault(step, {})
        place[inner] = value
    return nested


def _is_unicode(text: str, encoding: str) -> bool:
    """Whether the file shows that it can hold any character. JSON's escapes suit all others."""
    return encoding.startswith("utf") and not text.isascii()


def _with_line(text: str, line: str) -> str:
    ending = re.search(r"\r\n|\r|\n", text)
    newline = ending[0] if ending else "\n"
    text = text.rstrip("\x1a")
    return text + (newline if text and text[-1] not in "\r\n" else "") + line + newline


def _with_row(path: Path, text: str, table: Table | None, record: dict[str, Any]) -> str:
    delimiter = table.name if table else "\t" if path.suffix.lower() == ".tsv" else ","
    header = list(map(text_of, table.rows[0].cells)) if table else []
    added = [name for name in record if name not in header]
    if table is None:
        text = _with_line(text, _csv_line(added, delimiter))
    elif added:
        text = _with_columns(text, table, added)
    cells = [record.get(name, "") for name in header + added]
    texts = [cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False) for cell in cells]
    return _with_line(text, _csv_line(list(map(escaped, texts)), delimiter))


def _with_columns(text: str, table: Table, added: list[str]) -> str:
    """The names go at the end of the header, and an empty cell for each at the end of every row."""
    delimiter, header = table.name, table.rows[0]
    names = delimiter + _csv_line(added, delimiter)
    ends = {
        row.last_line: names if row.cells == header.cells else delimiter * len(added)
        for row in table.rows
        if not is_comment(list(map(text_of, row.cells)))
    }
    lines = _LINE.findall(text.rstrip("\x1a"))
    longer = [line + ends.get(number, "") + newline for number, (line, newline) in enumerate(lines, 1)]
    if not header.line:  # a file without a header cannot say which problems are required
        longer.insert(table.rows[1].line - 1, _csv_line(header.cells, delimiter) + names + (lines[0][1] or "\n"))
    return "".join(longer)


def _csv_line(cells: list[str], delimiter: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow(cells)
    return line.getvalue().removesuffix("\r\n")


def _replace_if_right(
    path: Path, data: bytes, mapped: Mapping[str, str], before: list[Problem], problem: Problem
) -> Problem | None:
    target = path.resolve()  # a link stays a link
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.stem}.{os.getpid()}{path.suffix}")
    try:
        scratch.write_bytes(data)
        try:
            *others, added = load_problems(scratch, mapped)
        except HarnessError:
            return None
        if others != before or not added.required or _asked(added) != _asked(problem):
            return None
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
        return added
    finally:
        scratch.unlink(missing_ok=True)


def _asked(problem: Problem) -> list[tuple[Any, ...]]:
    """A CSV file keeps no carriage returns within a cell."""
    return [(part.question.splitlines(), part.answer, part.declines) for part in problem.parts]
