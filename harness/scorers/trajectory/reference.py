"""What an episode is checked against: the numbers in the right answer, and the solution that leads to them."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache

from harness.datasets.problem import Problem
from harness.datasets.solution import Node, Solution, parse_solution, taking_as_given
from harness.mathtext.expressions import Real, to_real
from harness.mathtext.items import Item
from harness.scorers.answer.grade import expected_answer
from harness.scorers.trajectory.values import LARGEST_FLOAT, is_rounding, same_number, size_of


class Reference:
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


def wanted_values(problem: Problem) -> list[Real]:
    if problem.answer is None:
        return []
    if problem.choices:
        return _values_of_choice(problem.choices, str(problem.answer))
    return _real_parts(expected_answer(problem.answer).items)


def stated_values(problem: Problem, extracted: str | None, items: Iterable[Item] | None = None) -> list[Real]:
    """Those of a reply's answer. A stored result has its text, and not the `items` that the grader read."""
    if extracted is None:
        return []
    chosen = _values_of_choice(problem.choices, extracted) if problem.choices else []
    return chosen or _real_parts(expected_answer(extracted).items if items is None else items)


def solution_stops_short(problem: Problem) -> bool:
    """As a worked solution does whose last step is only in words."""
    reference = reference_of(problem)
    return reference is not None and not reference.reaches_answer


def reference_of(problem: Problem, earlier: Sequence[Problem] = ()) -> Reference | None:
    """None without a solution. The answers to a conversation's `earlier` questions need not be worked out again."""
    if not problem.solution:
        return None
    expressions = (problem.solution,) if isinstance(problem.solution, str) else tuple(problem.solution)
    given = tuple(value for part in earlier for value in wanted_values(part))
    return _reference(expressions, tuple(wanted_values(problem)), problem.tolerance, given)


@lru_cache(maxsize=64)
def _reference(
    expressions: tuple[str, ...], wanted: tuple[Real, ...], tolerance: float | None, given: tuple[Real, ...]
) -> Reference:
    solution = parse_solution(expressions)
    reference = Reference(taking_as_given(solution, given) if given else solution)
    reference.reaches_answer = all(_reaches(reference, value, tolerance) for value in wanted)
    return reference


def _reaches(reference: Reference, value: Real, tolerance: float | None) -> bool:
    if size_of(value) in reference.steps:
        return True
    for node in [*reference.finals, *reference.solution.steps]:
        if size_of(value) == size_of(node.value) or same_number(value, node.value) or is_rounding(value, node.value):
            return True
        if is_within(tolerance, node.value, value):
            return True
    return False


def is_within(tolerance: float | None, result: Real, wanted: Real) -> bool:
    if tolerance is None or not isinstance(result, float) or abs(wanted) >= LARGEST_FLOAT:
        return False
    return abs(result - wanted) <= tolerance


def _values_of_choice(choices: list[str], letter: str) -> list[Real]:
    index = ord(letter.upper()) - ord("A") if len(letter) == 1 and letter.isascii() else -1
    return _real_parts(expected_answer(choices[index]).items) if 0 <= index < len(choices) else []


def _real_parts(items: Iterable[Item]) -> list[Real]:
    """A complex value has two."""
    parts: list[Real] = []
    for item in items:
        value = item.readings[0].value if item.readings else None
        if value is None:
            parts += _real_parts(item.parts)
        elif not isinstance(value, Fraction):
            parts += [part for part in (value.real, abs(value.imag)) if abs(part) > 1e-12]
        elif abs(value.numerator) < LARGEST_FLOAT or value.denominator == 1:
            parts.append(to_real(value))
    return list(dict.fromkeys(parts))
