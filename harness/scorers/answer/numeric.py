"""Whether the numbers given are the right ones."""

import math
from dataclasses import replace
from fractions import Fraction

from harness.mathtext.expressions import Number, Value
from harness.mathtext.items import Item, same_form
from harness.mathtext.units import Unit, convert
from harness.scorers.answer.question import Question
from harness.scorers.answer.verdict import Answer, Finding, Reason

_ENOUGH_DIGITS = 3
_FLOAT_PRECISION = 1e-13
_SURD_PRECISION = 1e-9
# A decimal with this many places and significant digits was printed from a float.
_FLOAT_PLACES = 8
_FLOAT_DIGITS = 14


def in_unit(answer: Answer, unit: Unit) -> Answer:
    """The answer with each value converted that is in another unit of the same measure."""
    return replace(answer, items=[_converted(item, unit) for item in answer.items])


def _converted(item: Item, unit: Unit) -> Item:
    source = item.unit
    if source is None or source == unit or source.measure != unit.measure:
        return item
    offset = convert(Fraction(0), source, unit)
    factor = convert(Fraction(1), source, unit) - offset
    shift = math.ceil(math.log10(factor))
    readings = [
        Number(each.value * factor + offset, None if each.places is None else each.places - shift, each.unfinished)
        for each in item.readings
    ]
    return replace(item, readings=readings, unit=unit)


def compare_numbers(expected: list[Item], given: list[Item], tolerance: float | None, question: Question) -> Finding:
    finding = _compare_lists(expected, given, tolerance)
    if finding.correct or tolerance is not None or len(expected) != len(given):
        return finding
    pairs = [
        [(right, got) for right in wanted.readings for got in _readings(item, wanted) if not got.unfinished]
        for wanted, item in zip(expected, given, strict=True)
    ]
    places = question.places
    if places is not None and all(any(_is_rounded_to(places, *pair) for pair in each) for each in pairs):
        return Finding(Reason.MATCHES)
    if finding.reason is Reason.DIFFERS and all(any(_one_is_rounded(*pair) for pair in each) for each in pairs):
        return Finding(Reason.ROUNDED)
    return finding


def _is_rounded_to(places: int, wanted: Number, got: Number) -> bool:
    return (got.places or 0) == places and _rounds_to(wanted.value, got.value, places)


def _one_is_rounded(wanted: Number, got: Number) -> bool:
    """Whether the right answer is a decimal that may have been rounded, or printed in full and rounded by the reply."""
    if wanted.places is None:
        return wanted.value == got.value
    if _rounds_to(got.value, wanted.value, wanted.places):
        return True
    return got.places is not None and _has_enough_digits(got) and _rounds_to(wanted.value, got.value, got.places)


def _compare_lists(expected: list[Item], given: list[Item], tolerance: float | None) -> Finding:
    finding = _compare_sets(expected, given, tolerance)
    if finding.correct:
        return finding
    # `x = 3, y = 2` and `(3, 2)` are the same point.
    if point := _as_named_values(given, like=expected):
        return _compare_sets(expected, point, tolerance)
    if point := _as_named_values(expected, like=given):
        return _compare_sets(point, given, tolerance)
    # `1,2` is a list where the other side is one.
    has_list = len(expected) > 1 or len(given) > 1 or not expected[0].readings
    if has_list:
        return _compare_sets(_unpacked(expected), _unpacked(given), tolerance)
    return finding


def _as_named_values(items: list[Item], like: list[Item]) -> list[Item]:
    """A lone tuple's members, named after the unknowns in `like` in their alphabetical order."""
    names = sorted({item.name for item in like if item.name})
    members = items[0].parts if len(items) == 1 else []
    if not len(members) == len(names) == len(like):
        return []
    return [replace(member, name=member.name or name) for member, name in zip(members, names, strict=True)]


def _unpacked(items: list[Item]) -> list[Item]:
    unpacked = []
    for item in items:
        is_list = item.parts and not item.text.startswith("(")
        unpacked += item.parts if is_list else [item]
    return unpacked


def _compare_sets(expected: list[Item], given: list[Item], tolerance: float | None) -> Finding:
    """Every right value must be given, and nothing else. A value given twice counts once."""
    given = _named_in_order(expected, given)
    by_name = _names_matter(expected, given)
    # In a list, the decimal places that are enough for one value are enough for all.
    precise = [r.places for item in given for r in item.readings if r.places and _has_enough_digits(r)]
    enough_places = min(precise, default=None)

    def matches(wanted: Item, got: Item) -> bool:
        if by_name and wanted.name and wanted.name != got.name:
            return False
        if wanted.form and got.form:
            return same_form(wanted.form, got.form)
        if wanted.parts and got.parts and not (wanted.readings and got.readings):
            if wanted.text.startswith("[") != got.text.startswith("["):
                return False  # an open interval and a closed one
            return len(wanted.parts) == len(got.parts) and all(map(matches, wanted.parts, got.parts))
        return any(_same(w, g, tolerance, enough_places) for w in wanted.readings for g in _readings(got, wanted))

    missing = [wanted for wanted in expected if not any(matches(wanted, got) for got in given)]
    right = [got for got in given if any(matches(wanted, got) for wanted in expected)]
    # "3/8, or 0.38" restates a right value. It is no second guess.
    extra = [got for got in given if got not in right and not any(_restates(got, other) for other in right)]
    if not missing and not extra:
        return Finding(Reason.MATCHES)
    if any(item.is_unfinished for item in extra):
        return Finding(Reason.ARITHMETIC_UNDONE)
    if not missing:
        return Finding(Reason.VALUE_EXTRA, extra[0].text)
    if not extra:
        return Finding(Reason.VALUE_MISSING, missing[0].text)
    return Finding(Reason.DIFFERS)


