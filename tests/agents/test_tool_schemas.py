"""A tool gets a schema that the API takes, or a clear error before any call."""

import threading
from typing import NamedTuple

import pytest

from harness import Agent


class Point(NamedTuple):
    x: float
    y: float


def test_every_array_in_a_schema_has_items():
    def measure(start: tuple[float, float], path: list[tuple[int, str]] | None, end: Point):
        pass

    parameters = Agent("a", tools={"measure": measure}).tool_schemas[0]["parameters"]
    start, path = parameters["properties"]["start"], parameters["properties"]["path"]
    assert start == {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}
    assert path["anyOf"][0]["items"]["items"] == {"anyOf": [{"type": "integer"}, {"type": "string"}]}
    assert "items" in parameters["properties"]["end"]


@pytest.mark.parametrize("name", ["<lambda>", "math.add", "größe", "a" * 65])
def test_a_name_that_the_api_refuses_is_an_error(name):
    with pytest.raises(ValueError, match=f"cannot be named `{name}`"):
        Agent("a", tools={name: lambda x: x})


def test_a_type_that_json_cannot_describe_is_an_error():
    def wait(until: threading.Event):
        pass

    with pytest.raises(ValueError, match="`until` of the tool `wait`"):
        Agent("a", tools={"wait": wait})


def test_a_lambda_in_a_suite_is_refused_before_any_call(project, server):
    project.file("my_tools.py", "TOOLS = [lambda x: 2 * x]")
    output = project.write(tables='[agent]\ntools = "my_tools:TOOLS"').run("record", code=2)
    assert "cannot be named `<lambda>`" in output
    assert server.requests == []
