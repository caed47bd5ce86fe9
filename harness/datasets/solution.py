"""A reference solution as a graph of arithmetic steps. The text is parsed, and never run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from harness.mathtext.expressions import (
    MAX_DEPTH,
    MAX_LENGTH,
    Exact,
    NotArithmetic,
    Real,
    apply,
    calculate,
    plain_expression,
    to_real,
)
from harness.mathtext.numbers import TooLarge


class UnreadableSolution(ValueError):
    pass


@dataclass(slots=True, eq=False)
class Node:
    """A number (`operator` is empty), a change of sign ("neg"), or a step that a tool could do."""

    operator: str
    operands: tuple["Node", ...]
    exact: Exact
    value: Real
    depth: int


@dataclass(slots=True)
class Solution:
    """`steps` are in an order in which they can be done, and a step used twice is there once.

    `results` holds the real and the imaginary part of each expression, since tools take real numbers.
    """

    steps: list[Node]
    constants: list[Real]
    results: list[tuple[Node | None, Node | None]]

    @property
    def depth(self) -> int:
        return max([step.depth for step in self.steps], default=0)

    @property
    def values(self) -> list[complex | Real]:
        values: list[complex | Real] = []
        for real, imaginary in self.results:
            real_value = real.value if real else 0
            values.append(complex(real_value, imaginary.value) if imaginary else real_value)
        return values


def parse_solution(solution: str | Sequence[str]) -> Solution:
    return _parse((solution,) if isinstance(solution, str) else tuple(solution))


def taking_as_given(solution: Solution, values: Collection[Real]) -> Solution:
    """The same solution, without the work that leads to these values on its way."""
    builder = _Builder()
    results = [(builder.copy(real, values), builder.copy(imaginary, values)) for real, imaginary in solution.results]
    return builder.solution(results)


@lru_cache(maxsize=4096)
def _parse(expressions: tuple[str, ...]) -> Solution:
    builder = _Builder()
    results = []
    for expression in expressions:
        if len(expression) > MAX_LENGTH:
            raise UnreadableSolution(f"it is longer than {MAX_LENGTH:,} characters")
        try:
            results.append(calculate(plain_expression(expression), builder.number, builder.operate))
        except RecursionError:
            raise UnreadableSolution(f"it is nested more than {MAX_DEPTH} deep") from None
        except ZeroDivisionError:
            raise UnreadableSolution("it divides by zero") from None
        except (OverflowError, TooLarge):
            raise UnreadableSolution("a number in it is too large") from None
        except UnreadableSolution:
            raise
        except ValueError:
            raise UnreadableSolution("it is not an arithmetic expression of + - * / **, sqrt(...), pi and i") from None
    return builder.solution(results)


Pair = tuple[Node | None, Node | None]  # real and imaginary parts; None is a part that is absent


class _Builder:
    def __init__(self) -> None:
        self.nodes: dict[object, Node] = {}  # a number by its value, and a step by its operator and operands

    def number(self, value: Exact | complex) -> Pair:
        return (None, self._number(1)) if isinstance(value, complex) else (self._number(value), None)

    def operate(self, operator: str, *operands: Pair) -> Pair:
        (a, b), (c, d) = operands[0], operands[-1]
        if operator == "neg":
            return self._negated(a), self._negated(b)
        if operator not in ("+", "-", "*", "/", "^", "sqrt"):
            raise NotArithmetic(operator)
        if b or d or not (a and c):
            return self._complex_step(operator, (a, b), (c, d))
        if operator != "sqrt":
            return self._step(operator, a, c), None
        if a.value < 0 and (opposite := self._negated(a)):
            return None, self._step("sqrt", opposite)
        return self._step("sqrt", a), None

    def copy(self, node: Node | None, given: Collection[Real]) -> Node | None:
        """A node of another solution, with a plain number for each operand whose value is given."""
        if node is None:
            return None
        if not node.operator:
            return self._number(node.exact)
        copies = [self._number(part.exact) if part.value in given else self.copy(part, given) for part in node.operands]
        if node.operator == "neg":
            return self._negated(copies[0])
        return self._step(node.operator, *filter(None, copies))

    def solution(self, results: list[Pair]) -> Solution:
        nodes = self.nodes.values()
        steps = [node for node in nodes if node.operator not in ("", "neg")]
        return Solution(steps, [node.value for node in nodes if not node.operator], results)

    def _complex_step(self, operator: str, left: Pair, right: Pair) -> Pair:
        (a, b), (c, d) = left, right
        if operator in "+-":
            return self._sum(operator, a, c), self._sum(operator, b, d)
        if operator == "*":
            real = self._sum("-", self._product(a, c), self._product(b, d))
            return real, self._sum("+", self._product(a, d), self._product(b, c))
        if operator == "/" and c and not d:
            return a and self._step("/", a, c), b and self._step("/", b, c)
        raise UnreadableSolution("it divides by a complex number, or takes a power or a root of one")

    def _sum(self, operator: str, a: Node | None, b: Node | None) -> Node | None:
        if a and b:
            return self._step(operator, a, b)
        if b and operator == "-":
            return self._negated(b)
        return a or b

    def _product(self, a: Node | None, b: Node | None) -> Node | None:
        if not (a and b):
            return None
        if a.value == 1:
            return b
        if b.value == 1:
            return a
        return self._step("*", a, b)

    def _number(self, exact: Exact) -> Node:
        value = exact if type(exact) is int else to_real(exact)
        node = self.nodes.get(value)
        if node is None:
            node = self.nodes[value] = Node("", (), value if type(value) is int else exact, value, 0)
        return node

    def _negated(self, node: Node | None) -> Node | None:
        if node is None:
            return None
        if not node.operator:
            return self._number(-node.exact)
        return self.nodes.setdefault(("neg", node), Node("neg", (node,), -node.exact, -node.value, node.depth))

    def _step(self, operator: str, *operands: Node) -> Node:
        key = (operator, operands)
        node = self.nodes.get(key)
        if node is None:
            first, last = operands[0], operands[-1]
            exact = apply(operator, first.exact, last.exact)
            if isinstance(exact, complex):
                raise UnreadableSolution("it takes a root of a negative number by a power")
            if (depth := 1 + max(first.depth, last.depth)) > MAX_DEPTH:
                raise RecursionError
            node = self.nodes[key] = Node(operator, operands, exact, to_real(exact), depth)
        return node
