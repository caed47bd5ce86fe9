"""Responses function schemas, derived from signatures and docstrings."""

import inspect
import re
from collections.abc import Callable
from typing import Any

from harness.models.protocol import is_tool_name

# Spelled out so that an upgrade of pydantic cannot change these schemas and make cassettes stale.
_PLAIN_TYPES = {int: "integer", float: "number", str: "string", bool: "boolean"}
_SECTION = re.compile(r"^(?:(?:Args|Arguments|Parameters|Returns|Raises):?\s*$|:param|:return)", re.M)


def named_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    return [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def derive_schema(name: str, function: Callable[..., Any]) -> dict[str, Any]:
    """ValueError if the API would refuse the tool."""
    if not is_tool_name(name):
        raise ValueError(
            f"a tool cannot be named `{name}`: the API allows 1 to 64 letters, digits, `_` and `-`. "
            'Define it with `def`, or give the tools as a dict, as in {"double": lambda x: 2 * x}.'
        )
    doc = inspect.getdoc(function) or ""
    description = _SECTION.split(doc, maxsplit=1)[0]
    parameters = named_parameters(function)
    properties = {p.name: _parameter_schema(name, p) for p in parameters}
    definitions: dict[str, Any] = {}
    for key, schema in properties.items():
        definitions |= schema.pop("$defs", {})
        if note := re.search(rf"^\s*(?::param )?{key}(?: \(.*?\))?: +(.+)", doc[len(description) :], re.M):
            schema["description"] = note[1].strip()
    return {
        "type": "function",
        "name": name,
        "description": description.strip(),
        "parameters": {
            "type": "object",
            "properties": properties,
            "required": [p.name for p in parameters if p.default is p.empty],
            "additionalProperties": False,
            **({"$defs": definitions} if definitions else {}),
        },
        # The API rejects a strict schema that has an optional or open-ended parameter.
        "strict": all(p.default is p.empty and p.annotation in _PLAIN_TYPES for p in parameters),
    }


def _parameter_schema(tool: str, parameter: inspect.Parameter) -> dict[str, Any]:
    annotation = parameter.annotation
    if annotation is inspect.Parameter.empty:
        return {}
    if annotation in _PLAIN_TYPES:
        return {"type": _PLAIN_TYPES[annotation]}
    from pydantic import PydanticUserError, TypeAdapter

    try:
        schema = TypeAdapter(annotation).json_schema()
    except PydanticUserError:
        raise ValueError(
            f"the parameter `{parameter.name}` of the tool `{tool}` has a type that JSON cannot describe: "
            f"{inspect.formatannotation(annotation)}. Change the type, or write the tool's schema yourself."
        ) from None
    _give_arrays_items(schema)
    return schema


def _give_arrays_items(schema: Any) -> None:
    """OpenAI refuses an array without `items`, and pydantic describes a tuple by `prefixItems` alone."""
    if isinstance(schema, list):
        for part in schema:
            _give_arrays_items(part)
    if not isinstance(schema, dict):
        return
    _give_arrays_items(list(schema.values()))
    if schema.get("type") != "array" or "items" in schema:
        return
    places = schema.get("prefixItems", [])
    kinds = [kind for index, kind in enumerate(places) if kind not in places[:index]]
    if len(kinds) > 1:
        schema["items"] = {"anyOf": kinds}
    else:
        schema["items"] = kinds[0] if kinds else {}
        schema.pop("prefixItems", None)
