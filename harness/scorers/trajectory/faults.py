"""The first call at fault in a trajectory, with a sentence on what it did and what the solution does there."""

from typing import NamedTuple

from harness.datasets.solution import Node
from harness.mathtext.expressions import Real
from harness.outcomes import Cause
from harness.scorers.trajectory.dataflow import Trajectory
from harness.scorers.trajectory.reference import unsigned
from harness.scorers.trajectory.statuses import steps_left, swaps
from harness.scorers.trajectory.steps import FAULTY, Step, TracedCall, describe_operation, describe_step, show
from harness.scorers.trajectory.tool_calls import MATH_TOOLS
from harness.scorers.trajectory.values import numbers_in, same_number, size_of

_VERBS = {
    "+": "adds",
    "-": "subtracts",
    "*": "multiplies",
    "/": "divides",
    "^": "takes a power",
    "sqrt": "takes a root",
}
_NOUNS = {"+": "sum", "-": "difference", "*": "product", "/": "quotient", "^": "power", "sqrt": "root"}


class Finding(NamedTuple):
    """Why an episode went wrong. `call` is the first call at fault, if there is one, and `step` the step within it."""

    cause: Cause
    detail: str
    call: TracedCall | None = None
    step: Step | None = None


def first_fault(trajectory: Trajectory, wanted: list[Real]) -> Finding | None:
    flipped = _first_with_wrong_sign(trajectory, wanted)
    for call in trajectory.calls:
        if call.failed and not _is_recovered_from(call, trajectory.calls):
            undone = the_solution("has", next_step(trajectory, call.number))
            return Finding(Cause.BAD_CALL, f"{call.label}, failed: {call.call.error}{undone}", call)
        for step in call.steps:
            if step.correct_value is not None:
                done = f"{call.label}, returned {show(step.value)}, where its arguments give {show(step.correct_value)}"
                return Finding(Cause.TOOL_WRONG, f"{done}: the tool is at fault, and not the model", call, step)
        for step in call.steps:
            if step is flipped:
                detail = f"{call.place_of(step)}: {describe_step(step)} has the wrong sign"
                return Finding(Cause.WRONG_STEP, detail + the_solution("has", step.reaches), call, step)
            if step.status == "wrong_operand":
                return Finding(Cause.WRONG_OPERAND, _wrong_operand(trajectory, call, step), call, step)
            if step.status == "wrong_step":
                return _wrong_step(trajectory, call, step)
    return None


def the_solution(verb: str, step: Node | None) -> str:
    """The end of a sentence, as in "; the solution has 2 * 5 = 10"."""
    return f"; the solution {verb} {describe_step(step)}" if step else ""


def next_step(trajectory: Trajectory, before_call: int | None = None) -> Node | None:
    """The first step of the solution that was still to do, before that call or at the end."""
    if trajectory.reference is None:
        return None
    steps = [step for step in trajectory.steps if before_call is None or step.call_number < before_call]
    return next(iter(steps_left(trajectory.reference, steps)), None)


def where_it_left(step: Step, trajectory: Trajectory) -> Step:
    """The first of the pieces that this step builds on, or else the step itself.

    To leave out a term or a factor gives a piece of the solution, so a piece that stays one is in doubt.
    """
    detour = {step}
    for later in reversed(trajectory.steps):
        if later in detour:
            detour.update(each.origin for each in later.operands if each.origin and each.origin.is_partial)
    return min(detour, key=trajectory.steps.index)


def nearest(step: Step, left: list[Node]) -> Node | None:
    """Of the steps left, the one most like this step: by its numbers, then by being ready, then by its operator."""
    sizes = {operand.size for operand in step.operands}
    waiting = set(left)

    def likeness(node: Node) -> tuple[int, bool, bool]:
        shared = len(sizes & {size_of(operand.value) for operand in node.operands})
        is_ready = waiting.isdisjoint(map(unsigned, node.operands))
        return shared, is_ready, node.operator == step.operator

    return max(left, key=likeness, default=None)


def _left_before(step: Step, trajectory: Trajectory) -> list[Node]:
    earlier = trajectory.steps[: trajectory.steps.index(step)]
    return steps_left(trajectory.reference, earlier) if trajectory.reference else []


def _wrong_step(trajectory: Trajectory, call: TracedCall, step: Step) -> Finding:
    start = where_it_left(step, trajectory)
    if step.has_wrong_operator or start.call_number == call.number:
        return Finding(Cause.WRONG_STEP, _beside_the_solution(step, trajectory), call, step)
    later = f"that could begin another route, but it has gone wrong by call {call.number}: {describe_operation(step)}"
    detail = f"{_beside_the_solution(start, trajectory)}; {later}"
    return Finding(Cause.WRONG_STEP, detail, trajectory.call_of(start), start)


def _beside_the_solution(step: Step, trajectory: Trajectory) -> str:
    done = f"{trajectory.call_of(step).place_of(step)}: {describe_operation(step)}, where the solution"
    expected = nearest(step, _left_before(step, trajectory))
    if expected is None:
        return f"{done} has no step left"
    has_same_numbers = {each.value for each in step.operands} == {each.value for each in expected.operands}
    if has_same_numbers and step.operator != expected.operator:
        return f"{done} {_VERBS[expected.operator]}: {describe_step(expected)}"
    return f"{done} has {describe_step(expected)}"


def _wrong_operand(trajectory: Trajectory, call: TracedCall, step: Step) -> str:
    left = _left_before(step, trajectory)
    strays = [operand for operand in step.operands if operand.source == "nowhere"]
    fitting = [swap for swap in swaps(step, left) if swap.used in strays or not strays]
    if not fitting:
        done = f"{call.place_of(step)} used {show((strays or step.operands)[0].value)}"
        unknown = "which is neither in the question nor the result of a step"
        return f"{done}, {unknown}, in {describe_operation(step)}" + the_solution("has", nearest(step, left))

    # A result that is waiting to be used is the likeliest to have been meant.
    waiting = {earlier.reaches for earlier in trajectory.steps if not earlier.is_used}
    swap = max(fitting, key=lambda swap: (unsigned(swap.wanted) in waiting, unsigned(swap.wanted) not in left))
    done = f"{call.place_of(step)} used {show(swap.used.value)}"
    giver = next((each for each in trajectory.steps if each.reaches is unsigned(swap.wanted)), None)
    if giver and giver.turn == step.turn and giver.call_number != call.number:
        done += f", without waiting for the result of call {giver.call_number}"
    noun, wanted = _NOUNS.get(unsigned(swap.wanted).operator), show(swap.wanted.value)
    right = f"the {noun} was {wanted}" if noun else f"the solution has {wanted}"
    return f"{done}; {right}, so {describe_operation(step)} should be {describe_operation(swap.expected)}"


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
    return numbers_in("; ".join(map(str, values)))


def _first_with_wrong_sign(trajectory: Trajectory, wanted: list[Real]) -> Step | None:
    """Values are matched without their signs, so a wrong sign shows only in what it leads to."""
    for step in trajectory.steps:
        is_mirrored = step.value != 0 and any(same_number(-step.value, value) for value in wanted)
        if is_mirrored and _has_wrong_sign(step) and any(same_number(step.value, value) for value in trajectory.stated):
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
