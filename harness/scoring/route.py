"""Which numbers lie on some valid way through a solution."""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain, islice
from operator import add, mul, sub

from harness.problems.solution import Exact, Node, Real, Solution, to_real

_KEPT = 16  # pieces carried up from each operand, nearest first: their number doubles with every step
_LONGEST_POWER = 30
_COMBINE = {"+": add, "-": sub, "*": mul}


def size_of(value: Exact) -> Real:
    """A number's key for look-ups: without its sign, and without a float's last digits."""
    if type(value) is int:
        return abs(value)
    real = abs(to_real(value))
    return real if isinstance(real, int) else float(f"{real:.12g}")


class Route:
    """A solution's steps by value, and the pieces that regrouping or distributing them would give.

    Signs are left out, since `49 + 24` is as good a way as `49 - (-24)`.
    """

    def __init__(self, solution: Solution) -> None:
        self.solution = solution
        self.constants = {size_of(constant) for constant in solution.constants}
        self.finals = {_unsigned(part) for result in solution.results for part in result if part}
        self.steps: dict[Real, list[Node]] = {}
        for step in solution.steps:
            self.steps.setdefault(size_of(step.value), []).append(step)

    def uses_of(self, value: Real) -> int:
        return sum(size_of(o.value) == size_of(value) for step in self.solution.steps for o in step.operands)

    def is_piece(self, value: Exact, operator: str = "*") -> bool:
        """Whether a sum (or a product) with this value is part of a step, regrouped or distributed."""
        sums, products = self._pieces
        real = to_real(value)
        # Pieces are worked out in floats once they stop being whole, which is many times faster than fractions.
        sizes = {size_of(real), *([size_of(float(real))] if abs(real) < 1e300 else [])}
        if sizes & sums or operator in "+-":
            return bool(sizes & sums)
        # Two divisors may be multiplied first.
        return bool(sizes & products) or (operator == "*" and real != 0 and size_of(1 / real) in products)

    @cached_property
    def _pieces(self) -> tuple[set[Real], set[Real]]:
        terms: dict[Node, list[Real]] = {}
        factors: dict[Node, list[Real]] = {}
        runs: dict[Node, list[Real]] = {}  # the last few terms of a long sum, or factors of a product

        def nearest(table: dict[Node, list[Real]], node: Node) -> list[Real]:
            if node.operator == "neg":
                return [-value for value in nearest(table, node.operands[0])]
            return table.get(node, [node.value])[:_KEPT]

        for step in self.solution.steps:
            left, right = step.operands[0], step.operands[-1]
            try:
                terms[step], factors[step] = _split(
                    step, nearest(terms, left), nearest(terms, right), nearest(factors, left), nearest(factors, right)
                )
                if step.operator in "+-*":
                    alike = (left.operator == "*") == (step.operator == "*")
                    before = runs.get(left, [left.value]) if alike else [left.value]
                    runs[step] = [_COMBINE[step.operator](run, right.value) for run in before]
                    runs[step].append(-right.value if step.operator == "-" else right.value)
            except ArithmeticError:  # a piece beyond a float's range, or a factor of zero
                continue
        products = {step: values for step, values in runs.items() if step.operator == "*"}
        sums = {step: values for step, values in runs.items() if step not in products}
        return _sizes(terms) | _sizes(sums), _sizes(factors) | _sizes(products)


def _split(
    step: Node, left_terms: list[Real], right_terms: list[Real], left_factors: list[Real], right_factors: list[Real]
) -> tuple[list[Real], list[Real]]:
    """The partial sums and the partial products of a step, from those of its operands."""
    operator, base, exponent = step.operator, step.operands[0].value, step.operands[-1].value
    if operator in "+-":
        others = right_terms if operator == "+" else [-term for term in right_terms]
        terms = _distinct(step.value, _paired("+", left_terms, others))
        return terms, _distinct(step.value, chain.from_iterable(zip(terms, left_factors + right_factors, strict=False)))
    if operator == "*":
        terms = _distinct(step.value, (a * b for a in left_terms for b in right_terms))
        return terms, _distinct(step.value, _paired("*", left_factors, right_factors))
    if operator == "/":
        terms = _distinct(step.value, (_quotient(a, exponent) for a in left_terms))
        inverses = [_quotient(1, b) for b in right_factors[: 1 if step.operands[1].operator in "+-" else _KEPT] if b]
        return terms, _distinct(step.value, _paired("*", left_factors, inverses))
    if operator == "^" and isinstance(exponent, int) and 1 < exponent <= _LONGEST_POWER:
        return [step.value], [base**n for n in range(exponent, 0, -1)]
    return [step.value], [step.value]


def _paired(operator: str, left: list[Real], right: list[Real]) -> list[Real]:
    """Each side alone and both together, those that come from the nearest pieces first."""
    pieces = list(right[:1])
    for a in left:
        pieces += [a, *(_COMBINE[operator](a, b) for b in right)]
    return pieces + right[1:]


def _distinct(first: Real, others: Iterable[Real]) -> list[Real]:
    return list(islice(dict.fromkeys([first, *others]), 20 * _KEPT))


def _quotient(a: Real, b: Real) -> Real:
    return a // b if isinstance(a, int) and isinstance(b, int) and a % b == 0 else a / b


def _sizes(table: dict[Node, list[Real]]) -> set[Real]:
    return set(map(size_of, set(chain.from_iterable(table.values()))))


def _unsigned(node: Node) -> Node:
    return _unsigned(node.operands[0]) if node.operator == "neg" else node