def _named_in_order(expected: list[Item], given: list[Item]) -> list[Item]:
    """Values with no names answer different unknowns in order."""
    if len(_unknowns(expected)) < 2 or any(item.name for item in given):
        return given
    named = [replace(got, name=wanted.name) for got, wanted in zip(given, expected, strict=False)]
    return named + given[len(named) :]


def _names_matter(expected: list[Item], given: list[Item]) -> bool:
    """x and y are bound to their values. x₁ and x₂ are so only if the reply uses the same names."""
    if len(_unknowns(expected)) > 1:
        return True
    names = {item.name for item in expected if item.name}
    return len(names) > 1 and names == {item.name for item in given}


def _unknowns(items: list[Item]) -> set[str]:
    """The letters of their names: x₁ and x₂ are values of one unknown."""
    return {item.name[0] for item in items if item.name}


def _readings(got: Item, wanted: Item) -> list[Number]:
    """20% answers 20 and 0.2, and both of those answer 20%."""
    if got.percent == wanted.percent:
        return got.readings
    shift = 2 if got.percent else -2
    return got.readings + [_shifted(reading, shift) for reading in got.readings]


def _shifted(number: Number, places: int) -> Number:
    """The number with its decimal point moved to the left."""
    written_places = None if number.places is None else number.places + places
    return Number(number.value / Fraction(10) ** places, written_places, number.unfinished)


def _restates(item: Item, other: Item) -> bool:
    rounded = [(reading.value, reading.places) for reading in _readings(item, other) if reading.places]
    return any(_rounds_to(exact.value, value, places) for value, places in rounded for exact in other.readings)


def _same(wanted: Number, got: Number, tolerance: float | None, enough_places: int | None) -> bool:
    if got.unfinished and not wanted.unfinished:
        return False
    if wanted.value == got.value:
        return True
    try:
        if tolerance is not None:
            return _size(wanted.value - got.value) <= Fraction(str(tolerance))
        return _differs_by_noise(wanted, got) or _is_fair_rounding(wanted, got, enough_places)
    except OverflowError:
        return False


def _differs_by_noise(wanted: Number, got: Number) -> bool:
    if not (_is_float(wanted) or _is_float(got)):
        return False
    # A root such as -b + √(b² - 4ac) loses digits to cancellation, in the tools and here alike.
    got_is_long = isinstance(got.value, complex) or (got.places or 0) >= _FLOAT_PLACES
    precision = _SURD_PRECISION if isinstance(wanted.value, complex) and got_is_long else _FLOAT_PRECISION
    return _size(wanted.value - got.value) <= precision * _size(wanted.value)


def _is_float(number: Number) -> bool:
    """Irrational values are held as floats, and a decimal of many places was one."""
    if isinstance(number.value, complex):
        return True
    return (number.places or 0) >= _FLOAT_PLACES and _significant_digits(number) >= _FLOAT_DIGITS


def _is_fair_rounding(wanted: Number, got: Number, enough_places: int | None) -> bool:
    if got.places is None or _terminates(wanted.value):
        return False
    is_as_precise_as_its_list = enough_places is not None and got.places >= enough_places
    is_precise = _has_enough_digits(got) or is_as_precise_as_its_list
    return is_precise and _rounds_to(wanted.value, got.value, got.places)


def _size(value: Value) -> Fraction | float:
    return value.__abs__()


def _terminates(value: Value) -> bool:
    """Whether it has a last decimal place, as it does if its denominator divides a power of ten."""
    return isinstance(value, Fraction) and pow(10, value.denominator.bit_length(), value.denominator) == 0


def _rounds_to(exact: Value, rounded: Value, places: int) -> bool:
    try:
        error = exact - rounded
    except OverflowError:  # one is irrational, and the other too large for a float
        return False
    half_of_last_place = Fraction(1, 2) / Fraction(10) ** places
    return max(_size(error.real), _size(error.imag)) <= half_of_last_place


def _significant_digits(number: Number) -> int:
    size = _size(number.value)
    if not size:
        return 0
    if isinstance(size, Fraction):
        magnitude = math.log10(size.numerator) - math.log10(size.denominator)
    else:
        magnitude = math.log10(size)
    digits_before_point = math.floor(magnitude + 1e-12) + 1
    return digits_before_point + (number.places or 0)


def _has_enough_digits(number: Number) -> bool:
    return _significant_digits(number) >= _ENOUGH_DIGITS
