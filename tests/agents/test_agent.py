import asyncio
import copy
import json
import random
from fractions import Fraction
from typing import Literal

import openai
import pytest

import harness
from harness import MATH_TOOLS, Agent
from tests.server import Turn, call, error, say, script, think

QUESTION = [{"role": "user", "content": "What is 6 times 7?"}]


def result_of(name, arguments, tools=MATH_TOOLS):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    output = Agent("a", tools=tools).call_tool({"name": name, "arguments": text, "call_id": "c1"})
    assert (output["type"], output["call_id"]) == ("function_call_output", "c1")
    return json.loads(output["output"])["result"]


@pytest.mark.parametrize("own_client", [False, True])
def test_a_run_sends_each_item_back_and_returns_only_the_final_reply(server, own_client):
    server.model = script(
        [think(), say("Let me see.", "commentary"), call("multiply_numbers", a=6, b=7)],
        [say("Checking.", "commentary"), say("It is 42.")],
    )
    client = openai.OpenAI(base_url=server.url) if own_client else None
    question = copy.deepcopy(QUESTION)
    messages, text = Agent("a", "Be brief.", tools=MATH_TOOLS, client=client).run(question)
    assert (text, question) == ("It is 42.", QUESTION)
    first, second = server.requests
    assert first.keys() == {"model", "instructions", "input", "tools", "reasoning", "store"}
    assert (first["model"], first["reasoning"], first["store"]) == ("gpt-6.1-sol", {"effort": "low"}, False)
    assert first["instructions"] == f"{Agent.BASE_SYSTEM_PROMPT}\n\nBe brief."
    assert second["input"][1]["summary"] == []
    assert second["input"][-1]["output"] == '{"result": 42}'
    assert messages[:-2] == second["input"]


def test_tools_and_schemas_are_copied_and_empty_by_default():
    tools, schemas = {"f": lambda: 1}, [{"type": "function", "name": "f", "parameters": {}}]
    agent = Agent("a", tools=tools, tool_schemas=schemas)
    tools.clear()
    schemas[0]["parameters"]["changed"] = True
    assert list(agent.tools) == ["f"]
    assert agent.tool_schemas == [{"type": "function", "name": "f", "parameters": {}}]
    assert (Agent("b").tools, Agent("b").tool_schemas) == ({}, [])


def test_a_schema_comes_from_the_signature_and_docstring():
    def convert(amounts: list[int], unit: Literal["m", "km"] = "m"):
        """Convert lengths.

        Args:
            amounts: The lengths.
        """

    (schema,) = Agent("a", tools={"convert": convert}).tool_schemas
    assert (schema["description"], schema["strict"]) == ("Convert lengths.", False)
    assert schema["parameters"]["required"] == ["amounts"]
    assert schema["parameters"]["properties"] == {
        "amounts": {"type": "array", "items": {"type": "integer"}, "description": "The lengths."},
        "unit": {"type": "string", "enum": ["m", "km"]},
    }


def test_the_turn_limit_raises_with_the_transcript(server):
    server.model = script(call("sum_numbers", a=1, b=1))
    with pytest.raises(harness.TurnLimitReached) as caught:
        Agent("a", tools=MATH_TOOLS, max_turns=3).run(QUESTION)
    assert (len(server.requests), len(caught.value.messages)) == (3, 7)


def test_the_turn_limit_can_ask_for_a_final_answer(server):
    server.model = lambda chat: [
        say("2") if chat.request.get("tool_choice") == "none" else call("sum_numbers", a=1, b=1)
    ]
    assert Agent("a", tools=MATH_TOOLS, max_turns=2, answer_at_limit=True).run(QUESTION)[1] == "2"
    assert len(server.requests) == 3


def test_a_failed_response_is_no_empty_answer(server):
    server.model = script(Turn([], {"status": "failed", "error": {"code": "invalid_prompt", "message": "Flagged."}}))
    with pytest.raises(Exception, match="Flagged"):
        Agent("a", client=openai.OpenAI(base_url=server.url)).run(QUESTION)


def test_call_tool_takes_the_sdks_object():
    item = openai.types.responses.ResponseFunctionToolCall(
        type="function_call", name="power", arguments='{"base": 2, "exponent": 5}', call_id="c"
    )
    assert Agent("a", tools=MATH_TOOLS).call_tool(item)["output"] == '{"result": 32}'


