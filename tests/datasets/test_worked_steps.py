"""The reference solution that is read from a worked answer of GSM8K's kind."""

import json

import pytest

from harness.datasets.load import load_problems
from harness.datasets.solution import parse_solution
from harness.scorers.trajectory.steps import describe_operation


@pytest.mark.parametrize(
    ("working", "steps"),
    [
        ("She has 9*4=<<9*4=36>>36.\nThen $36 + $1,200 = $1,236.", ["9 * 4", "36 + 1200"]),
        ("In 3 boxes, 9 pens/box x 4 well-made boxes = 36 pens.", ["9 * 4"]),
        ("It is 9 / .5 = <<18=18>>18, and 25% * 18 = 4.5", ["25 / 100", "9 / 0.5", "0.25 * 18"]),
        ("<<8/2=4>>4 birds\n<<9-5=4>>4 dogs\n<<4+4=8>>8 pets", ["9 - 5", "8 / 2", "4 + 4"]),
        ("<<9*4=36>>36\nSo 2*x + 5 = 45, and 3 + 3 = 7 in 2020-2021 = a year.", ["9 * 4"]),
    ],
)
def test_steps_are_read_from_notes_and_from_equations_that_hold(tmp_path, working, steps):
    path = tmp_path / "worked.jsonl"
    path.write_text(json.dumps({"question": "How many?", "answer": f"{working}\n#### 1"}))
    (problem,) = load_problems(path, {})
    assert [describe_operation(step) for step in parse_solution(problem.solution).steps] == steps
