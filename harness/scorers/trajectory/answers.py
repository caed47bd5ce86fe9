"""The numbers in an answer, as a tool could return them, and the route that leads to them."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache

from harness.datasets.problem import Problem
from harness.datasets.solution import Real, parse_solution, taking_as_given, to_real
from harness.mathtext.items import Item
from harness.scorers.answer.grade import expected_answer
from harness.scorers.answer.verdict import Verdict
from harness.scorers.trajectory.numbers import LARGEST_FLOAT, is_rounding, same_number, size_of
from harness.scorers.trajectory.route import Route


def wanted_values(problem: Problem) -> list[Real]:
    if problem.answer is None:
        return []
    if problem.choices:
        return _values_of_choice(problem.choices, str(problem.answer))
    return _real_parts(expected_answer(problem.answer).items)


def stated_values(problem: Problem, verdict: Verdict) -> list[Real]:
    chosen = _values_of_choice(problem.choices, verdict.extracted or "") if problem.choices else []
    return chosen or _real_parts(verdict.items)


def route_of(problem: Problem) -> Route | None:
    """None where there is no solution, or it does not reach the answer."""
    route = any_route_of(problem)
    return route if route and route.reaches_answer else None


def any_route_of(problem: Problem, earlier: Sequence[Problem] = ()) -> Route | None:
    """Also one that stops short of the answer, as a worked solution does whose last step is only in words.

    The answers to a conversation's `earlier` questions need not be worked out again.
    """
    if not problem.solution:
        return None
    expressions = (problem.solution,) if isinstance(problem.solution, str) else tuple(problem.solution)
    given = tuple(value for part in earlier for value in wanted_values(part))
    return _route(expressions, tuple(wanted_values(problem)), problem.tolerance, given)


@lru_cache(maxsize=64)
def _route(
    expressions: tuple[str, ...], wanted: tuple[Real, ...], tolerance: float | None, given: tuple[Real, ...]
) -> Route:
    solution = parse_solution(expressions)
    route = Route(taking_as_given(solution, given) if given else solution)
    route.reaches_answer = all(_reaches(route, value, tolerance) for value in wanted)
    return route


def _reaches(route: Route, value: Real, tolerance: float | None) -> bool:
    if size_of(value) in route.steps:
        return True
    for node in [*route.finals, *route.solution.steps]:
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
