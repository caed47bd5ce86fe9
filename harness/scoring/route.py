"""Which numbers lie on some valid way through a solution."""

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice

from harness.problems.solution import Exact, Node, Real, Solution, apply, to_real

_KEPT = 16  # pieces carried up from each operand, nearest first: their number doubles with every step
_LONGEST_POWER = 30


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
        if size_of(value) in sums:
            return True
        if operator in "+-":
            return False
        # Two divisors may be multiplied first.
        return size_of(value) in products or (
            operator == "*" and value != 0 and size_of(apply("/", 1, value)) in products
        )

    @cached_property
    def _pieces(self) -> tuple[set[Real], set[Real]]:
        terms: dict[Node, list[Exact]] = {}
        factors: dict[Node, list[Exact]] = {}
        runs: dict[Node, list[Exact]] = {}  # the last few terms of a long sum, or factors of a product

        def nearest(table: dict[Node, list[Exact]], node: Node) -> list[Exact]:
            if node.operator == "neg":
                return [-value for value in nearest(table, node.operands[0])]
            return table.get(node, [node.exact])[:_KEPT]

        for step in self.solution.steps:
            left, right = step.operands[0], step.operands[-1]
            try:
                terms[step], factors[step] = _split(
                    step, nearest(terms, left), nearest(terms, right), nearest(factors, left), nearest(factors, right)
                )
                if step.operator in "+-*":
                    alike = (left.operator == "*") == (step.operator == "*")
                    before = runs.get(left, [left.exact]) if alike else [left.exact]
                    runs[step] = [apply(step.operator, run, right.exact) for run in before]
                    runs[step].append(-right.exact if step.operator == "-" else right.exact)
            except ArithmeticError:  # a piece beyond a float's range, or a factor of zero
                continue
        products = {step: values for step, values in runs.items() if step.operator == "*"}
        sums = {step: values for step, values in runs.items() if step not in products}
        return _sizes(terms) | _sizes(sums), _sizes(factors) | _sizes(products)


def _split(
    step: Node, left_terms: list[Exact], right_terms: list[Exact], left_factors: list[Exact], right_factors: list[Exact]
) -> tuple[list[Exact], list[Exact]]:
    """The partial sums and the partial products of a step, from those of its operands."""
    operator, base, exponent = step.operator, step.operands[0].exact, step.operands[-1].exact
    if operator in "+-":
        others = right_terms if operator == "+" else [-term for term in right_terms]
        terms = _distinct(step.exact, _paired("+", left_terms, others))
        return terms, _distinct(step.exact, chain.from_iterable(zip(terms, left_factors + right_factors, strict=False)))
    if operator == "*":
        terms = _distinct(step.exact, (a * b for a in left_terms for b in right_terms))
        return terms, _distinct(step.exact, _paired("*", left_factors, right_factors))
    if operator == "/":
        terms = _distinct(step.exact, (apply("/", a, exponent) for a in left_terms))
        inverses = [apply("/", 1, b) for b in right_factors[: 1 if step.operands[1].operator in "+-" else _KEPT] if b]
        return terms, _distinct(step.exact, _paired("*", left_factors, inverses))
    if operator == "^" and isinstance(exponent, int) and 1 < exponent <= _LONGEST_POWER:
        return [step.exact], [base**n for n in range(exponent, 0, -1)]
    return [step.exact], [step.exact]


def _paired(operator: str, left: list[Exact], right: list[Exact]) -> list[Exact]:
    """Each side alone and both together, those that come from the nearest pieces first."""
    pieces = list(right[:1])
    for a in left:
        pieces += [a, *(apply(operator, a, b) for b in right)]
    return pieces + right[1:]


def _distinct(first: Exact, others: Iterable[Exact]) -> list[Exact]:
    return list(islice(dict.fromkeys([first, *others]), 20 * _KEPT))


def _sizes(table: dict[Node, list[Exact]]) -> set[Real]:
    return {size_of(v) for values in table.values() for v in values if not isinstance(v, Fraction) or abs(v) < 1e300}


def _unsigned(node: Node) -> Node:
    return _unsigned(node.operands[0]) if node.operator == "neg" else node
