"""Values whose written form matters: ratios, times of day, and numerals in another base."""

import re
from dataclasses import dataclass
from fractions import Fraction

from harness.scorers.answer.words import spell_in_digits

_TERM = r"\d{1,30}(?:\.\d{1,30})?"
_RATIO = re.compile(rf"{_TERM}(?: ?: ?{_TERM})+")
_TIME = re.compile(r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?: ?(?P<half>[ap])m)?", re.I)
_IN_BASE = re.compile(r"(?P<digits>-?[\dA-Z]{1,99}(?:\.[\dA-Z]{1,99})?) ?_ ?\{?\(?(?P<base>\d\d?|[a-z]{3,9})\)?\}?")


@dataclass(frozen=True, slots=True)
class Ratio:
    terms: tuple[Fraction, ...]


@dataclass(frozen=True, slots=True)
class Time:
    """`hour` is on the 24-hour clock if `half_is_known`, as it is in 4:30 pm and 16:30, but not in 4:30."""

    hour: int
    minute: int
    half_is_known: bool


@dataclass(frozen=True, slots=True)
class InBase:
    digits: str
    base: int


Form = Ratio | Time | InBase


def read_form(text: str) -> Form | None:
    if time := _TIME.fullmatch(text):
        return _time(int(time["hour"]), int(time["minute"]), (time["half"] or "").lower())
    if _RATIO.fullmatch(text):
        return Ratio(tuple(Fraction(term.strip()) for term in text.split(":")))
    numeral = _IN_BASE.fullmatch(text)
    if numeral is None or re.fullmatch("[A-Z]", numeral["digits"]):  # A_1 is a name
        return None
    base = spell_in_digits(numeral["base"])
    return InBase(numeral["digits"].lstrip("0"), int(base)) if base.isdecimal() else None


def _time(hour: int, minute: int, half: str) -> Time:
    if half == "a":
        return Time(hour % 12, minute, half_is_known=True)
    if half == "p":
        return Time(hour % 12 + 12, minute, half_is_known=True)
    return Time(hour, minute, half_is_known=hour > 12)


def as_number(form: Form) -> str | None:
    """The plain number that it also answers: 2/3 for 2:3, 4 for 4:00 pm, and 143 for 143 in base 5."""
    if isinstance(form, InBase):
        return form.digits or "0"
    if isinstance(form, Time):
        return str(form.hour % 12 or 12) if form.minute == 0 else None
    if len(form.terms) != 2:
        return None
    top, bottom = form.terms
    return str(top / bottom) if bottom else None


def same_form(wanted: Form, got: Form) -> bool:
    if isinstance(wanted, Time) and isinstance(got, Time):
        hours = 24 if wanted.half_is_known and got.half_is_known else 12
        return wanted.minute == got.minute and wanted.hour % hours == got.hour % hours
    if isinstance(wanted, InBase) or isinstance(got, InBase):
        return wanted == got
    return _in_proportion(_terms(wanted), _terms(got))


def _terms(form: Ratio | Time) -> tuple[Fraction, ...]:
    """Beside a ratio, 10:15 is one too."""
    return form.terms if isinstance(form, Ratio) else (Fraction(form.hour), Fraction(form.minute))


def _in_proportion(wanted: tuple[Fraction, ...], got: tuple[Fraction, ...]) -> bool:
    if len(wanted) != len(got) or not sum(wanted) or not sum(got):
        return wanted == got
    return [term / sum(wanted) for term in wanted] == [term / sum(got) for term in got]
