"""Comparing the numbers that pass between a model and its tools."""

import math
from fractions import Fraction

from harness.datasets.solution import MAX_BITS, Exact, Real, apply, to_real

LARGEST_FLOAT = 10**300


def as_number(value: object) -> Real | None:
    """A JSON value as a finite number, with 4.0 as 4."""
    if type(value) is int:
        return value
    if type(value) is not float or not math.isfinite(value):
        return None
    if value.is_integer() and abs(value) < 1e15:
        return int(value)
    return value


def size_of(value: Exact) -> Real:
    """A number's key for look-ups: without its sign, and without a float's last digits.

    The sign is left out because `49 + 24` is as good a way as `49 - (-24)`.
    """
    if type(value) is int:
        return abs(value)
    real = abs(to_real(value))
    return real if isinstance(real, int) else float(f"{real:.12g}")


def exact_of(number: Real) -> Exact:
    """0.1 means one tenth, and not the nearest binary fraction."""
    return number if isinstance(number, int) else Fraction(repr(number))


def with_sign_of(model: Real, number: Exact) -> Exact:
    return number if (number < 0) == (model < 0) else -number


def exact_result(operator: str, values: list[Exact]) -> Exact | None:
    """None where the step has no real result of a fair size."""
    try:
        value = apply(operator, *values)
        if type(value) is int:
            return value if value.bit_length() <= 2 * MAX_BITS else None
        real = to_real(value)
    except (ArithmeticError, ValueError):
        return None
    if isinstance(real, int):
        return real
    if not abs(real) < LARGEST_FLOAT:
        return None
    is_unwieldy = isinstance(value, Fraction) and value.denominator.bit_length() > MAX_BITS
    return real if is_unwieldy else value


def same_number(a: Exact, b: Exact) -> bool:
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-9)
    return size_of(a) == size_of(b) and (a < 0) == (b < 0)


def last_place(number: Real) -> float:
    """The worth of the last digit as it is written: 0.01 for 2.75."""
    text = repr(abs(number))
    if "e" in text:
        text = f"{abs(number):.17f}".rstrip("0")
    return 10.0 ** -len(text.partition(".")[2])


def is_rounding(short: Real, full: Real) -> bool:
    """Whether `short` is `full` rounded or cut off, with two digits or more left. Signs are ignored."""
    short, full = abs(short), abs(full)
    if short >= LARGEST_FLOAT or full >= LARGEST_FLOAT:
        return False
    if isinstance(full, int):
        return isinstance(short, float) and abs(short - full) <= 1e-14 * full
    unit = last_place(short)
    if short < 10 * unit:
        return False
    return -0.5000001 * unit <= full - short < unit or size_of(short) == size_of(full)


def is_stated(value: Real, stated: list[Real]) -> bool:
    """Whether a reply with these numbers gives this value, perhaps rounded."""
    size = size_of(value)
    return any(size_of(number) == size or is_rounding(number, value) for number in stated)
