"""Loading a dataset, with every fault in it reported by file and line."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.datasets import conversations, fields
from harness.datasets.cells import BadValue, text_of
from harness.datasets.formats import read_records
from harness.datasets.formats.records import Record, check_size
from harness.datasets.parse import RowParser, conventions_of
from harness.datasets.problem import Problem
from harness.datasets.rows import Notes, Row, rows_of
from harness.errors import HarnessError

_FAULTS_SHOWN = 10
_LIKE_AN_ANSWER = re.compile(r"(?!.*(?:type|format|unit)).*(?:ans|gold|target|truth|expected|result|correct)", re.I)


@dataclass(frozen=True, slots=True)
class Dataset:
    """`notes` are sentences, each with the file's name: unused columns, and what was passed over or in doubt."""

    problems: list[Problem]
    notes: list[str]


def load_problems(path: str | os.PathLike[str], columns: Mapping[str, str] | None = None) -> list[Problem]:
    """Read a JSON Lines, JSON, CSV, TSV, xlsx, Parquet, Arrow or XML file.

    `columns` maps fields to unusual column names. A name may reach into a column, as
    `reward_model.ground_truth` does, and an empty name leaves the field unread.
    """
    return load_dataset(path, columns).problems


def load_dataset(path: str | os.PathLike[str], columns: Mapping[str, str] | None = None) -> Dataset:
    """The same problems as `load_problems`, with what the user should know of how they were read."""
    path, mapped = Path(path), dict(columns or {})
    try:
        return dataset_of(path, read_records(path, mapped), mapped)
    except MemoryError:
        raise HarnessError(f"{path}: there is not enough memory to read it; split it") from None


def dataset_of(path: Path, records: list[Record], columns: Mapping[str, str]) -> Dataset:
    """The problems of records that were read from `path`."""
    notes = Notes(path)
    problems = _Reader(path, rows_of(path, records, columns, notes), columns, notes).read_all()
    return Dataset(problems, notes.sentences())


class _NoAnswer(BadValue):
    pass


