"""Judging each step: on the solution's route, on another that has earned the name, or at fault.

Another route is earned in one of two ways. It arrives: it leads to a value of the solution, and not
by chance. Or it is a piece of the solution by algebra. Any other arithmetic is at fault.
"""

from typing import NamedTuple

from harness.datasets.solution import Node
from harness.scorers.trajectory.algebra import Algebra
from harness.scorers.trajectory.dataflow import Trajectory, numbers_implied_by, percentages_in
from harness.scorers.trajectory.reference import Reference, unsigned, wanted_values
from harness.scorers.trajectory.steps import FAULTY, SOUND, Operand, Status, Step
from harness.scorers.trajectory.values import is_small, is_stated, size_of


class Swap(NamedTuple):
    """A step does the solution's step `expected`, but with the number `used` in place of `wanted`."""

    expected: Node
    used: Operand
    wanted: Node


def judge_steps(trajectory: Trajectory) -> None:
    """Give each step its status. It stays None where nothing can be shown."""
    if trajectory.reference:
        _mark_arrivals(trajectory, trajectory.reference)
        if any(step.status is None for step in trajectory.steps):
            _Judge(trajectory, trajectory.reference).judge_the_rest()
    for step in trajectory.steps:
        if step.correct_value is not None:
            step.status = "tool_wrong"
        for operand in step.operands:
            if operand.source == "nowhere" and step.status in SOUND:
                operand.source = "without a tool"


def _mark_arrivals(trajectory: Trajectory, reference: Reference) -> None:
    """From the last step back, since a step that arrives vouches for those that it builds on."""
    is_wrong, right_values = trajectory.is_wrong, trajectory.stated
    if is_wrong:
        right_values = [value for value in wanted_values(trajectory.problem) if is_stated(value, trajectory.stated)]

    def gives_the_answer(step: Step) -> bool:
        return is_stated(step.value, right_values) and not (is_wrong and step.has_strayed)

    vouched_for: set[Step | None] = set()
    for step in reversed(trajectory.steps):
        gives_a_step = step.reaches and not (is_wrong and _may_be_chance(step, trajectory))
        if gives_a_step or step in vouched_for or gives_the_answer(step) or _would_have_arrived(step, reference):
            step.status = "step" if step.reaches else "other_route"
            for operand in step.operands:
                vouched_for.add(operand.origin)


def _would_have_arrived(step: Step, reference: Reference) -> bool:
    """It would have given a value of the solution, had the tool been right."""
    return step.correct_value is not None and size_of(step.correct_value) in reference.steps


def _may_be_chance(step: Step, trajectory: Trajectory) -> bool:
    """`12 - 4` gives the value of `2 * 4`, and is no way to work it out.

    A wrong answer is in doubt at any size: to count a term twice, or not at all, often gives a value on the way.
    """
    if step.is_as_written:
        return False
    return is_small(step.size) or is_stated(step.value, trajectory.stated)


