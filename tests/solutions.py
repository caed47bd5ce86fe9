"""Real worked solutions from the public data, played as tool calls."""

import ast
import json
import re
import tempfile
from pathlib import Path

from harness.datasets.load import load_problems
from harness.transcript import Call
from tests import routes
from tests.shared import DATA, read_lines

_PROGRAM = re.compile(r"```python\n(.*?)```\s*```output\n(.*?)```", re.DOTALL)
_NOTE = re.compile(r"<<([^<>=]+)=")


def solutions(name, part):
    """(problem, line) for the `development` or the `check` file of this name. They share no question."""
    lines = read_lines(DATA / "steps" / f"{name}{'_check' if part == 'check' else ''}.jsonl")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "gsm8k.jsonl")
        path.write_text("".join(json.dumps(_as_gsm8k(n, line)) + "\n" for n, line in enumerate(lines)))
        return list(zip(load_problems(path, {}), lines, strict=True))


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


def solution_as_a_line(problem, line):
    """The dataset's own working, as a solver's line: its calculator notes, and the right answer."""
    notes = [note for note in _NOTE.findall(line["answer"]) if _is_arithmetic(note)]
    return {"steps": notes, "reply": f"The answer is {problem.answer}."}


def _is_arithmetic(text):
    try:
        return isinstance(_tree(text), tuple)
    except (SyntaxError, KeyError, AttributeError):
        return False


def with_an_interpreter(line):
    programs = _PROGRAM.findall(line["transcript"])
    calls = [Call(turn, "python", {"code": code}, output) for turn, (code, output) in enumerate(programs, 1)]
    return routes.transcript_of(calls, line["transcript"].rpartition("```")[2])


def _tree(text):
    return routes.tree_of(ast.parse(text.strip(), mode="eval").body)
