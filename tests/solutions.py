"""Real worked solutions from the public data, played as tool calls."""

import ast
import hashlib
import json
import re
import tempfile
from pathlib import Path

from harness.datasets.load import load_problems
from harness.transcript import Call
from tests import routes
from tests.shared import DATA, read_lines

_PROGRAM = re.compile(r"```python\n(.*?)```\s*```output\n(.*?)```", re.DOTALL)
_QUARTERS = {"development": (0, 1, 2), "held-out": (3,)}


def solutions(name, part):
    """(problem, line) for the `development` or the `held-out` part of a file. A question is in one part only."""
    lines = read_lines(DATA / "steps" / f"{name}.jsonl")
    lines = [line for line in lines if quarter_of(line["question"]) in _QUARTERS[part]]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "gsm8k.jsonl")
        path.write_text("".join(json.dumps(_as_gsm8k(n, line)) + "\n" for n, line in enumerate(lines)))
        return list(zip(load_problems(path, {}), lines, strict=True))


def quarter_of(question):
    digest = hashlib.sha256(question.strip().encode()).digest()
    return 2 * (digest[0] % 2) + digest[1] % 2


def _as_gsm8k(number, line):
    answer = line.get("answer") or f"{line['reference_solution']}\n#### {line['gold']}"
    return {"id": f"s{number}", "question": line["question"], "answer": answer}


def with_six_tools(line):
    """A call for each operation, and for each call the number of the solution's step that it belongs to."""
    calls, step_of_call = [], {}

    def value(tree, step):
        if not isinstance(tree, tuple):
            return tree
        operator, *operands = tree
        values = [value(operand, step) for operand in operands]
        if operator == "neg":
            return -values[0]
        calls.append(routes.call_of(len(calls) + 1, operator, values))
        step_of_call[len(calls)] = step
        return 0 if calls[-1].failed else calls[-1].result

    for step, text in enumerate(line["steps"], 1):
        value(_tree(text), step)
    return routes.transcript_of(calls, line["reply"]), step_of_call


def with_a_calculator(line):
    calls = []
    for step, text in enumerate(line["steps"], 1):
        tree = _tree(text)
        _, values = routes.play([tree])
        calls.append(Call(step, "calculator", {"expression": text}, values[0] if values else "Error: no value"))
    return routes.transcript_of(calls, line["reply"]), {call.turn: call.turn for call in calls}


def with_an_interpreter(line):
    programs = _PROGRAM.findall(line["transcript"])
    calls = [Call(turn, "python", {"code": code}, output) for turn, (code, output) in enumerate(programs, 1)]
    return routes.transcript_of(calls, line["transcript"].rpartition("```")[2])


def _tree(text):
    return routes.tree_of(ast.parse(text.strip(), mode="eval").body)
