"""Whether a step is a piece of the solution by algebra, and not by a chance likeness of values.

Every value is kept as a formula in the solution's numbers, multiplied out: `(a - b) * c / d` is the
terms `a·c/d` and `-b·c/d`. Regrouping and distributing leave those terms as they are. So a formula
is a piece of another if its terms, all times one common factor, are among the other's: `a·c` and
`a/d - b/d` are pieces of this one, and `a·b` and `a·c - b` are not.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from harness.datasets.solution import Node
from harness.mathtext.expressions import Real
from harness.scorers.trajectory.reference import Reference
from harness.scorers.trajectory.steps import Operand, Step
from harness.scorers.trajectory.values import LARGEST_FLOAT, compute, size_of

_OPPOSITES = {"+": "-", "-": "+", "*": "/", "/": "*"}
_MOST_TERMS = 64  # past these limits a value is kept whole, as if it were a given number
_MOST_FACTORS = 64
_MOST_FORMULAS = 6  # for one value
_LARGEST_TOLD_APART = 10**10  # past this, a slip in the last digit looks like a float's noise


class Term(NamedTuple):
    """A product of numbers over a product of numbers. Both are sorted, and nothing is cancelled."""

    sign: int
    above: tuple[Real, ...] = ()
    below: tuple[Real, ...] = ()

    def times(self, other: "Term") -> "Term":
        above = tuple(sorted(self.above + other.above))
        below = tuple(sorted(self.below + other.below))
        return Term(self.sign * other.sign, above, below)

    def inverted(self) -> "Term":
        return Term(self.sign, self.below, self.above)

    def without(self, part: "Term") -> "Term | None":
        """What `part` must be multiplied by to give this term. None if it has a number that this term lacks."""
        above, below = _remove(part.above, self.above), _remove(part.below, self.below)
        if above is None or below is None:
            return None
        return Term(self.sign * part.sign, above, below)


Formula = list[Term]


class Algebra:
    """The formulas of a solution's steps, and of the pieces that an episode has worked out so far."""

    def __init__(self, reference: Reference, percentages: set[Real]) -> None:
        self._percentages = {size_of(percentage / 100): percentage for percentage in percentages}
        self._of_step: dict[Node, Formula] = {}
        self._products: dict[Node, Formula] = {}
        self._of_size: dict[Real, list[Formula]] = {}
        for size in [*sorted(reference.constants), *self._percentages, *percentages, 1, 100]:
            self._learn_number(size)
        for step in reference.solution.steps:
            left, right = step.operands[0], step.operands[-1]
            right_formula = self._as_product(right) if step.operator == "/" else self._of_node(right)
            formula = _combine(step.operator, self._of_node(left), right_formula, right.value)
            self._of_step[step] = formula or _whole(step.value)
            self._learn(step.value, self._of_step[step])
        for step in reference.solution.steps:
            self._learn(step.value, self._as_product(step))

    def knows(self, operand: Operand) -> bool:
        return operand.size in self._of_size

    def learn(self, step: Step) -> None:
        """Of a step that is known to be sound, so that later ones can build on it."""
        for formula in self._formulas_of(step):
            self._learn(step.value, formula, step.size)

    def is_piece(self, step: Step) -> bool:
        """If it is, later steps can build on it."""
        pieces = [formula for formula in self._formulas_of(step) if self._is_in_solution(formula)]
        for formula in pieces:
            self._learn(step.value, formula, step.size)
        return bool(pieces)

    def gives(self, step: Step, node: Node) -> bool:
        """Whether the step is this step of the solution, rearranged. `a + a` is as good as `2 * a`."""
        formulas = list(self._formulas_of(step))
        if doubled := _doubled_by(step):
            for once in self._readings(doubled):
                formulas += [once + once, [term.times(Term(1, (2,))) for term in once]]
        whole = self._of_step[node]
        return any(sorted(formula) in (sorted(whole), sorted(_negated(whole))) for formula in formulas)

    def has_wrong_operator(self, step: Step) -> bool:
        """Whether the opposite operation on the same numbers would be a piece of the solution."""
        opposite = _OPPOSITES.get(step.operator or "")
        return any(map(self._is_in_solution, self._formulas_of(replace(step, operator=opposite))))

    def _formulas_of(self, step: Step) -> Iterator[Formula]:
        """A number such as 2 may stand for several things, so a step has several readings."""
        if step.operator is None:
            return
        left, right = step.operands[0], step.operands[-1]
        for one, other in product(self._readings(left), self._readings(right)):
            if formula := _combine(step.operator, one, other, right.value):
                yield formula

    def _readings(self, operand: Operand) -> list[Formula]:
        formulas = self._of_size.get(operand.size)
        if formulas is None and operand.origin is None:
            formulas = self._done_unaided(operand.size)
        return [_signed(formula, operand.value) for formula in formulas or []]

    def _done_unaided(self, size: Real) -> list[Formula]:
        """The pieces with this value that lie one operation from known numbers, as 0.63 does from 1 - 0.37."""
        pieces = []
        for known, formulas in self._of_size.items():
            for operator, inverse in _OPPOSITES.items():
                needed = compute(inverse, size, known)  # so that `needed operator known` is the size
                if not needed or (size > _LARGEST_TOLD_APART and isinstance(needed, float)):
                    continue
                for other, formula in product(self._of_size.get(size_of(needed), []), formulas):
                    piece = _combine(operator, _signed(other, needed), formula, known)
                    if piece and self._is_in_solution(piece):
                        pieces.append(piece)
        return pieces[:_MOST_FORMULAS]

    def _is_in_solution(self, formula: Formula) -> bool:
        candidates = [formula]
        if len(formula) == 1 and not formula[0].below:  # two divisors may be multiplied first
            candidates.append([formula[0].inverted()])
        return any(_is_part(part, whole) for whole in self._of_step.values() for part in candidates)

    def _of_node(self, node: Node) -> Formula:
        if node.operator == "neg":
            return _negated(self._of_node(node.operands[0]))
        if node.operator:
            return self._of_step[node]
        return _signed([self._spelling(size_of(node.value))], node.value)

    def _as_product(self, node: Node) -> Formula:
        """With each sum in it kept whole, as a divisor must be."""
        if node.operator == "neg":
            return _negated(self._as_product(node.operands[0]))
        if len(formula := self._of_node(node)) == 1:
            return formula
        if node.operator not in ("*", "/"):
            return _whole(node.value)
        if node not in self._products:
            left, right = node.operands
            product = _combine(node.operator, self._as_product(left), self._as_product(right), right.value)
            self._products[node] = product or _whole(node.value)
        return self._products[node]

    def _spelling(self, size: Real) -> Term:
        """One spelling for a number that has several: 15% is 15/100, and 0.25 is 1/4."""
        if size in self._percentages:
            return Term(1, (self._percentages[size],), (100,))
        if 1 / LARGEST_FLOAT < size < 1 and float(size_of(1 / size)).is_integer():
            return Term(1, (), (size_of(1 / size),))
        return Term(1) if size == 1 else Term(1, (size,))

    def _learn_number(self, size: Real) -> None:
        term = self._spelling(size)
        self._learn(size, [term])
        if reciprocal := compute("/", 1, size):  # to halve is to multiply by 0.5
            self._learn(reciprocal, [term.inverted()])

    def _learn(self, value: Real, formula: Formula, size: Real | None = None) -> None:
        formulas = self._of_size.setdefault(size_of(value) if size is None else size, [])
        positive = _signed(formula, value)
        if positive not in formulas and len(formulas) < _MOST_FORMULAS:
            formulas.append(positive)


