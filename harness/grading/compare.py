"""Whether the answer given is the right one, and why."""

import math
import re
from dataclasses import replace
from fractions import Fraction

from harness.grading import symbolic
from harness.grading.extract import Answer
from harness.grading.items import Item, is_complex, is_equation
from harness.grading.labels import listed_with, pair_by_label
from harness.grading.numbers import Number, Value
from harness.grading.verdict import Finding, Reason

_ENOUGH_DIGITS = 3
_FLOAT_PRECISION, _SURD_PRECISION = 1e-13, 1e-9
_BEYOND_ARITHMETIC = re.compile(r"\\(?!frac|sqrt|pi|text)[a-zA-Z]+|!|\b(?:log|ln|sin|cos|tan|exp)|\|")

UNDECIDED = "math-verify could not compare it in time, so it counts as wrong"


def compare(expected: Answer, given: Answer, question: str, tolerance: float | None) -> Finding:
    if expected.no_solution:
        if given.no_solution or (given.items and all(map(is_complex, given.items))):
            return Finding(Reason.NO_REAL_SOLUTION)
        return Finding(Reason.HAS_NO_SOLUTION)
    if given.no_solution:
        none_counted = [reading.value for item in expected.items for reading in item.readings] == [0]
        if none_counted and re.search("[Hh]ow many|number of", question):
            return Finding(Reason.NONE_COUNTED)
        return Finding(Reason.DENIES_SOLUTION)
    whole_number = expected.formula.isdecimal() and len(given.items) == 1 and given.items[0].text == expected.formula
    if whole_number or _squeezed(expected.formula) == _squeezed(given.formula):
        return Finding(Reason.MATCHES)
    if any(item.too_large for item in given.items):
        return Finding(Reason.TOO_LARGE)
    if _is_numeric(expected) and not is_equation(expected.formula) and not expected.formula.startswith("["):
        if _is_numeric(given):
            if len(expected.items) > 1:
                return _compare_several(expected.items, given, tolerance)
            return _compare_numbers(expected.items, given.items, tolerance)
        if not _BEYOND_ARITHMETIC.search(given.formula) and "=" not in expected.formula:
            return Finding(Reason.NOT_A_NUMBER)
    if not given.items and not expected.items:
        return Finding(Reason.DIFFERS)
    return _compare_symbols(expected, given)


def _is_numeric(answer: Answer) -> bool:
    return bool(answer.items) and all(item.readings or item.parts for item in answer.items)


def _squeezed(formula: str) -> str:
    if formula.isdecimal():
        return formula
    text = re.sub(r"\\text ?\{([^{}]*)\}", r"\1", formula).strip(" .")
    if re.fullmatch(r"\(?[a-zA-Z]\)?|[a-zA-Z ]{3,}", text):  # a word, or the letter of a choice
        return text.strip("()").lower()
    return re.sub(r"(?<![\d,])\s+|\s+(?!\d)", "", text)


def _compare_symbols(expected: Answer, given: Answer) -> Finding:
    def latex(formula: str) -> str:
        return re.sub(r"(?<!\\)\b(sqrt|pi)\b", r"\\\1", re.sub(r"sqrt ?\(([^()]*)\)", r"sqrt{\1}", formula)).replace(
            "≈", "\\approx "
        )

    same = symbolic.equivalent(latex(expected.formula), latex(given.formula))
    if same is False and len(given.items) == 1 and given.items[0].text != given.formula:
        same = symbolic.equivalent(latex(expected.formula), latex(given.items[0].text))  # the end of a chain of `=`
    if same is None:
        return Finding(Reason.UNDECIDED)
    return Finding(Reason.SYMBOLS_EQUAL if same else Reason.SYMBOLS_DIFFER)


def _compare_several(expected: list[Item], given: Answer, tolerance: float | None) -> Finding:
    """Where several values are wanted, those that the reply lists with its answer count too."""
    items = given.items
    texts: tuple[str, ...] = ()
    if len(items) == 1 and len(listed := listed_with(items[0], given.sentence, given.reply)) > 1:
        items, texts = listed, tuple(item.text for item in listed)
    if pairs := pair_by_label(expected, items):
        wrong = [wanted for wanted, got in pairs if not _compare_sets([wanted], [got], tolerance).correct]
        if wrong:
            return Finding(Reason.LABELLED_VALUE_DIFFERS, wrong[0].label, texts)
        return Finding(Reason.MATCHES, listed=texts)
    return replace(_compare_numbers(expected, items, tolerance), listed=texts)


def _compare_numbers(expected: list[Item], given: list[Item], tolerance: float | None) -> Finding:
    verdict = _compare_sets(expected, given, tolerance)
    if verdict.correct:
        return verdict
    # `x = 3, y = 2` and `(3, 2)` are the same point.
    for wanted, got in ((expected, given), (given, expected)):
        names = [item.name for item in wanted]
        if len(got) == 1 and got[0].parts and len(set(names)) == len(got[0].parts) == len(names) and all(names):
            parts = got[0].parts if got[0].parts[0].name else None
            ordered = sorted(wanted, key=lambda item: item.name or "")
            point = parts or [Item(p.text, o.name, p.readings) for p, o in zip(got[0].parts, ordered, strict=True)]
            return _compare_sets(*((wanted, point) if wanted is expected else (point, wanted)), tolerance)
    # `1,2` is a list where the other side is one.
    if max(len(expected), len(given)) > 1 or any(item.parts and not item.readings for item in expected):
        unpacked = [
            [part for item in side for part in (item.parts if item.parts and item.text[0] != "(" else [item])]
            for side in (expected, given)
        ]
        if unpacked != [expected, given]:
            return _compare_sets(unpacked[0], unpacked[1], tolerance)
    return verdict


