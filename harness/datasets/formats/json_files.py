"""JSON Lines and JSON, with the line on which each problem starts."""

import json
import re
from collections.abc import Generator, Iterable, Iterator, Mapping
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, NamedTuple

from harness.datasets.columns import has_material, holds_problems, is_problem, match_columns, name_key, unnested
from harness.datasets.formats.records import Record, check_count, read_unfenced, too_deep
from harness.datasets.questions import NOT_A_DATASET, is_message
from harness.errors import HarnessError
from harness.files import is_too_deep

# Numbers stay as exact as they were written.
_decoder = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal)
_BETWEEN_VALUES = re.compile(r"(?:[\s,\ufeff\x1a]+|(?:#|//).*)*+")
_COLON = re.compile(r"\s*:\s*")


class _Placed(NamedTuple):
    position: int
    value: Any


def read_json(path: Path, mapped: Mapping[str, str]) -> list[Record]:
    """JSON Lines, a list, or one object: around a list of problems, keyed by id, or made of columns."""
    text = read_unfenced(path)
    try:
        return list(_numbered(path, text, _problems(path, text, mapped), mapped))
    except json.JSONDecodeError as error:
        raise HarnessError(f"{path}:{error.lineno}: not valid JSON: {error.msg} (column {error.colno})") from None
    except RecursionError:
        raise too_deep(path) from None
    except InvalidOperation:
        raise HarnessError(f"{path}: a number has an exponent that is too large") from None


def _numbered(path: Path, text: str, problems: Iterable[_Placed], mapped: Mapping[str, str]) -> Iterator[Record]:
    line, counted = 1, 0
    for count, (position, value) in enumerate(problems, 1):
        check_count(path, count)
        line += text.count("\n", counted, position)
        counted = position
        if is_too_deep(value):
            raise too_deep(f"{path}:{line}")
        first = value[0] if isinstance(value, list) and value else value
        if is_message(first) and "question" not in mapped and not is_problem(first, mapped):
            raise HarnessError(f"{path}:{line}: these are a conversation's messages. {NOT_A_DATASET}")
        if not isinstance(value, dict):
            raise HarnessError(f"{path}:{line}: a problem must be a JSON object")
        yield Record(line, value)


def _problems(path: Path, text: str, mapped: Mapping[str, str]) -> Iterable[_Placed]:
    start = _skip(text, 0)
    if text.startswith("[", start):
        return _whole_list(text, start)
    if text.startswith("{", start):
        _, end = _decode_line(text, start)
        if _skip(text, end) == len(text):
            return _in_object(path, text, start, mapped)
    return _lines(text, start)


def _in_object(path: Path, text: str, start: int, mapped: Mapping[str, str]) -> Iterable[_Placed]:
    members = list(_members(text, start))
    whole = {key: member.value for key, member in members}
    if _is_columns(whole, mapped):
        return [_Placed(start, row) for row in _rows_of_columns(path, whole)]
    if _is_plainly_a_problem(whole, mapped):
        return [_Placed(start, whole)]
    lists = {key: member for key, member in members if _is_list_of_objects(member.value)}
    of_problems = [key for key, member in lists.items() if _has_problems(member.value[0], mapped)]
    if len(of_problems) > 1:
        names = " and ".join(f"`{key}`" for key in of_problems)
        raise HarnessError(f"{path}: the lists {names} each hold problems. Keep one, or give each a file.")
    is_chat = match_columns(whole, mapped).get("question") in lists.keys() & {"messages", "conversations"}
    if not of_problems and (is_chat or is_problem(whole, mapped)):
        return [_Placed(start, whole)]
    if of_problems and has_material(whole, mapped):
        return [_Placed(start, whole)]  # questions about one passage, which each of them needs
    if of_problems or len(lists) == 1:
        key = next(iter(of_problems or lists))
        return _with_task_settings(whole, _items(text, lists[key].position))
    keyed = [value for value in whole.values() if _has_problems(value, mapped)]
    if len(keyed) > 1 or (keyed and all(isinstance(value, dict) for value in whole.values())):
        return [_with_id(key, member, mapped) for key, member in members]
    return [_Placed(start, whole)]


