"""A call holds steps: one of the six tools is one step, and `calculator("(3 + 4) * 2")` is two.

`tool_calls.py` reads them, `dataflow.py` links them, and `statuses.py` judges them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from harness.datasets.solution import Node
from harness.mathtext.expressions import Exact, Real
from harness.transcript import Call, describe_call

Source = Literal["question", "constant", "call", "earlier answer", "without a tool", "nowhere"]
Status = Literal["step", "other_route", "wrong_operand", "wrong_step", "tool_wrong", "failed", "follows_fault"]

SOUND = ("step", "other_route")
FAULTY = ("wrong_operand", "wrong_step", "tool_wrong", "follows_fault")


@dataclass(slots=True, eq=False)
class Operand:
    """A number that a step took. `source` is None where it cannot be known."""

    name: str
    value: Real
    origin: "Step | None" = None  # the step whose result this is
    source: Source | None = None
    unaided: Node | None = None  # the step of the solution that the model did without a tool to get it
    meant: Exact = 0  # the number before any rounding
    size: Real = 0  # of `meant`


@dataclass(slots=True, eq=False)
class Step:
    """One operation. `operator` is None for a number that a tool gave by other means than arithmetic."""

    operator: str | None
    operands: list[Operand]
    value: Real
    is_shown: bool = False  # the model saw the value, which it does not for the inner steps of a call
    line: int | None = None
    correct_value: Real | None = None  # set where the tool returned another

    call_number: int = 0
    turn: int = 0
    meant: Exact = 0  # the value with nothing rounded along the way, so that rounding hides no step
    size: Real = 0  # of `meant`
    is_used: bool = False
    has_strayed: bool = False  # it builds on a whole number from nowhere, which no rounding excuses

    reaches: Node | None = None  # the step of the solution whose value it gives
    is_as_written: bool = False  # with the solution's own operator and operands
    is_partial: bool = False  # it is a piece of the solution by algebra, and never arrives at a value of it
    has_wrong_operator: bool = False  # it is wrong, and the opposite operation would be sound
    status: Status | None = None


@dataclass(slots=True, eq=False)
class TracedCall:
    """`is_read` says that `steps` is all that the call did."""

    call: Call
    steps: list[Step]
    is_read: bool
    failed: bool = False
    number: int = 0
    repeats: "TracedCall | None" = None

    @property
    def arithmetic(self) -> list[Step]:
        return [step for step in self.steps if step.operator]

    @property
    def label(self) -> str:
        return f"call {self.number}, {describe_call(self.call)}"

    def number_of(self, step: Step | None) -> int | None:
        """From 1, within the call. None where the call is one step."""
        steps = self.arithmetic
        return steps.index(step) + 1 if step and len(steps) > 1 and step in steps else None

    def place_of(self, step: Step) -> str:
        """As in "call 1, line 3"."""
        if step.line:
            return f"call {self.number}, line {step.line}"
        number = self.number_of(step)
        return f"call {self.number}, step {number}" if number else f"call {self.number}"

    @property
    def status(self) -> Status | None:
        """That of its first step at fault, or else of its last step."""
        if self.failed:
            return "failed"
        status = None
        for step in self.steps:
            status = step.status
            if status in FAULTY:
                break
        return status


def with_their_inputs(last: Iterable[Step], steps: list[Step]) -> list[Step]:
    """Those of `steps` that are among the `last` or lead to one, in order."""
    needed: set[Step | None] = set(last)
    for step in reversed(steps):
        if step in needed:
            needed.update(operand.origin for operand in step.operands)
    return [step for step in steps if step in needed]


def show(number: Real) -> str:
    return str(number) if isinstance(number, int) else f"{number:.12g}"


def describe_operation(step: Step | Node) -> str:
    """As in "125 + 71"."""
    operands: Sequence[Operand | Node] = step.operands
    if step.operator == "sqrt":
        return f"sqrt({show(operands[0].value)})"
    left, right = operands
    return f"{_bracketed(left.value)} {step.operator} {_bracketed(right.value)}"


def describe_step(step: Step | Node) -> str:
    """As in "125 + 71 = 196"."""
    return f"{describe_operation(step)} = {show(step.value)}"


def _bracketed(number: Real) -> str:
    return f"({show(number)})" if number < 0 else show(number)
