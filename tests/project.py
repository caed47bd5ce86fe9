"""A user's project in a scratch folder, driven through the command line."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from harness.cli import main
from tests.shared import read_lines

KEY = "sk-test-0123456789abcdefghijklmnop"
TWO_PLUS_TWO = {"id": "p1", "question": "What is 2 + 2?", "answer": 4, "solution": "2 + 2"}
PRICE = "price = { input = 10, cached_input = 1, output = 100 }"


def sums(count):
    return [{"id": f"p{n}", "question": f"What is {n} + 100?", "answer": n + 100} for n in range(1, count + 1)]


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)

    def write(self, problems=(TWO_PLUS_TWO,), top="", model="", tables="", name="m"):
        """`top` goes above the tables, `model` into the one [[models]] table, and `tables` after it."""
        lines = [problem if isinstance(problem, dict) else problem.to_dict() for problem in problems]
        self.file("data.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
        self.file("harness.toml", f'datasets = ["data.jsonl"]\n{top}\n[[models]]\nname = "{name}"\n{model}\n{tables}\n')
        return self

    def file(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")
        # Python would keep the old bytecode of a file that is rewritten within a second, at the same length.
        shutil.rmtree(path.parent / "__pycache__", ignore_errors=True)
        return path

    def run(self, *arguments, code=0):
        """The command's output, on one line so that wrapping does not matter."""
        return " ".join(self.raw(*arguments, code=code).output.split())

    def raw(self, *arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert code in (None, result.exit_code), result.output[-3000:]
        return result

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "harness", *map(str, arguments)]
        return subprocess.Popen(
            command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
        )

    def rows(self, run="reports/latest"):
        return read_lines(self.folder / run / "results.jsonl")

    def column(self, name, run="reports/latest"):
        return [row[name] for row in self.rows(run)]

    def summary(self, run="reports/latest"):
        return json.loads(self.read(f"{run}/summary.json"))

    def read(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def cassettes(self):
        return sorted(self.folder.glob("cassettes/**/*.json"))

    def imported(self, name, variants):
        """A run with only identities and `correct`. Each variant maps to a list of marks, or of lists for repeats.

        A mark that is a dict has further fields of the line.
        """
        lines = [
            {
                "dataset": "d",
                "problem": f"p{n}",
                "prompt": prompt,
                "model": model,
                "effort": effort,
                "repeat": r,
                **(mark if isinstance(mark, dict) else {"correct": mark}),
            }
            for (prompt, model, effort), problems in variants.items()
            for n, marks in enumerate(problems)
            for r, mark in enumerate(marks if isinstance(marks, list) else [marks], 1)
        ]
        return self.file(f"{name}/results.jsonl", "".join(json.dumps(line) + "\n" for line in lines)).parent