def _has_problems(value: Any, mapped: Mapping[str, str]) -> bool:
    return isinstance(value, dict) and is_problem(unnested(value, mapped)[0], mapped)


def _is_plainly_a_problem(whole: dict[str, Any], mapped: Mapping[str, str]) -> bool:
    """Its lists are then its own, even if they look like problems. A wrapper may well have a `task` or a `prompt`."""
    found = match_columns(whole, mapped)
    if "turns" in found and isinstance(whole[found["turns"]], list):
        return True
    return name_key(found.get("question", "")) in ("question", "problem") and "answer" in found


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _with_id(key: str, member: _Placed, mapped: Mapping[str, str]) -> _Placed:
    if not isinstance(member.value, dict) or "id" in match_columns(member.value, mapped):
        return member
    return _Placed(member.position, {"id": key, **member.value})


def _with_task_settings(wrapper: dict[str, Any], items: Iterable[_Placed]) -> Iterator[_Placed]:
    """A BIG-bench task says once what goes before every question, and any of an example's targets is right."""
    is_big_bench = "preferred_score" in wrapper
    for item in items:
        if is_big_bench and isinstance(item.value, dict):
            if wrapper.get("task_prefix"):
                item.value.setdefault("passage", wrapper["task_prefix"])
            if "target" in item.value:
                item.value["ideal"] = item.value.pop("target")
        yield item


def _is_columns(whole: dict[str, Any], mapped: Mapping[str, str]) -> bool:
    """As pandas and Hugging Face write a table: each column is a list, or an object keyed by row."""
    question = match_columns(whole, mapped).get("question")
    if question not in whole or not holds_problems(whole, mapped):
        return False
    if not all(isinstance(column, list | dict) for column in whole.values()):
        return False
    return all(isinstance(cell, str) for cell in _by_row(whole[question]).values())


def _rows_of_columns(path: Path, whole: dict[str, Any]) -> list[dict[str, Any]]:
    columns = {name: _by_row(column) for name, column in whole.items()}
    first_name, first = next(iter(columns.items()))
    for name, column in columns.items():
        if column.keys() != first.keys():
            raise HarnessError(f"{path}: the columns `{first_name}` and `{name}` do not have the same rows")
    return [{name: column[row] for name, column in columns.items()} for row in first]


def _by_row(column: list[Any] | dict[str, Any]) -> dict[Any, Any]:
    return column if isinstance(column, dict) else dict(enumerate(column))


def _lines(text: str, position: int) -> Iterator[_Placed]:
    while position < len(text):
        value, end = _decode_line(text, position)
        yield _Placed(position, value)
        position = _skip(text, end)


def _decode_line(text: str, position: int) -> tuple[Any, int]:
    try:
        return _decoder.raw_decode(text, position)
    except json.JSONDecodeError as error:
        # A line that lacks its end is only found out on the next one.
        if error.colno == 1 and text.count("\n", position, error.pos) == 1:
            raise json.JSONDecodeError(error.msg, text, error.pos - 1) from None
        raise


def _whole_list(text: str, start: int) -> Iterator[_Placed]:
    end = yield from _items(text, start)
    if (position := _skip(text, end)) < len(text):
        raise json.JSONDecodeError("Extra data", text, position)


def _items(text: str, start: int) -> Generator[_Placed, None, int]:
    """The items of a list. It returns where the list ends."""
    position = _skip(text, start + 1)
    while not text.startswith("]", position):
        value, end = _decoder.raw_decode(text, position)
        yield _Placed(position, value)
        position = _skip(text, end)
    return position + 1


def _members(text: str, start: int) -> Iterator[tuple[str, _Placed]]:
    """The keys and values of an object that is known to be valid. A key that repeats comes twice."""
    position = _skip(text, start + 1)
    while not text.startswith("}", position):
        key, end = _decoder.raw_decode(text, position)
        position = _end_of(_COLON, text, end)
        value, end = _decoder.raw_decode(text, position)
        yield key, _Placed(position, value)
        position = _skip(text, end)


def _skip(text: str, position: int) -> int:
    return _end_of(_BETWEEN_VALUES, text, position)


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position
