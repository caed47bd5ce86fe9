"""Arithmetic in plain text or LaTeX: the one parser and evaluator, for answers, solutions and calculators.

`calculate` reads an expression, and `apply` does one operation. No text is ever run as code.
"""

import cmath
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Generic, TypeVar

from harness.mathtext.numbers import (
    MAX_DIGITS,
    POINT_NUMBER,
    TooLarge,
    plain_number,
    value_and_places,
    with_plain_numbers,
)

Real = int | float
Exact = int | Fraction | float  # a float only where it is irrational, or was given as one
Value = Fraction | complex  # of an answer: exact where it is rational
T = TypeVar("T")

MAX_BITS = int(MAX_DIGITS * math.log2(10))
MAX_LENGTH = 20_000
MAX_DEPTH = 200
_MOST_TOKENS_IN_AN_ANSWER = 200

_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "//": 2, "%": 2, "^": 3}
_CLOSERS = {"(": ")", "{": "}", "[": "]"}
_CONSTANTS: dict[str, float | complex] = {"\\pi": math.pi, "pi": math.pi, "e": math.e, "i": 1j}
_FUNCTIONS = ("abs", "round", "floor", "ceil", "int", "float", "min", "max", "sum", "prod", "pow", "power")
_STARTS_A_FACTOR = frozenset(("(", "{", "\\sqrt", "sqrt", "\\frac", *_CONSTANTS))
_FUNCTION = rf"(?:{'|'.join(_FUNCTIONS)})(?=\()"
_TOKEN = re.compile(rf"[-+^()]|{POINT_NUMBER}|//|\\[a-zA-Z]+|sqrt|pi|{_FUNCTION}|\S")

_RATIO = re.compile(r"(-?[0-9]{1,99})(?:/([1-9][0-9]{0,99}))?")
_SCIENTIFIC = re.compile(r"([-+]?\d+(?:\.\d+)?) ?[*x] ?10 ?\^ ?[{(]?([-+]?\d+)[})]?")
_MIXED = re.compile(r"(?<![\d.^_/])(\d+)(?: ?\\frac ?\{(\d+)\}\{(\d+)\}| ?\\frac ?(\d)(\d)| (\d+)/(\d+))(?![\d.])")
_SHORT_FRACTION = re.compile(r"\\frac ?(?:(\d)|\{(\d+)\}) ?(\d)|\\frac ?(\d)(?= ?\{)")
_REPEATING = re.compile(r"(\d*)\.(\d*)\\(?:overline|bar)\{(\d+)\}")
_MAY_HAVE_SHORTHAND = re.compile(r"\\|\d \d")
_DIVIDES_TWICE = re.compile(r"/[\d. ]+/")

_SIGNS = str.maketrans({"×": "*", "·": "*", "÷": "/", "−": "-", "–": "-", "²": "^2", "³": "^3", "√": "sqrt", "π": "pi"})
_SPELLINGS = re.compile(r"\b(?:math|Math|np|numpy)\.|(?<=\d)\.(?![\d.])|P?I\b")
_HAS_ARGUMENTS = re.compile(_FUNCTION)


class NotArithmetic(ValueError):
    """The message is the part of the text that cannot be read, if it is one part."""


def apply(operator: str, a: Exact | complex, b: Exact | complex = 0) -> Exact | complex:
    """One operation. Raises OverflowError past `MAX_DIGITS`, and ZeroDivisionError."""
    value: Exact | complex
    if operator == "+":
        value = a + b
    elif operator == "-":
        value = a - b
    elif operator == "*":
        value = a * b
    elif operator == "/" and type(a) is int and type(b) is int:
        value = a // b if a % b == 0 else Fraction(a, b)
    elif operator == "/":
        value = a / b
    elif operator == "neg":
        value = -a
    elif operator in ("^", "sqrt"):
        value = _power(a, b if operator == "^" else Fraction(1, 2))
    else:
        raise NotArithmetic(operator)
    if _is_too_large(value):
        raise OverflowError
    return value


def _is_too_large(value: Exact | complex) -> bool:
    if isinstance(value, int):
        return value.bit_length() > MAX_BITS
    if isinstance(value, float | complex):
        return not cmath.isfinite(value)
    return max(value.numerator.bit_length(), value.denominator.bit_length()) > MAX_BITS


