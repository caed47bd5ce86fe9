"""Responses function schemas, derived from signatures and docstrings."""

import inspect
import re
from collections.abc import Callable
from typing import Any

# Spelled out so that an upgrade of pydantic cannot change these schemas and make cassettes stale.
_PLAIN_TYPES = {int: "integer", float: "number", str: "string", bool: "boolean"}
_SECTION = re.compile(r"^(?:(?:Args|Arguments|Parameters|Returns|Raises):?\s*$|:param|:return)", re.M)


def named_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    return [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def derive_schema(name: str, function: Callable[..., Any]) -> dict[str, Any]:
    doc = inspect.getdoc(function) or ""
    description = _SECTION.split(doc, maxsplit=1)[0]
    parameters = named_parameters(function)
    properties = {p.name: _type_schema(p.annotation) for p in parameters}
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


def _type_schema(annotation: Any) -> dict[str, Any]:
    if annotation is inspect.Parameter.empty:
        return {}
    if annotation in _PLAIN_TYPES:
        return {"type": _PLAIN_TYPES[annotation]}
    from pydantic import TypeAdapter

    return TypeAdapter(annotation).json_schema()
