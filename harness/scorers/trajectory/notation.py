"""Numbers, steps and calls, written out."""

import json
from collections.abc import Sequence

from harness.datasets.solution import Node, Real
from harness.scorers.trajectory.steps import Operand, Step
from harness.transcript import Call

_MOST_BITS = 14_000  # Python refuses to print an integer of more than 4,300 digits


def show(number: Real) -> str:
    if not isinstance(number, int):
        return f"{number:.12g}"
    return str(number) if number.bit_length() <= _MOST_BITS else "a huge number"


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


def describe_call(call: Call) -> str:
    values = call.arguments.values() if isinstance(call.arguments, dict) else [call.arguments]
    return f"{call.name[:60]}({', '.join([json.dumps(value)[:40] for value in values])})"


def _bracketed(number: Real) -> str:
    return f"({show(number)})" if number < 0 else show(number)