def test_an_async_tool_runs_inside_a_running_loop():
    async def double(x):
        return 2 * x

    async def main():
        return result_of("double", {"x": 4}, {"double": double})

    assert asyncio.run(main()) == 8


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("power<|channel|>commentary", {}, "not found"),
        ("power", '{"base": ', "not valid JSON"),
        ("power", "[1, 2]", "wrong arguments"),
        ("power", {"base": 2}, "wrong arguments"),
        ("sum_numbers", {"a": 1, "b": 2, "c": 3}, "wrong arguments"),
        ("sum_numbers", {"a": "2", "b": "3"}, "a must be a number"),
        ("sum_numbers", {"a": 1, "b": True}, "b must be a number"),
        ("sum_numbers", '{"a": NaN, "b": 1e999}', "a must be a number"),
        ("divide_numbers", {"a": 1, "b": 0}, "divide by zero"),
        ("divide_numbers", {"a": 10**400, "b": 3}, "too large"),
        ("square_root", {"number": -4}, "no real square root"),
        ("power", {"base": 9, "exponent": 387420489}, "more than 4000 digits"),
        ("power", {"base": 1.5, "exponent": 10**400}, "too large"),
        ("power", {"base": 2, "exponent": -(10**9)}, "too small"),
        ("power", {"base": -8, "exponent": 0.5}, "whole exponent"),
        ("multiply_numbers", {"a": 10**3000, "b": 10**3000}, "more than 4000 digits"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_call_becomes_an_error_for_the_model(name, arguments, words):
    result = result_of(name, arguments)
    assert result.startswith("Error: ")
    assert words in result


def test_a_tools_own_faults_are_reported_as_its_own():
    tools = {"look_up": lambda: {}["key"], "a_set": lambda: {1}, "nan": lambda: float("nan")}
    assert result_of("look_up", {}, tools) == "Error: KeyError: 'key'"
    assert result_of("a_set", {}, tools).startswith("Error: JSON cannot hold")
    assert result_of("nan", {}, tools).startswith("Error: JSON cannot hold")


@pytest.mark.parametrize(
    ("name", "arguments", "text"),
    [
        ("sum_numbers", (0.1, 0.2), "0.3"),
        ("divide_numbers", (1, 3), "0.3333333333333333"),
        ("divide_numbers", (12.0, 4), "3"),
        ("power", (2, 0.5), "1.4142135623730951"),
        ("power", (2, -2), "0.25"),
        ("power", (-1, 10**100 + 1), "-1"),
        ("power", (1.0001, 10**5), "22015.456048552198"),
        ("square_root", (0.25,), "0.5"),
        ("square_root", (2,), "1.4142135623730951"),
    ],
)
def test_tool_outputs_are_fixed_since_cassettes_hold_them(name, arguments, text):
    assert json.dumps(MATH_TOOLS[name](*arguments)) == text


def test_integers_stay_exact():
    rng = random.Random(1)
    for _ in range(200):
        a, b = rng.randint(-(10**40), 10**40), rng.randint(1, 10**40)
        results = [MATH_TOOLS[name](a, b) for name in ("sum_numbers", "subtract_numbers", "multiply_numbers")]
        assert results == [a + b, a - b, a * b]
        assert MATH_TOOLS["divide_numbers"](a * b, b) == a
        assert MATH_TOOLS["divide_numbers"](a, b) == float(Fraction(a, b))
        assert MATH_TOOLS["square_root"](MATH_TOOLS["power"](a, 2)) == abs(a)


def test_ask_shows_calls_and_then_the_reply(project, server):
    server.model = script(call("multiply_numbers", a=6, b=7), "It is 42.\x1b[2J")
    lines = project.raw("ask", "What is 6 times 7?").output.splitlines()
    assert lines == ['multiply_numbers({"a": 6, "b": 7}) = 42', "It is 42.\\x1b[2J"]


def test_ask_says_what_to_do_about_a_refused_effort(project, server):
    server.model = script(error(400, '"m" does not support thinking'))
    assert "--effort unset" in project.run("ask", "1 + 1?", code=3)
