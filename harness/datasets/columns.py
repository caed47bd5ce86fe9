"""Which column of a dataset holds which field of a problem, also where a record nests them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness.datasets.cells import decoded
from harness.datasets.questions import is_a_name
from harness.errors import HarnessError, suggest

# For each field, its usual column names, the most telling first. Stored datasets get their ids and
# their questions through these, so add a name to _FURTHER_NAMES, and never one for `id` or `context`.
_CORE_NAMES = {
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
_FURTHER_NAMES = {
    "question": (
        *("qaquestion", "squestion", "problemstatement", "problemtext", "originaltext", "inputs", "instruction"),
        *("messages", "conversations", "newquestion"),
    ),
    "answer": (
        *("rewardmodelgroundtruth", "shortanswer", "goldanswer", "referenceanswer", "gtanswer", "ideal", "targets"),
        *("answerkey", "correctoption", "correctchoice", "answerindex", "qaexeans", "qaanswer", "lsolutions"),
        *("finalans", "ans", "gt", "answernumber", "outputanswer", "answersspans", "targetscores", "correct", "label"),
    ),
    "solution": ("lequations",),
    "passage": ("passage", "pretext", "paragraph", "paragraphs", "story", "article"),
    "table_title": ("tabletitle", "tablecaption"),
    "table": ("table", "tables"),
    "after_table": ("aftertable", "posttext"),
    "choices": ("choices", "options", "answerchoices", "answeroptions", "multiplechoicetargets"),
    "group": ("group", "groupid", "templateid", "seedquestion"),
    "instance": ("instance", "instanceid", "variant", "variantid", "variation", "subid", "part"),
    "declines": ("declines",),
    "turns": ("turns",),
    "required": ("required",),
    "split": ("split",),
}
USUAL_NAMES = {
    field: _CORE_NAMES.get(field, ()) + _FURTHER_NAMES.get(field, ()) for field in _CORE_NAMES | _FURTHER_NAMES
}
VAGUE_NAMES = {"question": ("prompt", "input", "query", "task"), "answer": ("output", "result")}
_USUAL_PATHS = ("reward_model.ground_truth", "qa.question", "qa.exe_ans", "qa.answer")


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """Names are matched without regard to case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def is_core_column(field: str, name: str) -> bool:
    return name_key(name) in _CORE_NAMES.get(field, ())


def match_columns(names: Iterable[str], mapped: Mapping[str, str]) -> dict[str, str]:
    """Which of `names` holds each field. What the suite maps comes first, and a field mapped to "" is not read."""
    return _match(tuple(names), tuple(mapped.items()))


@lru_cache(maxsize=256)
def _match(names: tuple[str, ...], mappings: tuple[tuple[str, str], ...]) -> dict[str, str]:
    mapped = dict(mappings)
    by_key = {name_key(name): name for name in reversed(names)}
    found = {field: by_key[name_key(name)] for field, name in mappings if name and name_key(name) in by_key}
    if "q" not in by_key:
        by_key.pop("a", None)  # beside anything else, `a` is an operand or a choice
    for field, usual in USUAL_NAMES.items():
        unclaimed = [by_key[key] for key in usual if key in by_key and by_key[key] not in found.values()]
        if unclaimed and field not in mapped:
            found[field] = unclaimed[0]
    return found


def holds_problems(names: Iterable[str], mapped: Mapping[str, str]) -> bool:
    """Whether columns of these names are enough to make a problem."""
    names = list(names)
    found = match_columns([*names, *_paths_from(names, mapped)], mapped)
    if "turns" in found:
        return True
    return "question" in found and any(field in found for field in ("answer", "solution", "declines"))


def with_nested(values: dict[str, Any], mapped: Mapping[str, str]) -> dict[str, Any]:
    """The record with a column for each usual or mapped path that it has, such as `reward_model.ground_truth`."""
    reached = {path: _reach(values, path) for path in _paths_from(values, mapped)}
    nested = {path: value for path, value in reached.items() if value is not None}
    return values | nested if nested else values


def _paths_from(names: Iterable[str], mapped: Mapping[str, str]) -> list[str]:
    names = set(names)
    paths = [*_USUAL_PATHS, *(name for name in mapped.values() if "." in name)]
    return [path for path in paths if path.partition(".")[0] in names and path not in names]


def _reach(value: Any, path: str) -> Any:
    for step in path.split("."):
        value = decoded(value)
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and re.fullmatch(r"-?\d{1,9}", step) and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def check_columns(path: Path, names: list[str], mapped: Mapping[str, str]) -> None:
    found = match_columns(names, mapped)
    for field, vague in VAGUE_NAMES.items():
        rivals = [name for name in names if name_key(name) in vague and name not in mapped.values()]
        if found.get(field) in rivals and len(set(map(name_key, rivals))) > 1:
            raise HarnessError(
                f"{path}: either of `{rivals[0]}` and `{rivals[1]}` could hold the {field}. "
                f'Say which in the suite: columns = {{ {field} = "..." }}.'
            )
    for field, name in mapped.items():
        if field not in USUAL_NAMES:
            raise HarnessError(f"a problem has no field `{field}`. {suggest(field, USUAL_NAMES)}")
        if name and field not in found:
            raise HarnessError(f"{path}: there is no column `{name}` for the {field}. {suggest(name, names)}")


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
