"""Causes with any tool. Episodes are scored from their transcripts, since the tools here are not the built-in ones."""

import math
import random

import pytest

from harness.problems.problem import Problem
from harness.reports.causes import EXPLANATIONS
from harness.scoring.findings import Cause
from harness.transcript import Call, Reply
from tests import routes, solutions
from tests.benchmarks import causes as benchmark
from tests.routes import scored
from tests.shared import ROOT, needs_data

CHAIN = Problem("p", "Add 125 and 378, then multiply the result by 12.", "6036", "(125 + 378) * 12")
SHOP = Problem("p", "Ann has 91 boxes of 12 eggs, and 45 eggs break. How many are left?", "1047", "91 * 12 - 45")
ODD_PIECES = "91 12 45 0 -1 .5 1e308 1e-320 9**999 x y = + - * / // % ** ^ ( ) [ ] , sqrt( round( sum([ print("
SUM = Problem("p", "Add 10, 4 and 37.", "51", "10 + 4 + 37")


def episode(problem, calls, reply="", **options):
    """Each call is (name, arguments, result), and has a turn to itself."""
    made = [Call(turn, *call) for turn, call in enumerate(calls, 1)]
    return scored(problem, routes.transcript_of(made, str(reply), **options))


def tools(*steps):
    """Calls of the six tools, from texts such as "3 * 4"."""
    calls = [routes.call_of(0, sign, [int(a), int(b)]) for a, sign, b in map(str.split, steps)]
    return [(call.name, call.arguments, call.result) for call in calls]


def calculator(expression, result):
    return "calculator", {"expression": expression}, result


def python(code, output):
    return "run_python", {"code": code}, output


def statuses(row):
    return [entry["status"] for entry in row["trace"]]


def place(row):
    return row["cause"], row["cause_call"], row["cause_step"]


def test_a_value_reached_by_chance_earns_no_route():
    problem = Problem("p", "Numbers: 2, 4, 3 and 1.", "10", "(3 * (2 * 4) - 1 - 3) / 2")
    row = episode(problem, tools("3 * 4", "1 + 3", "12 - 4", "8 / 2"), 4)
    assert place(row) == ("wrong_step", 1, None)
    assert statuses(row) == ["other_route", "other_route", "wrong_step", "follows_fault"]


def test_a_skipped_step_is_named_at_the_call_that_skips_it():
    problem = Problem("p", "Of 10000, 2000 go, then half and 1000.", "2000", "10000 - 2000 - (10000 / 2 + 1000)")
    row = episode(problem, tools("10000 / 2", "5000 + 1000", "10000 - 6000"), 4000)
    assert place(row) == ("stopped_early", 3, None)
    assert "the solution has 10000 - 2000 = 8000" in row["cause_detail"]


def test_a_piece_that_is_taken_for_the_whole_is_the_fault():
    problem = Problem("p", "Two trips on 5 days cost 3 each. What does a pass for 20 save?", "10", "2 * 5 * 3 - 20")
    row = episode(problem, tools("3 * 5", "20 - 15"), 5)
    assert place(row) == ("wrong_step", 1, None)
    assert "still missing from 20 - 15 in call 2" in row["cause_detail"]


@pytest.mark.parametrize(
    ("problem", "steps", "reply"),
    [
        (CHAIN, ["125 * 12", "378 * 12", "4536 - 1500"], 3036),
        (Problem("p", "Of 200, 93 and 39 go. Add 6.", "74", "6 + (200 - (93 + 39))"), ["200 - 93", "107 + 39"], 146),
    ],
)
def test_a_sound_start_on_another_route_is_not_blamed_for_a_later_slip(problem, steps, reply):
    assert place(episode(problem, tools(*steps), reply)) == ("wrong_step", len(steps), None)


def test_the_other_half_is_no_coincidence():
    problem = Problem("p", "Half of 12 birds are sold, and 5 cats stay.", "11", "12 / 2 + 5")
    assert place(episode(problem, tools("12 / 2", "12 - 6", "6 - 5"), 1)) == ("wrong_step", 3, None)