def _doubled_by(step: Step) -> Operand | None:
    left, right = step.operands[0], step.operands[-1]
    if step.operator == "+" and left.value == right.value:
        return left
    if step.operator == "*" and 2 in (left.value, right.value):
        return right if left.value == 2 else left
    return None


def _combine(operator: str, left: Formula, right: Formula, right_value: Real) -> Formula | None:
    """None for what cannot be multiplied out, such as a root, and for what grows too long."""
    if operator == "+":
        return _limited(left + right)
    if operator == "-":
        return _limited(left + _negated(right))
    if operator == "*":
        return _multiplied(left, right)
    if operator == "/":
        (divisor,) = right if len(right) == 1 else _whole(right_value)
        return _multiplied(left, [divisor.inverted()])
    if operator != "^" or not isinstance(right_value, int) or not 1 <= right_value <= _MOST_FACTORS:
        return None
    power: Formula | None = left
    for _ in range(right_value - 1):
        power = power and _multiplied(power, left)
    return power


def _multiplied(left: Formula, right: Formula) -> Formula | None:
    if len(left) * len(right) > _MOST_TERMS:
        return None
    return _limited([one.times(other) for one in left for other in right])


def _limited(formula: Formula) -> Formula | None:
    is_short = len(formula) <= _MOST_TERMS and all(len(t.above) + len(t.below) <= _MOST_FACTORS for t in formula)
    return formula if is_short else None


def _whole(value: Real) -> Formula:
    return _signed([Term(1, (size_of(value),))], value)


def _signed(formula: Formula, value: Real) -> Formula:
    return _negated(formula) if value < 0 else formula


def _negated(formula: Formula) -> Formula:
    return [Term(-term.sign, term.above, term.below) for term in formula]


def _is_part(part: Formula, whole: Formula) -> bool:
    if len(part) > len(whole):
        return False
    for term in whole:
        factor = term.without(part[0])
        if factor is not None and Counter(factor.times(each) for each in part) <= Counter(whole):
            return True
    return False


def _remove(numbers: tuple[Real, ...], among: tuple[Real, ...]) -> tuple[Real, ...] | None:
    rest = list(among)
    for number in numbers:
        if number not in rest:
            return None
        rest.remove(number)
    return tuple(rest)