def _power(base: Exact | complex, exponent: Exact | complex) -> Exact | complex:
    if isinstance(base, int | Fraction) and isinstance(exponent, int | Fraction):
        if math.log10(max(abs(base.numerator), base.denominator)) * math.fabs(exponent) > MAX_DIGITS:
            raise OverflowError
        if exponent.denominator == 1:
            return (base if exponent >= 0 else Fraction(base)) ** exponent.numerator
        if exponent == 0.5:
            root = Fraction(math.isqrt(abs(base.numerator)), math.isqrt(base.denominator))
            if root * root == base:
                return root.numerator if root.denominator == 1 else root
        if base < 0 and exponent.denominator % 2:  # an odd root of a negative number is the real one
            root_size = math.pow(abs(float(base)), exponent)
            return -root_size if exponent.numerator % 2 else root_size
    if isinstance(base, complex) or isinstance(exponent, complex) or (base <= 0 and exponent != int(exponent)):
        value = cmath.sqrt(base) if exponent == 0.5 else complex(base) ** complex(exponent)
        return value if value else 0
    return math.sqrt(base) if exponent == 0.5 else math.pow(base, exponent)


def to_real(value: Exact) -> Real:
    if isinstance(value, (int, float)):
        return value
    return value.numerator if value.denominator == 1 else value.numerator / value.denominator


def plain_expression(text: str) -> str:
    """Arithmetic as people type it, with `×`, `√`, `math.pi` or `0,125`, in the notation that `calculate` reads."""
    if not text.isascii():
        text = text.translate(_SIGNS)
    if "." in text or "I" in text:
        text = _SPELLINGS.sub(lambda match: "" if match[0].endswith(".") else match[0].lower(), text)
    if "," not in text:
        return text
    # In `max(1,200)`, the comma is no part of a number.
    return text.replace(",", ", ") if _HAS_ARGUMENTS.search(text) else with_plain_numbers(text)


def calculate(text: str, number: Callable[[Exact | complex], T], operate: Callable[..., T]) -> T:
    """Work an expression out in the caller's terms, such as values or the steps of a solution.

    `number(value)` is called for each number, and `operate(operator, *operands)` for each operation, in an order
    in which they can be done. An operator is one of `apply`'s, `//`, `%`, or a function's name.
    Raises NotArithmetic, TooLarge, and RecursionError past `MAX_DEPTH`.
    """
    return _Parser(_tokens(text), number, operate).whole()


def _tokens(text: str) -> list[str]:
    if _MAY_HAVE_SHORTHAND.search(text):
        text = _REPEATING.sub(_repeating_decimal, _MIXED.sub(_mixed_number, text))
        text = _SHORT_FRACTION.sub(lambda m: "\\frac" + "".join(f"{{{g}}}" for g in m.groups() if g), text)
    return _TOKEN.findall(text.replace("**", "^"))


def _mixed_number(match: re.Match[str]) -> str:
    whole, top, bottom = (int(group) for group in match.groups() if group)
    return f"({whole * bottom + top}/{bottom})" if top < bottom else match[0]


def _repeating_decimal(match: re.Match[str]) -> str:
    fixed, cycle = (match[1] or "0") + match[2], match[3]
    return f"({int(fixed + cycle) - int(fixed)}/{10 ** len(match[2]) * (10 ** len(cycle) - 1)})"