class _Judge:
    """For the steps that have not arrived. Most right episodes have none, and so never pay for the algebra."""

    def __init__(self, trajectory: Trajectory, reference: Reference) -> None:
        self._attempt = trajectory
        self._reference = reference
        self._algebra = Algebra(reference, percentages_in(trajectory.problem.question))
        arrived = [step for step in trajectory.steps if step.status]
        self._left = steps_left(reference, arrived)
        built_on = {operand.origin for step in arrived for operand in step.operands}
        self._dropped = {step.reaches: step for step in arrived if step.reaches and step not in built_on}

    def judge_the_rest(self) -> None:
        # A solution that stops short of the answer says nothing of what comes after its end.
        can_show_faults = self._reference.reaches_answer or (self._attempt.is_wrong and bool(self._left))
        for call in self._attempt.calls:
            for step in call.steps:
                if step.status == "other_route":
                    self._algebra.learn(step)
                if step.status:
                    continue
                if step.reaches and not self._has_earned(step, step.reaches):
                    step.reaches = None
                status = self._status_of(step)
                # The part of a call that cannot be read may make good use of any step.
                if status not in FAULTY or (can_show_faults and call.is_read):
                    step.status = status

    def _has_earned(self, step: Step, node: Node) -> bool:
        return step.operator is None or _is_the_other_half(step) or self._algebra.gives(step, node)

    def _status_of(self, step: Step) -> Status | None:
        if step.correct_value is not None:
            return "tool_wrong"
        if any(operand.origin and operand.origin.status in FAULTY for operand in step.operands):
            return "follows_fault"
        if step.reaches:
            return "step"
        if step.operator is None:
            return None

        swap = self._drops_a_result(step)
        if swap and swap.used.source == "nowhere":
            return "wrong_operand"
        if swap and self._takes_it_apart(swap):
            return self._status_of_swap(step, swap)
        if _changes_nothing(step):
            return "other_route"
        if self._algebra.is_piece(step):
            step.is_partial = True
            return "other_route"
        if any(operand.source == "nowhere" for operand in step.operands):
            return "wrong_operand"
        if self._works_out_a_constant(step):
            return "other_route"
        if any(map(self._is_of_unknown_worth, step.operands)):
            return None
        if swap:
            return self._status_of_swap(step, swap)
        step.has_wrong_operator = self._algebra.has_wrong_operator(step)
        return "wrong_step"

    def _drops_a_result(self, step: Step) -> Swap | None:
        """Where the step does a step of the solution, with another number in place of a result that is never used."""
        for swap in swaps(step, self._left):
            holder = self._dropped.get(unsigned(swap.wanted))
            if holder and holder.call_number <= step.call_number:
                return swap
        return None

    def _takes_it_apart(self, swap: Swap) -> bool:
        """Once `a - b` is worked out, `a * c` is no way to distribute `(a - b) * c`."""
        return any(size_of(node.value) == swap.used.size for node in self._reference.inputs[unsigned(swap.wanted)])

    def _status_of_swap(self, step: Step, swap: Swap) -> Status:
        """A call made in the same turn as the one that it needs came too soon: the model had no result to use."""
        holder = self._dropped[unsigned(swap.wanted)]
        came_too_soon = holder.turn == step.turn and holder.call_number != step.call_number
        return "wrong_step" if came_too_soon else "wrong_operand"

    def _works_out_a_constant(self, step: Step) -> bool:
        """A solution may write 4 for the days that are left of a week, where a model works out `7 - 3`."""
        given = numbers_implied_by(self._attempt.problem.question)
        return step.size in self._reference.constants and step.size not in given

    def _is_of_unknown_worth(self, operand: Operand) -> bool:
        return operand.origin is not None and operand.origin.status is None and not self._algebra.knows(operand)


def _is_the_other_half(step: Step) -> bool:
    """As `12 - 6` after `12 / 2`, which the algebra misses since it cancels nothing."""
    whole, half = step.operands[0], step.operands[-1]
    if step.operator != "-" or half.size != step.size or half.origin is None or half.origin.reaches is None:
        return False
    return any(operand.size == whole.size for operand in half.origin.operands)


def _changes_nothing(step: Step) -> bool:
    """As `x * 1` and `0 - x`, of a number that was sound."""
    neutral = 0 if step.operator in ("+", "-") else 1
    others = [operand for operand in step.operands if operand.size != neutral]
    if len(others) == len(step.operands):
        return False
    return all(operand.size == step.size and operand.source != "nowhere" for operand in others)


def steps_left(reference: Reference, steps: list[Step]) -> list[Node]:
    """The steps of the solution that these have neither done nor got past."""
    passed = {step.reaches for step in steps if step.reaches}
    passed |= {operand.unaided for step in steps for operand in step.operands if operand.unaided}
    passed = passed.union(*(reference.inputs[node] for node in passed))
    return [node for node in reference.solution.steps if node not in passed]


def swaps(step: Step, left: list[Node]) -> list[Swap]:
    """The ways in which this step is one of those left, with one number changed."""
    found = []
    for node in left:
        if node.operator != step.operator:
            continue
        orders = [node.operands, node.operands[::-1]] if node.operator in ("+", "*") else [node.operands]
        for order in orders:
            pairs = zip(step.operands, order, strict=True)
            changed = [Swap(node, used, wanted) for used, wanted in pairs if used.size != size_of(wanted.value)]
            if len(changed) == 1:
                found += changed
    return found
