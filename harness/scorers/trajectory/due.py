"""What the solution does at the place where an episode did something else."""

from typing import NamedTuple

from harness.datasets.solution import Node
from harness.scorers.trajectory.numbers import size_of
from harness.scorers.trajectory.route import Route, unsigned
from harness.scorers.trajectory.steps import Operand, Step


class Swap(NamedTuple):
    """A step does the solution's step `due`, but with the number `used` in place of `wanted`."""

    due: Node
    used: Operand
    wanted: Node


def steps_left(route: Route, steps: list[Step]) -> list[Node]:
    """The steps of the solution that these have neither done nor got past."""
    passed = {step.reaches for step in steps if step.reaches}
    passed |= {operand.unaided for step in steps for operand in step.operands if operand.unaided}
    passed = passed.union(*(route.inputs[node] for node in passed))
    return [node for node in route.solution.steps if node not in passed]


def nearest(step: Step, left: list[Node]) -> Node | None:
    """Of the steps left, the one most like this step: by its numbers, then by being ready, then by its operator."""
    sizes = {operand.size for operand in step.operands}
    waiting = set(left)

    def likeness(node: Node) -> tuple[int, bool, bool]:
        shared = len(sizes & {size_of(operand.value) for operand in node.operands})
        is_ready = waiting.isdisjoint(map(unsigned, node.operands))
        return shared, is_ready, node.operator == step.operator

    return max(left, key=likeness, default=None)


def skipped(route: Route, steps: list[Step], piece: Step) -> Node | None:
    """What a piece leaves out: the first step left that takes a number which the episode never used."""
    left = steps_left(route, steps)
    used = {operand.size for step in steps for operand in step.operands} | {piece.size}
    for node in left:
        if any(unsigned(operand) not in left and size_of(operand.value) not in used for operand in node.operands):
            return node
    return nearest(piece, left)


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