@pytest.mark.parametrize("slip", [-2, 2, -10, -1, -13])
def test_another_number_in_place_of_a_result_is_a_wrong_operand(slip):
    roots = [f"(-2 {sign} sqrt(2**2 + 4*2*12)) / (2*2)" for sign in "+-"]
    problem = Problem("p", "Solve 2x^2 + 2x - 12 = 0.", ["2", "-3"], roots)
    row = episode(problem, tools("-2 - 10", f"{slip} / 4"), f"x = {slip / 4}")
    assert place(row) == ("wrong_operand", 2, None)
    assert f"used {slip}; the difference was -12" in row["cause_detail"]


def test_a_loop_is_marked_at_the_wrong_call_before_it():
    calls = tools("125 + 378", "125 * 378", "12 - 378", "7 + 7", "8 + 8", "7 + 7", "8 + 8", "7 + 7")
    row = episode(CHAIN, calls, hit_turn_limit=True)
    assert place(row) == ("looped", 2, None)
    assert row["cause_detail"].startswith("call 2: 125 * 378, where the solution")
    assert "repeated sum_numbers(7, 7) in calls 6, 8, and reached the turn limit" in row["cause_detail"]


@pytest.mark.parametrize(
    "call",
    [
        ("subtract_numbers", {"a": 80, "b": 12}, 69),
        ("subtract_numbers", {"a": 80, "b": 12}, -68),
        ("subtract", {"minuend": 80, "subtrahend": 12}, "The result is 69"),
        ("calculate", {"operation": "subtract", "x": 80, "y": 12}, {"result": 92}),
        ("sum_numbers", {"numbers": [80, -10, -2]}, 70),
        calculator("80 - 2^2 * 3", "69"),
        python("left = 80 - 12\nprint(left)", "69\n"),
    ],
)
@pytest.mark.parametrize("solution", ["(80 - 12) * 2", None])
def test_a_tool_that_returns_what_its_arguments_do_not_give_is_at_fault(call, solution):
    row = episode(Problem("p", "Take 12 from 80, and double it.", "136", solution), [call], 138)
    assert (row["cause"], row["cause_call"]) == ("tool_wrong", 1)
    assert "its arguments give 68" in row["cause_detail"]


@pytest.mark.parametrize(
    "call",
    [
        ("divide", {"x": 80, "y": 12}, 6.67),
        ("divide", {"divisor": 12, "dividend": 80}, "20/3"),
        ("add_tax", {"price": 80, "percent": 12}, 89.6),
        ("calculate_total", {"price": 80, "quantity": 12}, 960),
        python("80 - 12", "Exit code: 0"),
        python("print(80 - 12)", {"exit_code": 0}),
        ("search", {"query": "80-12"}, 3),
        ("calculator", {"expression": "80 / 12", "digits": 0}, 7),
        calculator("80.1 + 0.2 - 80.3", 0),
        calculator("sqrt(80)", "4*sqrt(5)"),
        python("print(f'{80 / 12:.0f}')", "7"),
        python("x = 80 - 12\nfor _ in range(2):\n    x += 1\nprint(x)", "70"),
    ],
)
def test_a_tool_that_may_be_right_is_not_blamed(call):
    row = episode(Problem("p", "Use 80 and 12.", "1"), [call], 5)
    assert (row["cause"], statuses(row)) == ("other", [None])


def test_a_wrong_operand_is_named_inside_a_calculators_expression():
    row = episode(CHAIN, [calculator("(125 + 387) * 12", 6144)], 6144)
    assert place(row) == ("wrong_operand", 1, 1)
    assert row["cause_detail"].startswith("call 1, step 1 used 387; the solution has 378")
    assert row["trace"] == [
        {
            "status": "wrong_operand",
            "sources": {"125": "question", "387": "nowhere", "12": "question"},
            "steps": [
                {"text": "125 + 387 = 512", "line": None, "status": "wrong_operand"},
                {"text": "512 * 12 = 6144", "line": None, "status": "follows_fault"},
            ],
        }
    ]
    assert (row["match_exact"], row["recall"], row["tool_step_share"]) == (False, 0, 0)


