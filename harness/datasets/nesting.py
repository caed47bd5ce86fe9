"""Records that hold their problems one level down."""

from collections.abc import Iterator, Mapping
from typing import Any

from harness.datasets.columns import holds_problems, match_columns, with_nested
from harness.datasets.questions import is_a_name


def unnested(values: dict[str, Any], mapped: Mapping[str, str]) -> list[dict[str, Any]]:
    """The problems of a record. Most records are one, as they stand."""
    if not any(isinstance(value, list | dict) for value in values.values()) or is_problem(values, mapped):
        return [values]
    for name, value in values.items():
        if isinstance(value, list) and value and all(is_problem(member, mapped) for member in value):
            shared = {key: other for key, other in values.items() if key != name}
            return list(_with_shared(value, shared, mapped))
    flat = _flattened(values)
    return [flat if is_problem(flat, mapped) else values]


def is_problem(value: Any, mapped: Mapping[str, str]) -> bool:
    return isinstance(value, dict) and holds_problems(with_nested(value, mapped), mapped)


def has_material(values: dict[str, Any], mapped: Mapping[str, str]) -> bool:
    """Whether it holds a passage or a table."""
    columns = match_columns(values, mapped)
    return any(field in columns and not is_a_name(values[columns[field]]) for field in ("passage", "table"))


def _with_shared(
    questions: list[dict[str, Any]], shared: dict[str, Any], mapped: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    """Several questions about one passage or table, as in TAT-QA and DROP. The id beside them is their group."""
    shared_id = shared.pop(match_columns(shared, mapped).get("id", ""), None)
    if shared_id is not None and has_material(shared, mapped):
        shared.setdefault("group", shared_id)
    return (shared | question for question in questions)


def _flattened(values: dict[str, Any]) -> dict[str, Any]:
    """With each object's members in its place, as for {"inputs": {"question": ...}, "outputs": {"answer": ...}}."""
    flat = {name: value for name, value in values.items() if not isinstance(value, dict)}
    for value in values.values():
        if isinstance(value, dict):
            if flat.keys() & value.keys():
                return values  # either could be meant
            flat |= value
    return flat
