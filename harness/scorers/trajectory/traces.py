"""A judged call, as it stands in `trace`."""

from harness.results import CallTrace, StepTrace
from harness.scorers.trajectory.notation import describe_step, show
from harness.scorers.trajectory.steps import Operand, TracedCall


def trace_of(call: TracedCall) -> CallTrace:
    """`sources` has the numbers that went into the call, and not those that passed between its steps."""
    sources = {}
    for step in call.steps:
        for operand in step.operands:
            if operand.origin is None or operand.origin.call_number != call.number:
                sources[operand.name or show(operand.value)] = _source_of(operand)
    if len(call.steps) < 2 or len(call.arithmetic) < 2:
        return CallTrace(call.status, sources)
    steps = [StepTrace(describe_step(step), step.line, step.status) for step in call.arithmetic]
    return CallTrace(call.status, sources, steps)


def _source_of(operand: Operand) -> str | None:
    origin = operand.origin
    if origin is None:
        return operand.source
    source = f"call {origin.call_number}"
    if (operand.value < 0) != (origin.value < 0):
        source += ", negated"
    if abs(operand.value) != abs(origin.value):
        source += ", rounded"
    return source
