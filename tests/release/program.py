"""Uses each public name, command, flag and suite key of the first release.

It runs in a copy of this folder. OPENAI_BASE_URL names a server that answers "The answer is 4." to everything.
"""

import contextlib
import io
import json
import os
import runpy
import sys
from pathlib import Path

import openai
import pytest

import harness

URL = os.environ["OPENAI_BASE_URL"]
MODEL = "Acme/Simulated-1"


def command(line, *more, code=0):
    output = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    sys.argv = ["harness", *line.split(), *more]
    with contextlib.redirect_stdout(output), pytest.raises(SystemExit) as ended:
        runpy.run_module("harness", run_name="__main__")
    text = output.buffer.getvalue().decode()
    assert (ended.value.code or 0) == code, (line, ended.value.code, text)
    return text


def grading():
    grade = harness.grade("Solutions: x = 3 and x = 1/2", ["3", "0.5"])
    assert (bool(grade), grade.correct, type(grade.extracted), type(grade.reason)) == (True, True, str, str)
    assert harness.grade(reply="It is 3.1.", answer=3, question="About how many?", tolerance=0.2).correct
    assert harness.grade("x = 1 and y = 2", {"x": 1, "y": 2}, None).correct
    assert harness.grade("", 3).extracted is None


def datasets():
    first = harness.load_problems(path="problems.csv", columns={"question": "Frage"})[0]
    assert (first.question, first.answer, first.solution) == ("What is 6 times 7, plus 8?", "50", "6*7+8")
    assert (first.tags, first.difficulty, first.expected_tools, first.tolerance) == (["chain"], 1, None, None)
    assert json.loads(command("problems problems.csv --column question=Frage").splitlines()[0])["id"] == first.id
    for family in ("quadratics", "chains", "systems", "word-problems"):
        assert command(f"generate {family} --count 2 --seed 3 --difficulty 2-4") == Path(f"{family}.jsonl").read_text()
    with pytest.raises(harness.HarnessError):
        harness.load_problems("absent.csv")
    return first.id


def agents():
    assert len(harness.MATH_TOOLS) == 6
    assert harness.MATH_TOOLS["power"](base=2, exponent=5) == 32
    agent = harness.Agent("a", "Be brief.", "m", harness.MATH_TOOLS, None, 3, "low", openai.OpenAI(base_url=URL))
    messages, text = agent.run([{"role": "user", "content": "2 + 2?"}])
    assert (len(messages), text) == (2, "The answer is 4.")
    call = {"type": "function_call", "name": "sum_numbers", "arguments": '{"a": 1, "b": 2}', "call_id": "c"}
    assert agent.call_tool(call) == {"type": "function_call_output", "call_id": "c", "output": '{"result": 3}'}

    requests = []
    agent = harness.Agent(
        name="b",
        system_prompt="Mine.",
        model="m",
        tools=harness.MATH_TOOLS,
        tool_schemas=[],
        max_turns=1,
        reasoning_effort=None,
        client=lambda request: requests.append(request) or {"output": [call]},
        params={"seed": 1},
        answer_at_limit=False,
    )
    with pytest.raises(harness.TurnLimitReached) as reached:
        agent.run("1 + 2?")
    assert len(reached.value.messages) == 3
    assert (requests[0]["instructions"], requests[0]["seed"]) == (f"{harness.Agent.BASE_SYSTEM_PROMPT}\n\nMine.", 1)
    asked = f"ask 2+2? --model m --effort unset --prompt Hi --base-url {URL} --api-key-env OPENAI_API_KEY --max-turns 2"
    assert command(asked).strip() == "The answer is 4."


def runs():
    run = harness.replay(suite="harness.toml", out="api", baseline="run")
    assert (run.exit_code, len(run.results), len(run.to_frame())) == (0, 16, 16)
    assert {pair["verdict"] for pair in run.summary["comparison"]["comparisons"]} == {"unchanged"}
    assert run.summary["variants"][0]["means"]["brief"] == 1
    again = harness.record("harness.toml", out=None, baseline=Path("run"), concurrency=1, budget=1.0, fresh=False)
    assert again.results == run.results


def commands(problem):
    assert "Usage" in command("--help") and "Usage" in command("replay -h") and "version" in command("--version")
    command("init demo")
    command("replay demo/harness.toml --out demo/run")
    chosen = f"--model {MODEL} --effort high --prompt default --dataset Mixed --tag chain --limit 2 --concurrency 1"
    command(f"replay harness.toml --baseline run {chosen}")
    command(f"record --baseline run --budget 1 {chosen}")
    command("replay --baseline run --from effort=low --to effort=high")
    command("record --budget 1 --scheduler", URL, code=2)
    assert "Would record 16 of 16" in command("record --dry-run --fresh")
    for shard in (1, 2):
        command(f"replay --shard {shard}/2 --out shards/{shard}")
    command("report shards/1 shards/2 --out merged --baseline run --from effort=low --to effort=high")
    command("report run --out rebuilt")
    compared = json.loads(command("compare run merged --margin 0.05 --strict --json"))
    assert [pair["verdict"] for pair in compared["comparisons"]] == ["unchanged"] * 2
    command("compare run --from effort=high --to effort=low", code=1)
    shown = f"show {problem} --run run --model {MODEL} --effort high --prompt default --dataset Mixed --repeat 2"
    assert "multiply_numbers" in command(shown)
    assert "wrong_operand" in command("show --run run --cause wrong_operand")
    assert "What is" in command("cassette", str(min(Path("cassettes").rglob(f"{problem}.1.json"))))
    command("prune harness.toml own.toml")
    command("prune --delete")
    command("prune --yes")
    plugin = ["--harness=harness.toml", "--harness-baseline=run", "--harness-record"]
    assert pytest.main(["-q", "--rootdir=.", "-pno:cacheprovider", *plugin]) == 0


def other_agents():
    Path("schemas.json").write_text('[{"type": "function", "name": "power", "parameters": {}}]')
    Path("two.jsonl").write_text('{"question": "2 + 2?", "answer": 4}\n')
    program = "import mine, os; print(mine.solve(input(), os.environ['HARNESS_MODEL'], None, 'Hi.'))"
    for name, table in (
        ("tools", 'tools = "mine:TOOLS"\nschemas = "schemas.json"'),
        ("command", f"command = {json.dumps([sys.executable, '-c', program])}"),
    ):
        model = f'[[models]]\nname = "{name}"\nbase_url = "{URL}"\napi_key_env = "OPENAI_API_KEY"'
        Path("new.toml").write_text(f'datasets = ["two.jsonl"]\ncassettes = "new"\n{model}\n[agent]\n{table}')
        assert [line["correct"] for line in harness.record("new.toml", fresh=True).results] == [True]


if __name__ == "__main__":
    grading()
    agents()
    runs()
    commands(datasets())
    other_agents()
    print("All was as in the release.")