def _compare_sets(expected: list[Item], given: list[Item], tolerance: float | None) -> Finding:
    """Every right value must be given, and nothing else. A value given twice counts once."""
    if len({(item.name or " ")[0] for item in expected}) > 1 and not any(item.name for item in given):
        # Values with no names answer named unknowns in order.
        given = [Item(g.text, e.name, g.readings, g.parts) for g, e in zip(given, expected, strict=False)] + given[
            len(expected) :
        ]
    # x₁ and x₂ are bound to their values only if the reply uses the same names.
    names = {item.name for item in expected if item.name}
    by_name = len({name[0] for name in names}) > 1 or (len(names) > 1 and names == {item.name for item in given})
    # In a list, the decimal places that are enough for one value are enough for all.
    precise = [r.places for item in given for r in item.readings if r.places and _has_enough_digits(r)]
    places = min(precise, default=None)

    def matches(wanted: Item, got: Item) -> bool:
        if by_name and wanted.name and wanted.name != got.name:
            return False
        if wanted.parts and got.parts and not (wanted.readings and got.readings):
            if "[" in wanted.text[0] + got.text[0] and wanted.text[0] != got.text[0]:
                return False  # an open interval and a closed one
            return len(wanted.parts) == len(got.parts) and all(map(matches, wanted.parts, got.parts))
        return any(_same(w, g, tolerance, places) for w in wanted.readings for g in _readings(got, wanted))

    missing = [wanted for wanted in expected if not any(matches(wanted, got) for got in given)]
    extra = [got for got in given if not any(matches(wanted, got) for wanted in expected)]
    # "3/8, or 0.38" restates a right value. It is no second guess.
    extra = [got for got in extra if not any(o not in extra and _restates(got, o) for o in given)]
    if not missing and not extra:
        return Finding(Reason.MATCHES)
    if any(reading.unfinished for item in extra for reading in item.readings):
        return Finding(Reason.ARITHMETIC_UNDONE)
    if not missing:
        return Finding(Reason.VALUE_EXTRA, extra[0].text)
    return Finding(Reason.DIFFERS) if extra else Finding(Reason.VALUE_MISSING, missing[0].text)


def _readings(got: Item, wanted: Item) -> list[Number]:
    """20% answers 20 and 0.2, and both of those answer 20%."""
    if got.percent == wanted.percent:
        return got.readings
    factor, shift = (Fraction(1, 100), 2) if got.percent else (Fraction(100), -2)
    scaled = [Number(r.value * factor, r.places and r.places + shift, r.unfinished) for r in got.readings]
    return got.readings + scaled


def _restates(item: Item, other: Item) -> bool:
    return any(
        r.places and _rounds_to(o.value, r.value, r.places) for r in _readings(item, other) for o in other.readings
    )


def _same(wanted: Number, got: Number, tolerance: float | None, enough_places: int | None) -> bool:
    if got.unfinished and not wanted.unfinished:
        return False
    if wanted.value == got.value:
        return True
    try:
        distance = _size(wanted.value - got.value)
        if tolerance is not None:
            return distance <= Fraction(str(tolerance))
        rational = isinstance(wanted.value, Fraction) and isinstance(got.value, Fraction)
        # Irrational values are held as floats, and a decimal of many places was one.
        floating = not rational or any((n.places or 0) >= 8 and _significant_digits(n) >= 14 for n in (wanted, got))
        # A root such as -b + √(b² - 4ac) loses digits to cancellation, in the tools and here alike.
        surd = isinstance(wanted.value, complex) and (isinstance(got.value, complex) or (got.places or 0) >= 8)
        if floating and distance <= (_SURD_PRECISION if surd else _FLOAT_PRECISION) * _size(wanted.value):
            return True
        if got.places is None or _terminates(wanted.value):
            return False
        enough = _has_enough_digits(got) or (enough_places is not None and got.places >= enough_places)
        return enough and _rounds_to(wanted.value, got.value, got.places)
    except OverflowError:
        return False


def _size(value: Value) -> Fraction | float:
    return value.__abs__()


def _terminates(value: Value) -> bool:
    return isinstance(value, Fraction) and pow(10, value.denominator.bit_length(), value.denominator) == 0


def _rounds_to(exact: Value, rounded: Value, places: int) -> bool:
    error = exact - rounded
    return max(_size(error.real), _size(error.imag)) <= Fraction(1, 2) / Fraction(10) ** places


def _significant_digits(number: Number) -> float:
    size = _size(number.value)
    if not size:
        return 0
    magnitude = (
        math.log10(size.numerator) - math.log10(size.denominator) if isinstance(size, Fraction) else math.log10(size)
    )
    return math.floor(magnitude + 1e-12) + 1 + (number.places or 0)


def _has_enough_digits(number: Number) -> bool:
    return _significant_digits(number) >= _ENOUGH_DIGITS