class _Parser(Generic[T]):
    """Precedence climbing. `places` gathers how many decimal places each number with a point is written to."""

    def __init__(self, tokens: list[str], number: Callable[[Exact | complex], T], operate: Callable[..., T]) -> None:
        self.places: list[int] = []
        self._tokens = ["", *reversed(tokens)]
        self._number, self._operate = number, operate
        self._depth = 0

    def whole(self) -> T:
        value = self._expression(1)
        self._expect("")
        return value

    def _expect(self, token: str) -> None:
        if (found := self._tokens.pop()) != token:
            raise NotArithmetic(found)

    def _expression(self, lowest: int) -> T:
        """As far as its operators have at least this precedence."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise RecursionError
        tokens = self._tokens
        value = self._operand()
        while True:
            is_implied = tokens[-1] in _STARTS_A_FACTOR
            precedence = 2 if is_implied else _PRECEDENCE.get(tokens[-1], 0)
            if precedence < lowest:
                self._depth -= 1
                return value
            operator = "*" if is_implied else tokens.pop()
            value = self._operate(operator, value, self._expression(min(precedence + 1, _PRECEDENCE["^"])))

    def _operand(self) -> T:
        token = self._tokens.pop()
        if token.isdecimal() and len(token) <= MAX_DIGITS:
            return self._number(int(token))
        if token in _CLOSERS:
            inner = self._expression(1)
            self._expect(_CLOSERS[token])
            return inner
        if token in ("-", "+"):
            value = self._expression(_PRECEDENCE["^"])
            return self._operate("neg", value) if token == "-" else value
        if token in ("\\sqrt", "sqrt"):
            if self._tokens[-1] != "[":
                return self._operate("sqrt", self._operand())
            exponent = self._operate("/", self._number(1), self._operand())
            return self._operate("^", self._operand(), exponent)
        if token == "\\frac":
            return self._operate("/", self._operand(), self._operand())
        if token in _CONSTANTS:
            return self._number(_CONSTANTS[token])
        if token in _FUNCTIONS:
            return self._operate(token, *self._arguments())
        return self._literal(token)

    def _arguments(self) -> list[T]:
        """`sum(1, 2)` and `sum([1, 2])` have the same."""
        closers = [_CLOSERS[self._tokens.pop()]]
        if self._tokens[-1] == "[":
            closers.insert(0, _CLOSERS[self._tokens.pop()])
        arguments = [self._expression(1)]
        while self._tokens[-1] == ",":
            self._tokens.pop()
            arguments.append(self._expression(1))
        for closer in closers:
            self._expect(closer)
        return arguments

    def _literal(self, token: str) -> T:
        if (plain := plain_number(token)) is None:
            raise NotArithmetic(token)
        value, places = value_and_places(plain)
        if places is not None:
            self.places.append(places)
        return self._number(value.numerator if value.denominator == 1 else value)


@dataclass(slots=True, frozen=True)
class Number:
    """An answer's value. `places` counts the decimal places written, and is None where no decimal point was.

    `unfinished` marks arithmetic that is left to do, such as `182 * 37`.
    """

    value: Value
    places: int | None = None
    unfinished: bool = False


def evaluate(text: str, decimal_comma: bool = False) -> Number | None:
    """None if the text is not a number. Raises TooLarge where working it out could take for ever."""
    text = text.strip()
    if ratio := _RATIO.fullmatch(text):
        return Number(Fraction(int(ratio[1]), int(ratio[2] or 1)))
    if scientific := _SCIENTIFIC.fullmatch(text):
        text = f"{scientific[1]}e{scientific[2]}"
    if plain := plain_number(text, decimal_comma):
        return Number(*value_and_places(plain))
    try:
        return _evaluate_expression(text)
    except OverflowError:
        raise TooLarge from None
    except (ValueError, ZeroDivisionError, RecursionError):
        return None


def _evaluate_expression(text: str) -> Number:
    """Each part is a value, and whether it is made of plain numbers, with no power, root or constant."""
    unfinished = False

    def operate(operator: str, *parts: tuple[Exact | complex, bool]) -> tuple[Exact | complex, bool]:
        nonlocal unfinished
        is_plain = operator not in ("^", "sqrt") and all(plain for _, plain in parts)
        if is_plain and (operator in ("+", "-", "*") or (operator == "/" and _DIVIDES_TWICE.search(text))):
            unfinished = True
        return apply(operator, parts[0][0], parts[-1][0]), is_plain

    if len(tokens := _tokens(text)) > _MOST_TOKENS_IN_AN_ANSWER:
        raise NotArithmetic
    parser = _Parser(tokens, lambda value: (value, isinstance(value, int | Fraction)), operate)
    value, _ = parser.whole()
    exact = Fraction(value) if isinstance(value, int | Fraction) else complex(value)
    return Number(exact, max(parser.places, default=None), unfinished)
