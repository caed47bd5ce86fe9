"""Episodes that are written out as calls, and scored from their transcripts."""

from harness.datasets.problem import Problem
from harness.transcript import Call
from tests import routes
from tests.routes import scored

CHAIN = Problem("p", "Add 125 and 378, then multiply the result by 12.", "6036", "(125 + 378) * 12")
SHOP = Problem("p", "Ann has 91 boxes of 12 eggs, and 45 eggs break. How many are left?", "1047", "91 * 12 - 45")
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
