"""The value of a numeric expression in normalised notation. This is the fast path of grading."""

import cmath
import math
import re
from dataclasses import dataclass
from fractions import Fraction

from harness.mathtext.numbers import MAX_DIGITS, POINT_NUMBER, TooLarge, plain_number, value_and_places

_MAX_TOKENS = 200
_RATIO = re.compile(r"(-?[0-9]{1,99})(?:/([1-9][0-9]{0,99}))?")
_TOKEN = re.compile(rf"{POINT_NUMBER}|\\[a-zA-Z]+|sqrt|pi|\*\*|\S")
_MIXED = re.compile(r"(?<![\d.^_/])(\d+)(?: ?\\frac ?\{(\d+)\}\{(\d+)\}| ?\\frac ?(\d)(\d)| (\d+)/(\d+))(?![\d.])")
_SHORT_FRACTION = re.compile(r"\\frac ?(?:(\d)|\{(\d+)\}) ?(\d)|\\frac ?(\d)(?= ?\{)")
_SCIENTIFIC = re.compile(r"([-+]?\d+(?:\.\d+)?) ?[*x] ?10 ?\^ ?[{(]?([-+]?\d+)[})]?")
_REPEATING = re.compile(r"(\d*)\.(\d*)\\(?:overline|bar)\{(\d+)\}")
_CONSTANTS = {"\\pi": complex(math.pi), "pi": complex(math.pi), "e": complex(math.e), "i": 1j}
_CLOSERS = {"(": ")", "{": "}", "[": "]"}

Value = Fraction | complex  # exact where it is rational


@dataclass(slots=True, frozen=True)
class Number:
    """`places` counts the decimal places written, and is None where no decimal point was.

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
        text = _REPEATING.sub(_repeating_decimal, _MIXED.sub(_mixed_number, text))
        text = _SHORT_FRACTION.sub(lambda m: "\\frac" + "".join(f"{{{g}}}" for g in m.groups() if g), text)
        return _Parser(_TOKEN.findall(text)).number()
    except OverflowError:
        raise TooLarge from None
    except (ValueError, ZeroDivisionError, RecursionError):
        return None


def _mixed_number(match: re.Match[str]) -> str:
    whole, top, bottom = (int(group) for group in match.groups() if group)
    return f"({whole * bottom + top}/{bottom})" if top < bottom else match[0]


def _repeating_decimal(match: re.Match[str]) -> str:
    fixed, cycle = (match[1] or "0") + match[2], match[3]
    return f"({int(fixed + cycle) - int(fixed)}/{10 ** len(match[2]) * (10 ** len(cycle) - 1)})"


class _Parser:
    """Recursive descent. Each rule returns a value, and whether it is built of plain numbers alone."""

    def __init__(self, tokens: list[str]) -> None:
        if len(tokens) > _MAX_TOKENS:
            raise ValueError
        self._tokens = ["", *reversed(tokens)]
        self._places: list[int] = []
        self._unfinished = False

    def number(self) -> Number:
        value, _ = self._sum()
        if self._tokens != [""]:
            raise ValueError
        if isinstance(value, complex) and not cmath.isfinite(value):
            raise TooLarge
        return Number(value, max(self._places, default=None), self._unfinished)

    def _take(self, *options: str) -> str:
        return self._tokens.pop() if self._tokens[-1] in options else ""

    def _sum(self) -> tuple[Value, bool]:
        value, plain = self._product()
        while operator := self._take("+", "-"):
            other, other_plain = self._product()
            value = value + other if operator == "+" else value - other
            plain &= other_plain
            self._unfinished |= plain
        return value, plain

    def _product(self) -> tuple[Value, bool]:
        value, plain = self._signed()
        divisions = 0
        while (operator := self._take("*", "/")) or self._starts_factor():
            other, other_plain = self._signed()
            value = value / other if operator == "/" else value * other
            if isinstance(value, Fraction) and _digits(value) > MAX_DIGITS:
                raise TooLarge
            plain &= other_plain
            divisions += operator == "/"
            self._unfinished |= plain and (operator != "/" or divisions > 1)
        return value, plain

    def _starts_factor(self) -> bool:
        return self._tokens[-1] in ("(", "{", "\\sqrt", "sqrt", "\\frac", *_CONSTANTS)

    def _signed(self) -> tuple[Value, bool]:
        if sign := self._take("+", "-"):
            value, plain = self._signed()
            return -value if sign == "-" else value, plain
        value, plain = self._atom()
        if self._take("^", "**"):
            return _power(value, self._signed()[0]), False
        return value, plain

    def _atom(self) -> tuple[Value, bool]:
        token = self._tokens.pop()
        if token in _CLOSERS:
            inner = self._sum()
            if not self._take(_CLOSERS[token]):
                raise ValueError
            return inner
        if token in _CONSTANTS:
            return _CONSTANTS[token], False
        if token == "\\frac":
            (top, top_plain), (bottom, bottom_plain) = self._atom(), self._atom()
            return top / bottom, top_plain and bottom_plain
        if token in ("\\sqrt", "sqrt"):
            degree = self._atom()[0] if self._tokens[-1] == "[" else Fraction(2)
            return _power(self._atom()[0], 1 / degree), False
        plain = plain_number(token)
        if plain is None:
            raise ValueError
        value, places = value_and_places(plain)
        if places is not None:
            self._places.append(places)
        return value, True


def _digits(value: Fraction) -> float:
    return math.log10(max(abs(value.numerator), value.denominator))


def _power(base: Value, exponent: Value) -> Value:
    if isinstance(base, Fraction) and isinstance(exponent, Fraction):
        if _digits(base) * abs(exponent) > MAX_DIGITS:
            raise TooLarge
        if exponent.denominator == 1:
            return base ** int(exponent)
        if exponent == Fraction(1, 2):
            root = Fraction(math.isqrt(abs(base.numerator)), math.isqrt(base.denominator))
            return root if root * root == base else cmath.sqrt(base)
        if base < 0 and exponent.denominator % 2:  # an odd root of a negative number is the real one
            return complex(-(float(-base) ** float(exponent)) * (1 if exponent.numerator % 2 else -1))
    return complex(base) ** complex(exponent)
