"""A reference solution as a graph of arithmetic steps. The text is parsed, and never run."""

import ast
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

MAX_LENGTH = 20_000
MAX_DEPTH = 200
MAX_BITS = 13_000
_TOO_LARGE = 2**MAX_BITS
OPERATORS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_SPELLINGS = str.maketrans(
    {"^": "**", "×": "*", "·": "*", "÷": "/", "−": "-", "–": "-", "²": "**2", "³": "**3", "\n": " "}
)
_ARGUMENT_LIST = re.compile(r"[a-z](?<!sqrt)\(|\[")  # in `max(1,200)`, the comma is no part of a number
_COMMAS = (
    (re.compile(r"(?<=\d),(?=\d{3}\b)"), ""),
    (re.compile(r"(?<=\d),(?=\d)"), "."),
)
_TIDYING = (
    (re.compile(r"√\s*([\d.]+)"), r"sqrt(\1)"),
    (re.compile(r"√"), "sqrt"),
    (re.compile(r"(?<![\d.])0+(?=\d)"), ""),
    (re.compile(r"(?<=[\d)])\s*(?=\(|sqrt|[iI]\b)"), "*"),
)
_NEEDS_TIDYING = re.compile(r"[√,]|\b0\d|[\d)]\s*[(siI]")

Real = int | float
Exact = int | Fraction | float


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


def as_python(expression: str) -> str:
    """Arithmetic as people write it, with `^`, `×`, `√`, `1,000` or `2(3 + 4)`, in Python's notation."""
    text = expression.strip()
    if not text.isascii() or "^" in text or "\n" in text:
        text = text.translate(_SPELLINGS)
    if not _NEEDS_TIDYING.search(text):
        return text
    has_argument_lists = _ARGUMENT_LIST.search(text)
    for pattern, replacement in _TIDYING if has_argument_lists else _COMMAS + _TIDYING:
        text = pattern.sub(replacement, text)
    return text


def apply(operator: str, a: Exact, b: Exact = 0) -> Exact:
    """One step of arithmetic. Raises ArithmeticError or ValueError where it has no real result of fair size."""
    if operator == "+":
        return a + b
    if operator == "-":
        return a - b
    if operator == "*":
        return a * b
    if operator == "/":
        if isinstance(a, float) or isinstance(b, float):
            return a / b
        return a // b if a % b == 0 else Fraction(a, b)
    if operator == "sqrt":
        root = math.isqrt(a) if isinstance(a, int) else math.sqrt(a)
        return root if root * root == a else math.sqrt(a)
    if isinstance(a, float) or b != int(b):
        return math.pow(a, b)
    if max(abs(a.numerator), a.denominator).bit_length() * abs(int(b)) > 2 * MAX_BITS and abs(a) not in (0, 1):
        raise OverflowError
    return a ** int(b) if b >= 0 else Fraction(a) ** int(b)


def to_real(value: Exact) -> Real:
    if isinstance(value, (int, float)):
        return value
    return value.numerator if value.denominator == 1 else value.numerator / value.denominator


@lru_cache(maxsize=4096)
def _parse(expressions: tuple[str, ...]) -> Solution:
    builder = _Builder()
    results = []
    for expression in expressions:
        if len(expression) > MAX_LENGTH:
            raise UnreadableSolution(f"it is longer than {MAX_LENGTH:,} characters")
        try:
            results.append(builder.build(ast.parse(as_python(expression), mode="eval").body, 0))
        except UnreadableSolution:
            raise
        except (RecursionError, MemoryError):
            raise UnreadableSolution(f"it is nested more than {MAX_DEPTH} deep") from None
        except ZeroDivisionError:
            raise UnreadableSolution("it divides by zero") from None
        except OverflowError:
            raise UnreadableSolution("a number in it is too large") from None
        except (SyntaxError, ValueError) as error:
            nested = "too many nested" in str(error)
            cause = f"it is nested more than {MAX_DEPTH} deep" if nested else "it is not an arithmetic expression"
            raise UnreadableSolution(cause) from None
    return builder.solution(results)


Pair = tuple[Node | None, Node | None]  # real and imaginary parts; None is a part that is absent


class _Builder:
    def __init__(self) -> None:
        self.nodes: dict[object, Node] = {}  # a number by its value, and a step by its operator and operands

    def build(self, tree: ast.expr, depth: int) -> Pair:
        if type(tree) is ast.Constant and type(tree.value) is int:
            return self._number(tree.value), None
        if depth > MAX_DEPTH:
            raise RecursionError
        if type(tree) is ast.BinOp and (operator := OPERATORS.get(type(tree.op))):
            left, left_imaginary = self.build(tree.left, depth + 1)
            right, right_imaginary = self.build(tree.right, depth + 1)
            if left and right and not left_imaginary and not right_imaginary:
                return self._step(operator, left, right), None
            return self._complex_step(operator, (left, left_imaginary), (right, right_imaginary))
        return self._build_rarer(tree, depth)

    def _build_rarer(self, tree: ast.expr, depth: int) -> Pair:
        match tree:
            case ast.UnaryOp(ast.USub(), operand):
                real, imaginary = self.build(operand, depth + 1)
                return self._negated(real), self._negated(imaginary)
            case ast.Call(ast.Name("sqrt"), [argument], []):
                real, imaginary = self.build(argument, depth + 1)
                if real and not imaginary:
                    return self._root(real)
            case ast.Constant(float(number)):
                return self._number(Fraction(repr(number))), None
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.build(operand, depth + 1)
            case ast.Name("pi"):
                return self._number(math.pi), None
            case ast.Name("i" | "I"):
                return None, self._number(1)
        raise UnreadableSolution(f"`{ast.unparse(tree)[:40]}` is none of: a number, + - * / **, sqrt(...), pi, i")

    def _root(self, node: Node) -> Pair:
        if node.value < 0 and (opposite := self._negated(node)):
            return None, self._step("sqrt", opposite)
        return self._step("sqrt", node), None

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
        raise UnreadableSolution("it divides by a complex number, or takes a power of one")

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
            if not isinstance(exact, float) and max(abs(exact.numerator), exact.denominator) >= _TOO_LARGE:
                raise OverflowError
            depth = 1 + max(first.depth, last.depth)
            node = self.nodes[key] = Node(operator, operands, exact, to_real(exact), depth)
        return node
