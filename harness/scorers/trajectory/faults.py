"""The first call at fault in an attempt, and what was due in its place."""

from harness.datasets.solution import Node, Real
from harness.scorers.trajectory.attempt import Attempt
from harness.scorers.trajectory.due import nearest, steps_left, swaps
from harness.scorers.trajectory.findings import (
    FailedCall,
    Finding,
    ToolWrong,
    WrongOperand,
    WrongSign,
    WrongStep,
    WrongTurn,
)
from harness.scorers.trajectory.numbers import same_number
from harness.scorers.trajectory.reading.operations import MATH_TOOLS
from harness.scorers.trajectory.route import unsigned
from harness.scorers.trajectory.sources import numbers_in
from harness.scorers.trajectory.steps import FAULTY, Step, TracedCall


def first_fault(attempt: Attempt, wanted: list[Real]) -> Finding | None:
    flipped = _first_with_wrong_sign(attempt, wanted)
    for call in attempt.calls:
        if call.failed and not _is_recovered_from(call, attempt.calls):
            return FailedCall(next_due(attempt, call.number), call=call)
        for step in call.steps:
            if step.correct_value is not None:
                return ToolWrong(step.value, step.correct_value, call=call, step=step)
        for step in call.steps:
            if step is flipped and step.reaches:
                return WrongSign(step.reaches, call=call, step=step)
            if step.status == "wrong_operand":
                return _wrong_operand(attempt, call, step)
            if step.status == "wrong_step":
                return _wrong_step(attempt, call, step)
    return None


def where_it_left(step: Step, attempt: Attempt) -> Step:
    """The first of the pieces that this step builds on, or else the step itself.

    To leave out a term or a factor gives a piece of the solution, so a piece that stays one is in doubt.
    """
    detour = {step}
    for later in reversed(attempt.steps):
        if later in detour:
            detour.update(each.origin for each in later.operands if each.origin and each.origin.is_partial)
    return min(detour, key=attempt.steps.index)


def next_due(attempt: Attempt, before_call: int | None = None) -> Node | None:
    """The first step of the solution that was still to do, before that call or at the end."""
    if attempt.route is None:
        return None
    steps = [step for step in attempt.steps if before_call is None or step.call_number < before_call]
    return next(iter(steps_left(attempt.route, steps)), None)


def _left_before(step: Step, attempt: Attempt) -> list[Node]:
    earlier = attempt.steps[: attempt.steps.index(step)]
    return steps_left(attempt.route, earlier) if attempt.route else []


def _wrong_step(attempt: Attempt, call: TracedCall, step: Step) -> Finding:
    start = where_it_left(step, attempt)
    if step.has_wrong_operator or start.call_number == call.number:
        return WrongStep(nearest(step, _left_before(step, attempt)), call=call, step=step)
    due = nearest(start, _left_before(start, attempt))
    return WrongTurn(due, step, call=attempt.call_of(start), step=start)


def _wrong_operand(attempt: Attempt, call: TracedCall, step: Step) -> WrongOperand:
    left = _left_before(step, attempt)
    strays = [operand for operand in step.operands if operand.source == "nowhere"]
    fitting = [swap for swap in swaps(step, left) if swap.used in strays or not strays]
    if not fitting:
        used = (strays or step.operands)[0]
        return WrongOperand(used.value, None, nearest(step, left), call=call, step=step)
    # A result that is waiting to be used is the likeliest to have been meant.
    waiting = {earlier.reaches for earlier in attempt.steps if not earlier.is_used}
    swap = max(fitting, key=lambda swap: (unsigned(swap.wanted) in waiting, unsigned(swap.wanted) not in left))
    awaited = _awaited(swap.wanted, step, attempt)
    return WrongOperand(swap.used.value, swap.wanted, swap.due, awaited, call=call, step=step)


def _awaited(wanted: Node, step: Step, attempt: Attempt) -> Step | None:
    """The step that first gave `wanted`, if it is of another call in this step's turn."""
    giver = next((each for each in attempt.steps if each.reaches is unsigned(wanted)), None)
    if giver and giver.turn == step.turn and giver.call_number != step.call_number:
        return giver
    return None


def _is_recovered_from(failed: TracedCall, calls: list[TracedCall]) -> bool:
    """Whether a later call did what this one tried: with the same numbers, or soundly with the same tool."""
    tried = _numbers_given(failed)
    for later in calls:
        if later.number <= failed.number or later.failed:
            continue
        if later.call.name == failed.call.name not in MATH_TOOLS and later.steps:
            return True  # an expression or a program is seldom written twice with the same numbers
        if later.call.turn == failed.call.turn or later.call.result is None:
            continue
        used = _numbers_given(later)
        if tried and used == tried:
            return True
        is_same_tool = failed.call.name not in MATH_TOOLS or later.call.name == failed.call.name
        is_retry = later.call.turn == failed.call.turn + 1 and not tried.isdisjoint(used)
        if is_same_tool and later.status not in FAULTY and (tried <= used or is_retry or later.status is None):
            return True
    return False


def _numbers_given(traced: TracedCall) -> set[Real]:
    arguments = traced.call.arguments
    values = arguments.values() if isinstance(arguments, dict) else [arguments]
    return numbers_in(" ".join(map(str, values)))


def _first_with_wrong_sign(attempt: Attempt, wanted: list[Real]) -> Step | None:
    """Values are matched without their signs, so a wrong sign shows only in what it leads to."""
    for step in attempt.steps:
        is_mirrored = step.value != 0 and any(same_number(-step.value, value) for value in wanted)
        if is_mirrored and _has_wrong_sign(step) and any(same_number(step.value, value) for value in attempt.stated):
            return _start_of_wrong_sign(step)
        if step.status == "wrong_step" and (origin := _origin_with_wrong_sign(step)):
            return _start_of_wrong_sign(origin)
    return None


def _has_wrong_sign(step: Step) -> bool:
    if step.operator is None or step.reaches is None:
        return False
    return (step.meant < 0) != (step.reaches.value < 0)


def _origin_with_wrong_sign(step: Step) -> Step | None:
    """A model that turns the sign round as it uses a result has mended it."""
    for operand in step.operands:
        origin = operand.origin
        if origin and _has_wrong_sign(origin) and (operand.value < 0) == (origin.value < 0):
            return origin
    return None


def _start_of_wrong_sign(step: Step) -> Step:
    while origin := _origin_with_wrong_sign(step):
        step = origin
    return step
