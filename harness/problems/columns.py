"""Finding a dataset's header, and which column holds what."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness.errors import HarnessError, suggest
from harness.problems.tables import END, Record, Row

# For each field, its usual column names, the most telling first.
USUAL_NAMES = {
    "id": ("id", "problemid", "questionid", "uniqueid", "taskid", "uid"),
    "question": ("question", "problem", "prompt", "input", "query", "task", "questiontext", "questions", "q"),
    "context": ("body", "context"),
    "answer": (
        *("answer", "finalanswer", "expectedanswer", "correctanswer", "answers", "expected", "target"),
        *("groundtruth", "gold", "expectedoutput", "output", "result", "a"),
    ),
    "solution": ("equation", "solution", "expression", "formula"),
    "expected_tools": ("expectedtools",),
    "tags": ("tags", "tag", "subject", "category", "type", "topic"),
    "difficulty": ("difficulty", "level"),
    "tolerance": ("tolerance",),
}
_VAGUE_NAMES = {"question": ("prompt", "input", "query", "task"), "answer": ("output", "result")}
_HEADER_SEARCH_ROWS = 50
_LOOKS_LIKE_AN_ANSWER = re.compile(r"[^a-zA-Z]*(?:(?:\\?[a-z]{1,5})[^a-zA-Z]*){0,6}")


@lru_cache(maxsize=64)
def match_columns(names: tuple[str, ...], mapped: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """Which of `names` holds each field. What the suite maps comes before the usual names."""
    by_key = {_key(name): name for name in reversed(names)}
    if "q" not in by_key and "a" not in (_key(name) for _, name in mapped):
        by_key.pop("a", None)  # beside anything else, `a` is an operand
    found = {field: by_key[_key(name)] for field, name in mapped if _key(name) in by_key}
    for field, usual in USUAL_NAMES.items():
        unclaimed = (by_key[key] for key in usual if key in by_key and by_key[key] not in found.values())
        if field not in dict(mapped) and (name := next(unclaimed, None)):
            found[field] = name
    return found


def check_columns(path: Path, records: list[Record], mapped: Mapping[str, str]) -> None:
    names = tuple(dict.fromkeys(name for _, record in records for name in record))
    found = match_columns(names, tuple(mapped.items()))
    for field, vague in _VAGUE_NAMES.items():
        rivals = [name for name in names if _key(name) in vague and name not in mapped.values()]
        if found.get(field) in rivals and len(set(map(_key, rivals))) > 1:
            raise HarnessError(
                f"{path}: either of `{rivals[0]}` and `{rivals[1]}` could hold the {field}. "
                f'Say which in the suite: columns = {{ {field} = "..." }}.'
            )
    for field, name in mapped.items():
        if field not in found:
            raise HarnessError(f"{path}: there is no column `{name}` for the {field}. {suggest(name, names)}")


def records_of(path: Path, readings: Iterable[tuple[str, list[Row]]], mapped: Mapping[str, str]) -> list[Record]:
    """The rows under the header. A reading is a sheet of a workbook, or a text file under one delimiter."""
    tables = [(name, [row for row in rows if any(map(_text, row[1]))]) for name, rows in readings]
    with_header = [(name, rows, at) for name, rows in tables if (at := _header_index(rows, mapped)) is not None]
    if len(with_header) > 1 and path.suffix.lower() == ".xlsx":
        sheets = " and ".join(f"`{name}`" for name, _, _ in with_header)
        raise HarnessError(f"{path}: sheets {sheets} each hold problems. Keep one, or hide the others.")
    if with_header:
        _, rows, at = with_header[0]
        return _under_header(path, rows[at], rows[at + 1 :], mapped)
    for _, rows in tables if not mapped else []:
        if _is_headerless(rows):
            return _under_header(path, (0, ["question", "answer"]), rows, mapped)
    rows = max((rows for _, rows in tables), key=lambda rows: len(rows[0][1]) if rows else 0, default=[])
    if not rows:
        return []
    first = ", ".join(f"`{_text(cell)[:30]}`" for cell in rows[0][1][:10])
    wanted = " and ".join(f"`{mapped.get(field, field)}`" for field in ("question", "answer"))
    raise HarnessError(
        f"{path}:{rows[0][0]}: found no header with the columns {wanted}; this row has {first}. "
        'Rename them, or map them in the suite: columns = { question = "...", answer = "..." }.'
    )


def _header_index(rows: list[Row], mapped: Mapping[str, str]) -> int | None:
    for index, (_, cells) in enumerate(rows[:_HEADER_SEARCH_ROWS]):
        found = match_columns(tuple(map(_text, cells)), tuple(mapped.items()))
        if "question" in found and ("answer" in found or "solution" in found):
            return index
    return None


def _is_headerless(rows: list[Row]) -> bool:
    """Two columns, questions and then answers, as MGSM has."""
    pairs = [[_text(cell) for cell in cells] for _, cells in rows]
    fitting = [len(p) >= 2 and not any(p[2:]) and bool(re.search(r"\d", p[1])) for p in pairs]
    if not (pairs and fitting[0] and sum(fitting) >= 0.8 * len(pairs)):
        return False
    return len(pairs[0][1]) < 80 and bool(_LOOKS_LIKE_AN_ANSWER.fullmatch(pairs[0][1]))


def _under_header(path: Path, header: Row, rows: list[Row], mapped: Mapping[str, str]) -> list[Record]:
    names = [_text(cell) for cell in header[1]]
    counts = Counter(map(_key, names))
    for name in match_columns(tuple(names), tuple(mapped.items())).values():
        if counts[_key(name)] > 1:
            raise HarnessError(f"{path}:{header[0]}: two columns are named `{name}`. Remove or rename one.")
    width = max(index for index, name in enumerate(names, 1) if name)
    records = []
    for line, cells in rows:
        if _text(cells[-1]).endswith(END):
            raise HarnessError(f"{path}:{line}: a quote is opened and never closed")
        if [_text(cell) for cell in cells] == names or _is_comment(cells):
            continue  # files that were joined repeat their header
        if path.suffix.lower() != ".xlsx" and any(map(_text, cells[width:])):
            raise HarnessError(
                f"{path}:{line}: this row has {len(cells)} cells and the header has {width}. "
                'Put quotes round a value that holds the delimiter, as in "2,125".'
            )
        records.append((line, dict(zip(names, cells, strict=False))))
    return records


def _is_comment(cells: list[Any]) -> bool:
    """A note, or a row of totals."""
    first, *rest = filter(None, map(_text, cells))
    is_total = first.lower().rstrip(":") in ("total", "sum") and not any(re.search("[a-zA-Z]", cell) for cell in rest)
    return is_total or (first.startswith("# ") and not rest)


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()