def test_a_wrong_step_is_named_by_its_line():
    row = episode(SHOP, [python("boxes = 91\neggs = boxes * 12\nleft = eggs + 45\nprint(left)", "1137")], 1137)
    assert place(row) == ("wrong_step", 1, 2)
    assert row["cause_detail"] == "call 1, line 3: 1092 + 45, where the solution subtracts: 1092 - 45 = 1047"


@pytest.mark.parametrize(
    ("problem", "calls"),
    [
        (SUM, [("sum_numbers", {"numbers": [10, 4, 37]}, 51)]),
        (SUM, [("sum_numbers", {"numbers": [10, 4]}, 14), ("addUp", {"p": "37", "q": "14"}, "51")]),
        (SUM, [("total", {"numbers": [10, 4, 37]}, 51)]),
        (SUM, [("f", {"first": 10, "others": [4, 37]}, 51)]),
        (SUM, [python("parts = {'a': [10, 4], 'b': 37}\nsum(parts['a']) + parts['b']", "51")]),
        (SHOP, [calculator("91 × 12 − 45 =", "1,047")]),
        (SHOP, [calculator("$91 x 12", 1092.0), ("my_tool", "1,092 - 45", "1092 - 45 = 1047")]),
        (
            SHOP,
            [
                python(
                    "def left(n, size=12):\n    n *= size\n    return n - 45\n\nprint('Left:', left(91))", "Left: 1047"
                )
            ],
        ),
        (SHOP, [python("a, b = 91, 12\neggs = a * b", ""), python("print(f'{int(eggs) - 45} eggs')", "1047 eggs")]),
        (SHOP, [("code_interpreter", {"code": "import math\nmath.floor(91 * 12) - 45"}, None)]),
        (SHOP, [("shell", "x = 91 * 12\nprint(x - 45)", "1047")]),
        (
            Problem("p", "Take 15% of √16 cubed.", "9.6", "sqrt(16)**3 * (15/100)"),
            [calculator("sqrt(16)^3 * 15%", 9.6)],
        ),
    ],
)
def test_steps_are_read_from_any_tool(problem, calls):
    row = episode(problem, calls, problem.answer)
    assert (row["correct"], set(statuses(row))) == (True, {"step"})
    assert (row["tool_step_share"], row["match_exact"], row["answer_from_tool"], row["wasted_calls"]) == (
        1,
        True,
        True,
        0,
    )


def test_a_sum_of_one_term_is_traced():
    row = episode(SUM, [("sum_numbers", {"numbers": [10, 4, 37]}, 51), ("sum_numbers", {"numbers": [51]}, 51)], 51)
    assert (row["tool_step_share"], row["trace"][1]["sources"]) == (1, {"numbers[0]": "call 1"})


def test_the_calls_of_a_code_interpreter_see_each_other_within_a_turn():
    calls = [
        Call(1, "code_interpreter", {"code": code}, logs) for code, logs in [("91*12", "1092"), ("1092-45", "1047")]
    ]
    row = scored(SHOP, routes.transcript_of(calls, "1047"))
    assert row["trace"][1]["sources"] == {"1092": "call 1", "45": "question"}


@pytest.mark.parametrize(
    "code",
    [
        "total = 91 + 45\nwhile True:\n    total *= 2",
        "from sympy import *\nx = symbols('x')\nprint(solve(Eq(x / 91, 12 + 45)))",
        "def f(n):\n    return f(n + 45) + f(n + 12)\nprint(f(91))",
        "def f():\n    if g():\n        return 3\n    return 91 + 45\nprint(f())",
        "xs = [91, 45]\nxs.append(12)\nprint(sum(xs))",
        "print(91 ^ 12, 9**9**9**9)",
        "print(" + "(" * 500,
        "1" + " + 1" * 4000,
        "def f0():\n"
        + " for a in b: c\n" * 500
        + "".join(f"def f{n + 1}():\n" + f" f{n}()\n" * 30 for n in range(7))
        + "f7()",
    ],
    ids=lambda code: code[:30],
)
def test_what_cannot_be_read_is_unknown(code):
    row = episode(SHOP, [python(code, "7")], 7)
    assert (row["cause"], statuses(row), row["tool_step_share"]) == ("other", [None], None)
    assert "cannot be checked" in row["cause_detail"]


