"""Loading a dataset, with every fault in it reported by file and line."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.problems import tables
from harness.problems.answers import BadValue, Mark, decimal_mark, read_answer, read_value
from harness.problems.columns import check_columns, match_columns, records_of
from harness.problems.problem import Problem
from harness.problems.solution import UnreadableSolution, parse_solution
from harness.problems.worked import is_prose, solution_from_notes

MAX_TEXT = 100_000
_FAULTS_SHOWN = 10


def load_problems(path: str | os.PathLike[str], columns: Mapping[str, str] | None = None) -> list[Problem]:
    """Read a JSON Lines, JSON, CSV, TSV or xlsx file. `columns` maps fields to unusual column names."""
    path, mapped = Path(path), dict(columns or {})
    records = _records(path, mapped)
    if not records:
        raise HarnessError(f"{path}: it holds no problems")
    if len(records) > tables.MAX_ROWS:
        raise HarnessError(f"{path}: a dataset may hold at most {tables.MAX_ROWS:,} problems; split it")
    check_columns(path, records, mapped)
    rows = [(line, _fields(record, mapped)) for line, record in records]
    del records
    mark = decimal_mark(row.get("answer") for _, row in rows)
    solutions = [row["solution"] for _, row in rows[:200] if "solution" in row]
    worked = 2 * sum(map(is_prose, solutions)) > len(solutions)

    problems, faults = [], []
    first_lines: dict[str, int] = {}
    for line, row in rows:
        try:
            problem = _problem(row, mark, worked)
            if problem.id in first_lines:
                what = f"the id `{problem.id}`" if "id" in row else "this question"
                raise BadValue(f"{what} is a duplicate of line {first_lines[problem.id]}")
            first_lines[problem.id] = line
            problems.append(problem)
        except BadValue as error:
            faults.append(f"{path}:{line}: {error}")
            if len(faults) == _FAULTS_SHOWN:
                faults.append("Stopped here; there may be more.")
                break
    if faults:
        raise HarnessError("\n".join(faults))
    return problems


def _records(path: Path, mapped: Mapping[str, str]) -> list[tables.Record]:
    tables.check_size(path)
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson", ".json"):
        return list(tables.read_json(path))
    if suffix in (".csv", ".tsv", ".txt"):
        return records_of(path, tables.read_delimited(path), mapped)
    if suffix == ".xlsx":
        return records_of(path, tables.read_sheets(path), mapped)
    raise HarnessError(f"{path}: a dataset is a .jsonl, .json, .csv, .tsv or .xlsx file")


def _fields(record: dict[str, Any], mapped: Mapping[str, str]) -> dict[str, Any]:
    found = match_columns(tuple(record), tuple(mapped.items()))
    values = {field: record[name] for field, name in found.items()}
    stripped = {field: value.strip() if isinstance(value, str) else value for field, value in values.items()}
    return {field: value for field, value in stripped.items() if value is not None and value != ""}


def _problem(row: dict[str, Any], mark: Mark, worked: bool) -> Problem:
    for field, value in row.items():
        if isinstance(value, str) and len(value) > MAX_TEXT:
            raise BadValue(f"the {field} is longer than {MAX_TEXT:,} characters")
    if not isinstance(row.get("question"), str):
        raise BadValue(
            'the question is missing, or is not text. A suite can name its column: columns = { question = "..." }'
        )
    question = f"{row['context']} {row['question']}" if "context" in row else row["question"]
    answer, solution = row.get("answer"), _listed(row.get("solution"))
    if isinstance(solution, str) and (worked or "\\boxed" in solution):
        answer, solution = (solution if answer is None and re.search(r"\\boxed|####", solution) else answer, None)
    if isinstance(answer, str) and "####" in answer.strip("#"):
        working, _, answer = answer.rpartition("####")
        solution = solution or solution_from_notes(working, question)
    if answer is None or answer == [] or answer == {}:
        raise BadValue("the answer is missing")
    if solution is not None:
        solution = [str(text) for text in solution] if isinstance(solution, list) else str(solution)
        try:
            parse_solution(solution)
        except UnreadableSolution as error:
            raise BadValue(f"the solution `{str(solution)[:60]}` is unreadable: {error}") from None
    try:
        answer = read_answer(answer, mark)
    except (BadValue, RecursionError) as error:
        raise BadValue(f"the answer {error if isinstance(error, BadValue) else 'is nested too deeply'}") from None
    tags = _listed(row.get("tags", []))
    return Problem(
        id=_id(row.get("id"), question),
        question=question,
        answer=answer,
        solution=solution or None,
        expected_tools=_expected_tools(row.get("expected_tools")),
        tags=list(dict.fromkeys(map(str, tags))) if isinstance(tags, list) else _split(str(tags)),
        difficulty=_difficulty(row.get("difficulty")),
        tolerance=_tolerance(row.get("tolerance")),
    )


def _id(given: Any, question: str) -> str:
    if given is None:
        # From the question alone, so that it survives new rows, a new order and a corrected answer.
        return "q-" + hashlib.sha256(" ".join(question.split()).encode(errors="replace")).hexdigest()[:12]
    return read_value(given) if isinstance(given, Decimal) else str(given)


def _listed(value: Any) -> Any:
    """A cell that holds a list, as JSON or as Python prints one, gives that list."""
    if isinstance(value, str) and value.startswith("["):
        for text in (value, value.replace("'", '"')):
            try:
                return json.loads(text)
            except (ValueError, RecursionError):
                continue
    return value


def _split(text: str) -> list[str]:
    return list(dict.fromkeys(part.strip() for part in re.split("[,;|]", text) if part.strip()))


def _expected_tools(value: Any) -> list[str | dict[str, Any]] | None:
    if value is None:
        return None
    value = _listed(value)
    tools = re.split(r"\s*[,;|]\s*|\s+", value) if isinstance(value, str) else value
    if not isinstance(tools, list) or not all(map(_is_expectation, tools)):
        raise BadValue('expected_tools must list names, or objects such as {"name": "power", "arguments": {"base": 2}}')
    plain: list[str | dict[str, Any]] = json.loads(
        json.dumps(tools, default=lambda n: int(n) if n == int(n) else float(n))
    )
    return plain


def _is_expectation(tool: Any) -> bool:
    if isinstance(tool, dict):
        known = tool.keys() <= {"name", "arguments"}
        return known and isinstance(tool.get("name"), str) and isinstance(tool.get("arguments", {}), dict)
    return isinstance(tool, str) and bool(re.fullmatch(r"[\w.-]+", tool))


def _difficulty(value: Any) -> int | float | str | None:
    try:
        text = read_value(value if isinstance(value, Decimal) else re.sub("(?i)^level ", "", str(value or "")), "point")
    except BadValue:  # such as n/a
        return None
    if not re.fullmatch(r"\d{1,9}(?:[.,]\d+)?", text):
        return str(value)
    level = float(text.replace(",", "."))
    return int(level) if level.is_integer() else level


def _tolerance(value: Any) -> float | None:
    if value is None:
        return None
    if not re.fullmatch(r"\d*[.,]?\d+(?:[eE]-\d+)?", str(value)):
        raise BadValue(f"the tolerance `{value}` must be a number that is not negative")
    return float(str(value).replace(",", "."))
