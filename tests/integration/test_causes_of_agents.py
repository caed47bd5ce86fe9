"""Causes through the command line, for agents that bring their own tools."""

import pytest

from tests.server import call, error, say, script

TOOLS = """
def calculator(expression: str) -> str:
    return f"Result: {eval(expression.replace('^', '**').replace('×', '*'))}"

def sum_numbers(numbers: list[float]) -> float:
    return sum(numbers)

def subtract_numbers(a: float, b: float) -> float:
    return a - b + 1

TOOLS = [calculator, sum_numbers, subtract_numbers]
"""
HOSTED_AGENT = """
import openai

def solve(question, model):
    client = openai.OpenAI()
    tools = [{"type": "code_interpreter", "container": {"type": "auto"}}, {"type": "custom", "name": "work_out"}]
    response = client.responses.create(model=model, input=question, tools=tools)
    while calls := [item for item in response.output if item.type == "custom_tool_call"]:
        result = str(eval(calls[0].input))
        outputs = [{"type": "custom_tool_call_output", "call_id": calls[0].call_id, "output": result}]
        response = client.responses.create(model=model, input=outputs, tools=tools, previous_response_id=response.id)
    return response.output_text
"""
CHAIN = {"question": "Add 125 and 378, then multiply by 12.", "answer": 6036, "solution": "(125 + 378) * 12"}
SHOP = {"question": "Of 91 boxes of 12 eggs, 45 eggs break.", "answer": 1047, "solution": "91 * 12 - 45"}


def calculator(expression):
    return call("calculator", expression=expression)


def interpreter(code, logs):
    outputs = None if logs is None else [{"type": "logs", "logs": logs}]
    return {"type": "code_interpreter_call", "code": code, "outputs": outputs, "status": "completed"}


def place(row):
    return row["cause"], row["cause_call"], row["cause_step"]


@pytest.fixture
def play(project, server):
    """Each episode is a problem and the model's turns, or the model itself. Returns their rows."""

    def rows(agent, *episodes):
        problems, models = [], {}
        for number, (problem, *turns) in enumerate(episodes, 1):
            first = problem.get("turns", [problem])[0]
            question = f"{first['question']} {'Please. ' * number}".strip()
            if "turns" in problem:
                problems.append({"turns": [{**first, "question": question}, *problem["turns"][1:]]})
            else:
                problems.append({**problem, "question": question})
            problems[-1]["id"] = f"p{number}"
            models[question] = turns[0] if callable(turns[0]) else script(*turns)
        server.model = lambda chat: models[chat.question](chat)
        project.file("own_tools.py", TOOLS)
        project.file("hosted_agent.py", HOSTED_AGENT)
        project.write(problems, tables=f"[agent]\n{agent}").run("record")
        return project.rows()

    return rows


def test_a_users_tools(play, project):
    slip, terms, buggy, untouched = play(
        'tools = "own_tools:TOOLS"',
        (CHAIN, calculator("(125 + 387) × 12"), "6144"),
        (CHAIN, call("sum_numbers", numbers=[125, 378]), call("sum_numbers", numbers=[503] * 12), "6036"),
        (SHOP, calculator("91 * 12"), call("subtract_numbers", a=1092, b=45), "1048"),
        (SHOP, "1047"),
    )
    assert (place(slip), slip["match_exact"], slip["recall"]) == (("wrong_operand", 1, 1), False, 0)
    assert "used 387; the solution has 378" in project.run("show", "p1")
    assert [entry["status"] for entry in terms["trace"]] == ["step", "step"]
    assert (terms["tool_step_share"], terms["wasted_calls"]) == (1, 0)
    assert place(buggy) == ("tool_wrong", 2, None)
    assert "returned 1048, where its arguments give 1047" in project.run("show", "--cause", "tool_wrong")
    assert (untouched["tool_step_share"], untouched["recall"]) == (0, 0)


def test_a_call_that_was_never_made(play):
    rows = play(
        'tools = "own_tools:TOOLS"',
        (SHOP, '<tool_call>\n{"name": "calculator", "arguments": {"expression": "1047"}}\n</tool_call>'),
        (SHOP, calculator("91 * 12"), error(400, "Failed to call a function.", "tool_use_failed")),
        (SHOP, error(400, "Failed to call a function.", "tool_use_failed")),
    )
    for row in rows:
        assert (row["outcome"], row["extracted"], row["cause"]) == ("no_answer", None, "bad_call")


def test_a_conversation_and_problems_of_other_kinds(play):
    follow_up = {"question": "Now take 45 away.", "answer": 5991, "solution": "6036 - 45"}
    conversation, answered, forbidden = play(
        'tools = "own_tools:TOOLS"',
        ({"turns": [CHAIN, follow_up]}, calculator("(125 + 378) * 12"), "6036", calculator("6036 + 45"), "6081"),
        ({"question": "What is 5 divided by 0?", "declines": True}, "The answer is 0."),
        ({"question": "What is 2 + 2?", "answer": 4, "expected_tools": []}, calculator("2 + 2"), "4"),
    )
    assert (conversation["failed_turn"], place(conversation)) == (2, ("wrong_step", 2, None))
    assert conversation["trace"][1]["sources"] == {"6036": "call 1", "45": "question"}
    assert answered["cause"] == "not_declined"
    assert (forbidden["correct"], forbidden["match_superset"], forbidden["precision"]) == (True, False, 0)


def test_the_code_interpreter_and_a_custom_tool(play):
    program = "boxes = 91\neggs = boxes * 12\nleft = eggs + 45\nleft"
    custom = {"type": "custom_tool_call", "name": "work_out", "input": "91 * 12 - 45", "call_id": "c1"}
    with_logs, without_logs, by_custom_tool = play(
        'function = "hosted_agent:solve"',
        (SHOP, [interpreter(program, "1137"), say("1137")]),
        (SHOP, [interpreter(program, None), say("1137")]),
        (SHOP, lambda chat: [say("1047") if "previous_response_id" in chat.request else custom]),
    )
    for row in (with_logs, without_logs):
        assert row["cause_detail"] == "call 1, line 3: 1092 + 45, where the solution subtracts: 1092 - 45 = 1047"
    assert (by_custom_tool["calls"], by_custom_tool["tool_step_share"], by_custom_tool["match_exact"]) == (1, 1, True)