def test_a_program_is_never_run(tmp_path):
    episode(SHOP, [python(f"open({str(tmp_path / 'ran')!r}, 'w')", "7")], 7)
    assert list(tmp_path.iterdir()) == []


def test_a_traceback_is_a_failed_call_until_another_program_works():
    broken = python("print(boxes * 12)", "Traceback (most recent call last):\nNameError: name 'boxes' is not defined")
    assert "failed: NameError" in episode(SHOP, [broken], 7)["cause_detail"]
    assert place(episode(SHOP, [broken, python("print(91 * 12 + 45)", "1137")], 1137)) == ("wrong_step", 2, 2)


def test_numbers_that_another_tool_returns_may_be_used():
    problem = Problem("p", "What do 7 teas cost?", "24.5", "7 * 3.5")
    calls = [("prices", {}, {"tea": 3.5, "cake": 4}), calculator("3.5 * 7", 24.5)]
    assert episode(problem, calls, 24.5)["trace"][1]["sources"] == {"3.5": "call 1", "7": "question"}


@pytest.mark.parametrize("calls", [[], tools("91 * 12")])
@pytest.mark.parametrize("wrapping", ["<tool_call>\n{}\n</tool_call>", "{}"])
def test_a_call_left_in_the_reply_is_a_bad_call(calls, wrapping):
    row = episode(SHOP, calls, wrapping.format('{"name": "subtract_numbers", "arguments": {"a": 1092, "b": 1047}}'))
    assert (row["outcome"], row["cause"], row["cause_call"]) == ("no_answer", "bad_call", None)


def test_thin_evidence_is_called_so():
    calls = tools("91 + 12", "130 - 45")
    no_solution = episode(Problem("p", SHOP.question, "1047"), calls, 85)
    assert no_solution["cause"] == "other"
    assert "no reference solution" in no_solution["cause_detail"] and "they use 130" in no_solution["cause_detail"]

    stops_short = Problem("p", SHOP.question, "1047", "91 * 12")
    row = episode(stops_short, calls, 85)
    assert (place(row), row["tool_step_share"]) == (("wrong_step", 1, None), None)
    assert "uncertain" in row["cause_detail"]
    assert statuses(episode(stops_short, tools("91 * 12", "1092 + 45"), 1137)) == ["step", None]


def test_no_tool_may_be_called_where_none_is_expected():
    problem = Problem("p", "What is 2 + 2?", "4", expected_tools=[])
    row = episode(problem, tools("2 + 2"), 4)
    assert [name for name in row if name.startswith("match_") and row[name] is not False] == []
    assert row["first_difference"] == "call 1: expected no calls, got sum_numbers(2, 2)"
    assert episode(problem, [], 5)["cause"] == "other"


def test_an_answer_to_a_question_that_has_none_is_not_declined():
    row = episode(Problem("p", "What is 5 divided by 0?", None, declines=True), tools("5 / 0"), "The answer is 0.")
    assert (row["correct"], row["cause"]) == (False, "not_declined")


def test_a_choice_stands_for_its_value():
    problem = Problem("p", "What is 9 * 5?\nA) 14\nB) 45", "B", "9 * 5", choices=["14", "45"])
    assert episode(problem, tools("9 * 5"), "Answer: A")["cause"] == "miscopied"
    assert episode(problem, tools("9 + 5"), "Answer: A")["cause"] == "wrong_step"


def conversation(solution, first, second):
    """Each of `first` and `second` is (calls, reply)."""
    turns = [Problem("1", "What is 6 times 7?", "42", "6 * 7"), Problem("2", "Now add 9, then the 6.", "57", solution)]
    problem = Problem("p", "\n\n".join(turn.question for turn in turns), "57", turns=turns)
    split = len(first[0]) + 1
    calls = [Call(turn, *call) for turn, call in enumerate(first[0], 1)]
    calls += [Call(turn, *call) for turn, call in enumerate(second[0], split + 1)]
    transcript = routes.transcript_of(calls, second[1])
    transcript.earlier = [Reply(first[1], split)]
    return scored(problem, transcript)