class _Reader:
    def __init__(self, path: Path, rows: list[Row], mapped: Mapping[str, str], notes: Notes) -> None:
        self._path = path
        self._rows = rows
        self._mapped = mapped
        self._notes = notes
        self._conventions = conventions_of([part for row in rows for part in _parts_of(row)], notes)
        self._has_instances = _has_instances(rows)
        self._problems: dict[str, Problem] = {}
        self._lines: dict[str, int] = {}
        self._copies: Counter[str] = Counter()
        self._size = 0
        self._required_is_a_flag = all(fields.read_flag(row.fields.get("required")) is not None for row in rows)

    def read_all(self) -> list[Problem]:
        faults, proofs = [], []
        for row in self._rows:
            try:
                self._add(row)
            except RecursionError:
                faults.append(f"{self._path}:{row.line}: a value is nested too deeply")
            except BadValue as error:
                if isinstance(error, _NoAnswer) and self._may_be_a_proof(row):
                    proofs.append(row)
                else:
                    faults.append(f"{self._path}:{row.line}: {error}")
            if len(faults) == _FAULTS_SHOWN:
                faults.append("Stopped here; there may be more.")
                break
        if not faults and len(proofs) >= len(self._problems):
            faults = [f"{self._path}:{row.line}: the answer is missing{_hint(row)}" for row in proofs[:_FAULTS_SHOWN]]
        if faults:
            raise HarnessError("\n".join(faults))
        for row in proofs:
            note = "a problem is left out if its worked solution marks no answer, as in a proof"
            self._notes.add(note + _hint(row), row.line)
        return list(self._problems.values())

    def _may_be_a_proof(self, row: Row) -> bool:
        return self._conventions.solutions_are_prose and "solution" in row.fields and "answer" not in row.columns

    def _add(self, row: Row) -> None:
        problem = self._conversation(row) if conversations.is_conversation(row) else self._single(row)
        self._size += len(problem.question)  # many questions may repeat one passage
        check_size(self._path, self._size)
        problem_id = self._given_id(row) if "id" in row.fields else self._made_id(row, problem)
        self._lines[problem_id] = row.line
        self._problems[problem_id] = conversations.with_id(
            problem,
            problem_id,
            expected_tools=fields.read_expected_tools(row.fields.get("expected_tools")),
            tags=fields.read_tags(row.fields.get("tags")),
            difficulty=fields.read_difficulty(row.fields.get("difficulty")),
            group=self._group(row),
            required=self._required(row),
            split=self._split(row),
        )

    def _single(self, row: Row) -> Problem:
        if row.fields.get("turns") not in (None, [], "[]"):
            self._notes.add("`turns` is not used in a row that has a question of its own", row.line)
        problem = RowParser(row, self._conventions, self._notes, self._mapped).read()
        if problem.is_graded:
            return problem
        if "answer" in row.columns:
            raise _NoAnswer("the answer is missing")
        hint = _hint(row) or '. A suite can name its column: columns = { answer = "..." }'
        raise _NoAnswer(f"the answer is missing{hint}")

    def _conversation(self, row: Row) -> Problem:
        turns = []
        for number, turn in enumerate(conversations.turn_rows(row), 1):
            try:
                turns.append(RowParser(turn, self._conventions, self._notes, self._mapped, is_turn=True).read())
            except BadValue as error:
                raise BadValue(f"turn {number}: {error}") from None
        return conversations.joined(turns)

    def _given_id(self, row: Row) -> str:
        problem_id = fields.read_id(row.fields["id"])
        if self._has_instances and "instance" in row.fields:
            problem_id += "-" + fields.read_id(row.fields["instance"])
        if problem_id in self._lines:
            raise BadValue(
                f"the id `{problem_id}` is a duplicate of line {self._lines[problem_id]}. "
                'If another column tells such rows apart, name it: columns = { instance = "..." }'
            )
        return problem_id

    def _made_id(self, row: Row, problem: Problem) -> str:
        """Published files repeat a few questions. The first keeps the plain id, and the others are numbered."""
        problem_id = fields.made_id(problem.question)
        if problem_id not in self._problems:
            return problem_id
        if _answers(problem) != _answers(self._problems[problem_id]):
            raise BadValue(f"this question is a duplicate of line {self._lines[problem_id]}, with another answer")
        self._notes.add("a question is a duplicate of an earlier one", row.line)
        self._copies[problem_id] += 1
        return f"{problem_id}-{self._copies[problem_id] + 1}"

    def _group(self, row: Row) -> str | None:
        group = row.fields.get("group")
        if group is None and self._has_instances and "group" not in self._mapped:
            group = row.fields.get("id")
        try:
            return fields.read_group(group)
        except BadValue:
            self._notes.add("a group that is not one name or number is not used", row.line)
            return None

    def _required(self, row: Row) -> bool:
        value = row.fields.get("required")
        required = fields.read_flag(value)
        if required and not self._required_is_a_flag and not fields.says_true(value):
            required = None  # a 1 among other numbers
        if required is None:
            self._notes.add("a `required` that is neither true nor false is not used", row.line)
        return bool(required)

    def _split(self, row: Row) -> str | None:
        split = fields.read_split(row.fields.get("split"))
        if split is None and "split" in row.fields:
            self._notes.add("a `split` that is neither `tune` nor `holdout` is not used", row.line)
        return split


def _hint(row: Row) -> str:
    """Points to an unused column that may hold the answer."""
    for name, value in row.values.items():
        if name not in row.columns.values() and _LIKE_AN_ANSWER.match(name) and text_of(value) not in ("", "None"):
            return f'. If `{name[:40]}` holds it, say so in the suite: columns = {{ answer = "{name[:40]}" }}'
    return ""


def _parts_of(row: Row) -> list[Row]:
    with suppress(BadValue):  # reported when its row is read
        if conversations.is_conversation(row):
            return conversations.turn_rows(row)
    return [row]


def _has_instances(rows: list[Row]) -> bool:
    """Whether ids repeat, as GSM-Symbolic's do for the instances of one template."""
    if not any("instance" in row.fields for row in rows):
        return False
    ids = [str(row.fields["id"]) for row in rows if "id" in row.fields]
    return len(set(ids)) < len(ids)


def _answers(problem: Problem) -> list[Any]:
    return [(part.answer, part.declines) for part in problem.parts]
