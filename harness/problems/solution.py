"""A reference solution as a graph of arithmetic steps. The text is parsed, and never run."""

import ast
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

MAX_LENGTH = 20_000
MAX_DEPTH = 200
_MAX_BITS = 13_000
_OPERATORS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_SPELLINGS = str.maketrans(
    {"^": "**", "×": "*", "·": "*", "÷": "/", "−": "-", "–": "-", "²": "**2", "³": "**3", "\n": " "}
)
_TIDYING = (
    (re.compile(r"√\s*([\d.]+)"), r"sqrt(\1)"),
    (re.compile(r"√"), "sqrt"),
    (re.compile(r"(?<=\d),(?=\d{3}\b)"), ""),
    (re.compile(r"(?<=\d),(?=\d)"), "."),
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
        return max((step.depth for step in self.steps), default=0)

    @property
    def values(self) -> list[complex | Real]:
        return [
            complex(real.value if real else 0, imaginary.value) if imaginary else real.value if real else 0
            for real, imaginary in self.results
        ]


def parse_solution(solution: str | Sequence[str]) -> Solution:
    return _parse((solution,) if isinstance(solution, str) else tuple(solution))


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
    if max(abs(a.numerator), a.denominator).bit_length() * abs(int(b)) > 2 * _MAX_BITS and abs(a) not in (0, 1):
        raise OverflowError
    return a ** int(b) if b >= 0 else Fraction(a) ** int(b)


def to_real(value: Exact) -> Real:
    return value if isinstance(value, int | float) else int(value) if value.denominator == 1 else float(value)


@lru_cache(maxsize=4096)
def _parse(expressions: tuple[str, ...]) -> Solution:
    builder = _Builder()
    results = []
    for expression in expressions:
        if len(expression) > MAX_LENGTH:
            raise UnreadableSolution(f"it is longer than {MAX_LENGTH:,} characters")
        text = expression.translate(_SPELLINGS).strip()
        for pattern, replacement in _TIDYING if _NEEDS_TIDYING.search(text) else ():
            text = pattern.sub(replacement, text)
        try:
            results.append(builder.build(ast.parse(text, mode="eval").body, 0))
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
    nodes = builder.nodes.values()
    steps = [node for node in nodes if node.operator not in ("", "neg")]
    return Solution(steps, [node.value for node in nodes if not node.operator], results)


Pair = tuple[Node | None, Node | None]  # real and imaginary parts; None is a part that is absent


class _Builder:
    def __init__(self) -> None:
        self.nodes: dict[tuple[object, ...], Node] = {}

    def build(self, tree: ast.expr, depth: int) -> Pair:
        if depth > MAX_DEPTH:
            raise RecursionError
        if isinstance(tree, ast.BinOp) and type(tree.op) in _OPERATORS:
            left, right = self.build(tree.left, depth + 1), self.build(tree.right, depth + 1)
            operator = _OPERATORS[type(tree.op)]
            if left[0] and right[0] and not (left[1] or right[1]):
                return self._step(operator, left[0], right[0]), None
            return self._complex_step(operator, left, right)
        if isinstance(tree, ast.Constant) and isinstance(tree.value, int | float) and not isinstance(tree.value, bool):
            return self._number(tree.value if isinstance(tree.value, int) else Fraction(repr(tree.value))), None
        if isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.USub | ast.UAdd):
            real, imaginary = self.build(tree.operand, depth + 1)
            return (
                (self._negated(real), self._negated(imaginary)) if isinstance(tree.op, ast.USub) else (real, imaginary)
            )
        if isinstance(tree, ast.Name) and tree.id in ("i", "I", "pi"):
            return (self._number(math.pi), None) if tree.id == "pi" else (None, self._number(1))
        if isinstance(tree, ast.Call) and getattr(tree.func, "id", "") == "sqrt" and len(tree.args) == 1:
            real, imaginary = self.build(tree.args[0], depth + 1)
            if real and not imaginary and not tree.keywords:
                opposite = self._negated(real) if real.value < 0 else None
                return (None, self._step("sqrt", opposite)) if opposite else (self._step("sqrt", real), None)
        raise UnreadableSolution(f"`{ast.unparse(tree)[:40]}` is none of: a number, + - * / **, sqrt(...), pi, i")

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
        return self._step(operator, a, b) if a and b else a or (self._negated(b) if operator == "-" else b)

    def _product(self, a: Node | None, b: Node | None) -> Node | None:
        if not (a and b):
            return None
        return b if a.value == 1 else a if b.value == 1 else self._step("*", a, b)

    def _number(self, exact: Exact) -> Node:
        value = to_real(exact)
        return self.nodes.setdefault(("", value), Node("", (), value if isinstance(value, int) else exact, value, 0))

    def _negated(self, node: Node | None) -> Node | None:
        if node is None:
            return None
        if not node.operator:
            return self._number(-node.exact)
        return self.nodes.setdefault(("neg", node), Node("neg", (node,), -node.exact, -node.value, node.depth))

    def _step(self, operator: str, *operands: Node) -> Node:
        key = (operator, *operands)
        if key not in self.nodes:
            exact = apply(operator, *[node.exact for node in operands])
            if not isinstance(exact, float) and max(abs(exact.numerator), exact.denominator).bit_length() > _MAX_BITS:
                raise OverflowError
            depth = 1 + max(operands[0].depth, operands[-1].depth)
            self.nodes[key] = Node(operator, operands, exact, to_real(exact), depth)
        return self.nodes[key]