@pytest.mark.parametrize("solution", ["42 + 9 + 6", "6 * 7 + 9 + 6"])
def test_data_flows_across_the_turns_of_a_conversation(solution):
    follow_up = (tools("42 + 9", "51 + 6"), "57")
    row = conversation(solution, (tools("6 * 7"), "42"), follow_up)
    assert row["trace"][1]["sources"] == {"a": "call 1", "b": "question"}
    assert (row["correct"], row["tool_step_share"], row["match_exact"], row["min_turns"]) == (True, 1, True, 5)

    row = conversation(solution, ([], "42"), follow_up)
    assert row["trace"][0]["sources"]["a"] == "earlier answer"
    assert row["steps_without_tools"] == ["6 * 7 = 42"]


def test_the_cause_belongs_to_the_first_turn_that_failed():
    row = conversation("42 + 9 + 6", (tools("6 * 7"), "42"), (tools("42 - 9", "33 + 6"), "39"))
    assert place(row) == ("wrong_step", 2, None)
    row = conversation("42 + 9 + 6", (tools("6 + 7"), "13"), (tools("13 + 9", "22 + 6"), "28"))
    assert (place(row), statuses(row)) == (("wrong_step", 1, None), ["wrong_step", "follows_fault", "follows_fault"])


def test_every_cause_is_explained_and_documented():
    page = (ROOT / "docs" / "causes.md").read_text(encoding="utf-8")
    assert [cause for cause in Cause if cause not in EXPLANATIONS or f"| `{cause}` |" not in page] == []


def test_an_expression_is_judged_as_its_steps_would_be_one_by_one():
    rng = random.Random(5)

    def expression(depth):
        if depth == 0:
            return str(rng.randint(2, 60))
        return f"({expression(rng.randrange(depth))} {rng.choice('+-*')} {expression(depth - 1)})"

    for _ in range(150):
        right = expression(3)
        problem = Problem("p", f"Work out {right}.", str(eval(right)), right)
        line = {"steps": [right.replace("+", "*", 1)]}
        line["reply"] = f"The answer is {eval(line['steps'][0])}."
        whole = scored(problem, solutions.with_a_calculator(line)[0])
        assert whole["correct"] or whole["cause"] in ("wrong_step", "wrong_operand", "stopped_early", "miscopied")
        assert [step["text"].rpartition(" ")[2] for step in whole["trace"][0]["steps"]] == [
            str(call.result) for call in solutions.with_six_tools(line)[0].calls
        ]


def test_no_call_however_odd_stops_the_scoring():
    rng = random.Random(3)
    pieces = ["\n", *ODD_PIECES.split(" ")]
    odd = [0, -1, 0.5, 91, 1e308, 1e-320, 10**400, math.inf, math.nan, True, None, "", "12", [], [1, 0], {}, "9" * 5000]
    names = ["calculator", "python", "add", "divide", "power", "sqrt", "f", *routes.NAMES.values()]

    def arguments():
        text = " ".join(rng.choices(pieces, k=rng.choice((1, 3, 3, 5))))
        pair = dict(zip(rng.choice(("ab", ("base", "exponent"), ("number",))), rng.choices(odd, k=2), strict=False))
        return rng.choice((text, {"input": text}, pair, pair, rng.choice(odd)))

    for _ in range(400):
        calls = [(rng.choice(names), arguments(), rng.choice(odd)) for _ in range(3)]
        assert episode(SHOP, calls, 7)["cause_detail"]


@needs_data
def test_real_solutions_are_judged_as_teachers_judged_them():
    assert benchmark.agreement_with_teachers(solutions.with_six_tools, "development").share >= 0.6
    assert benchmark.right_episodes_blamed(solutions.with_a_calculator, "development").share <= 0.03
    assert benchmark.programs_read("development").share >= 0.85
