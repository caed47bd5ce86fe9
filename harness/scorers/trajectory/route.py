"""A reference solution, arranged for looking up the values on its way."""

from functools import cached_property

from harness.datasets.solution import Node, Real, Solution
from harness.scorers.trajectory.numbers import size_of


class Route:
    """`steps` holds the solution's steps by the size of their values, and `finals` those that end it."""

    def __init__(self, solution: Solution) -> None:
        self.solution = solution
        self.reaches_answer = True
        self.constants = set(map(size_of, solution.constants))
        self.finals = {unsigned(part) for result in solution.results for part in result if part}
        self.steps: dict[Real, list[Node]] = {}
        for step in solution.steps:
            self.steps.setdefault(size_of(step.value), []).append(step)

    @cached_property
    def inputs(self) -> dict[Node, set[Node]]:
        """For each step, all the numbers and steps that go into it."""
        inputs: dict[Node, set[Node]] = {}
        for step in self.solution.steps:
            operands = set(map(unsigned, step.operands))
            inputs[step] = operands.union(*(inputs.get(operand, ()) for operand in operands))
        return inputs


def unsigned(node: Node) -> Node:
    while node.operator == "neg":
        node = node.operands[0]
    return node
