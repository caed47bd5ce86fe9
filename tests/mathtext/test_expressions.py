"""An expression has one value, whether it is an answer, a solution or a calculator's input."""

import random
from fractions import Fraction

import pytest

import harness
from harness.datasets.problem import Problem
from harness.datasets.solution import UnreadableSolution, parse_solution
from harness.mathtext.expressions import evaluate
from tests.episodes import calculator, episode, statuses


@pytest.mark.parametrize(
    ("text", "value"),
    [("1,00,000", "100000"), ("1 000", "1000"), ("0,125", "0.125"), ("1 1/2", "1.5"), (r"2\frac{1}{2}", "2.5")],
)
def test_a_number_has_one_value_everywhere(text, value):
    assert harness.grade(f"The answer is {text}.", value).correct
    doubled = 2 * float(value)
    row = episode(
        Problem("p", f"Double {text}.", str(doubled), f"{text} * 2"), [calculator(f"2 * {text}", doubled)], doubled
    )
    assert (row["correct"], statuses(row), row["tool_step_share"]) == (True, ["step"], 1)


def test_precedence_is_that_of_python():
    rng = random.Random(2)

    def expression(depth):
        if depth == 0:
            return f"F{rng.randint(1, 9)}"
        left, right = expression(depth - 1), expression(rng.randrange(depth))
        forms = [
            "{} + {}",
            "{} - {}",
            "{}*{}",
            "{} / {}",
            "-{} * {}",
            "({}) * -({})",
            "({})**F2 - {}",
            "{} - F2**-F2*{}",
        ]
        return rng.choice(forms).format(left, right)

    for _ in range(300):
        python = expression(4)
        text = python.replace("F", "")
        try:
            value = eval(python, {f"F{n}": Fraction(n) for n in range(10)})
        except ZeroDivisionError:
            assert evaluate(text) is None
            continue
        assert evaluate(text).value == value == parse_solution(text).results[0][0].exact, text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(" * 5000 + "1" + ")" * 5000, "nested"),
        ("sqrt" * 4000 + "4", "nested"),
        ("1" + " + 1" * 4000, "nested"),
        ("9" * 5000, "too large"),
        ("1 / (2 - 2)", "divides by zero"),
        ("max(1, 2)", "not an arithmetic expression"),
        ("2 *", "not an arithmetic expression"),
        ("__import__('os')", "not an arithmetic expression"),
    ],
    ids=lambda text: text[:20],
)
def test_an_unreadable_solution_says_why(text, words):
    with pytest.raises(UnreadableSolution, match=words):
        parse_solution(text)


@pytest.mark.parametrize("text", ["sum([91,12])*max(1,200) // 7 % 5", "round(math.sqrt(91 + 12), 2)", "2(91 + 12)²"])
def test_a_calculator_may_use_functions(text):
    row = episode(Problem("p", "Use 91 and 12.", "1"), [calculator(text, None)], 5)
    assert row["trace"][0]["steps"][0]["text"] == "91 + 12 = 103"
