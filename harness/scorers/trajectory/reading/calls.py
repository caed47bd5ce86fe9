"""Choosing how to read a call."""

import re

from harness.scorers.trajectory.reading.operations import (
    MATH_TOOLS,
    operands_of,
    operator_in_name,
    read_math_tool,
    read_operation,
)
from harness.scorers.trajectory.reading.outputs import numbers_returned
from harness.scorers.trajectory.reading.programs import Memory
from harness.scorers.trajectory.reading.texts import is_named_for_text, read_text
from harness.scorers.trajectory.steps import Step, TracedCall
from harness.transcript import Call

_EXCEPTION = re.compile(r"^(?:Traceback \(most recent call last\)|\w+(?:Error|Exception)[:(])", re.MULTILINE)


def read_call(call: Call, memory: Memory) -> TracedCall:
    if call.failed or (isinstance(call.result, str) and _EXCEPTION.search(call.result)):
        memory.names.clear()  # it is unknown how far a program got
        return TracedCall(call, [], is_read=True, failed=True)
    if call.name in MATH_TOOLS and (step := read_math_tool(call)):
        return TracedCall(call, [step], is_read=True)
    if steps := read_operation(call):
        return TracedCall(call, steps, is_read=True)
    return read_text(call, memory) or _read_other_tool(call)


def may_do_arithmetic(tool: str) -> bool:
    """By its name alone, for an episode that never called it."""
    return tool in MATH_TOOLS or operator_in_name(tool) is not None or is_named_for_text(tool)


def _read_other_tool(call: Call) -> TracedCall:
    """What it did is unknown, but later steps may use the numbers that it returned."""
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    steps = [Step(None, operands_of(arguments), number, is_shown=True) for number in numbers_returned(call.result)]
    return TracedCall(call, steps, is_read=False)
