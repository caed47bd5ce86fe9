"""An answer as a list of values: `x = 1 ± √2, y = 3` has three. Ratios, times and bases keep their form."""

import re
from dataclasses import dataclass, field
from fractions import Fraction

from harness.mathtext.expressions import Number, evaluate
from harness.mathtext.notation import split_outside_brackets
from harness.mathtext.numbers import TooLarge, decimal_mark
from harness.mathtext.units import Unit, unit_at
from harness.mathtext.words import spell_in_digits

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


_SIMPLE = re.compile(r"-?\d+(?:[./]\d+)?")
_CALCULATION = re.compile(r"(?P<working>[-+*/\d. ]*+)= ?(?P<result>\d+(?:\.\d+)?)")  # the commonest formula in prose
_SET = re.compile(r"(?:[a-z] ?(?:=|\\in) ?)?\\?\{([^{}]*(?:\{[^{}]*\}[^{}]*)*?)\\?\}")
_EQUALS = re.compile(r"(?<![<>!=])=(?![=>])|≈")
# A comma that groups thousands, or that may be a decimal comma, separates nothing.
_LIST = re.compile(r";|,(?!\d)|(?<!\d),|,(?=\d+[/\\^.(a-z])(?!\d{3}\D)")
_MEMBERS = re.compile("[,;]")
_NAME = re.compile(r"([a-zA-Z])(?:_?\{?[\d,+-]+\}?|_\{?\w+\}?)?")
_TUPLE_OF_NAMES = re.compile(r"\( ?[a-z](?: ?, ?[a-z])+ ?\)")
_LABEL = re.compile(r"[|\w\s\\:']*(?:\([\w\s,]*\))?[|\w\s{}:]*")
_UNKNOWN = re.compile(r"(?<![\\a-zA-Z])(?!sqrt|pi\b|i\b|(?<=\d )x \d)[A-Z]*[a-z]")
_UNIT = re.compile(r"(?<=\d)(?: ?(?:[cmkd]?m|[mk]?g|m?[lL]|ft|in|mph|min)| ?[hs])(?:/[hs])?(?:\^\{?[23]\}?)?$")
_ORDINAL = re.compile(r"(\d+)(?:st|nd|rd|th)")
_PERCENT = re.compile(r" ?(?:%|percent(?:age)?|pct)$")
_PLUS_MINUS = re.compile(r"\\pm(?![a-z]) ?")
_MINUS_PLUS = re.compile(r"\\mp(?![a-z]) ?")


@dataclass(slots=True)
class Item:
    """One value. `readings` are the numbers that its text may fairly mean: none if it is symbolic.

    `parts` are a tuple's members, or what `1,2` holds if it is a list and no decimal. `name` is an
    unknown such as x, and `label` the words that say what the value is.
    """

    text: str
    name: str | None = None
    readings: list[Number] = field(default_factory=list)
    parts: list["Item"] = field(default_factory=list)
    percent: bool = False
    too_large: bool = False
    label: str = ""
    form: Form | None = None
    unit: Unit | None = None

    @property
    def is_numeric(self) -> bool:
        return bool(self.readings or self.parts or self.form)

    @property
    def is_unfinished(self) -> bool:
        return any(reading.unfinished for reading in self.readings)

    @property
    def is_ordinal(self) -> bool:
        return self.text.endswith(("st", "nd", "rd", "th")) and bool(self.readings)

    @property
    def is_complex(self) -> bool:
        return any(not isinstance(r.value, Fraction) and abs(r.value.imag) > 1e-12 for r in self.readings)

    def scale(self, factor: int, keep_unscaled: bool) -> None:
        scaled = [Number(reading.value * factor) for reading in self.readings]
        self.readings = scaled + self.readings if keep_unscaled else scaled


def read_items(math: str, decimal_comma: bool = False) -> list[Item]:
    if math.isdecimal():
        return [read_item(math, None, decimal_comma)]
    math = math.rstrip(" .,;:&\n").lstrip(" ,;:&\n")
    if calculation := _CALCULATION.fullmatch(math):
        item = read_item(calculation["result"], None, decimal_comma)
        item.label = calculation["working"].strip()
        return [item]
    if _SIMPLE.fullmatch(math):
        return [read_item(math, None, decimal_comma)]
    if members := _SET.fullmatch(math):
        math = re.sub(r",(?!\d{3}\b)", ", ", members[1].rstrip("\\"))
    statements = split_outside_brackets(math, _LIST)[::2] if "," in math or ";" in math else [math]
    return [item for text in statements if text.strip() for item in _statement(text.strip(), decimal_comma)]


def _statement(text: str, decimal_comma: bool) -> list[Item]:
    """`x = 2/6 = 1/3 ≈ 0.33` is its last value, named x. An approximation may follow the exact value."""
    pieces = [piece.strip(" &\n") for piece in split_outside_brackets(text, _EQUALS)]
    sides, signs = pieces[::2], pieces[1::2]
    while signs and not sides[-1]:
        del sides[-1], signs[-1]
    if signs and signs[-1] == "=" and sides[-1] in ("x", "y", "z") and _SIMPLE.fullmatch(sides[-2]):
        sides, signs = [sides[-1], sides[-2]], ["="]  # 17 = x
    left = sides[0] if signs else ""
    name = re.sub("[_{}]", "", left) if _NAME.fullmatch(left) else None
    items = [read_item(value, name, decimal_comma) for value in _both_signs(sides[-1])]
    if signs and signs[-1] == "≈":
        for item, exact in zip(items, _both_signs(sides[-2]), strict=False):
            readings = read_item(exact, None, decimal_comma).readings
            item.readings += [number for number in readings if not number.unfinished]
    if len(items) == 1 and not name:
        items[0].label = left
        if _TUPLE_OF_NAMES.fullmatch(left):
            for part, part_name in zip(items[0].parts, re.findall("[a-z]", left), strict=False):
                part.name = part_name
    return items


def is_equation(text: str) -> bool:
    """`2x + z = 1` is a statement about unknowns, where `k = 1` and `f(2) = 1` only label a value."""
    if "=" not in text or not _UNKNOWN.search(text):
        return False
    sides = split_outside_brackets(text, _EQUALS)[::2]
    left = sides[0].strip()
    return len(sides) == 2 and bool(_UNKNOWN.search(left)) and not _LABEL.fullmatch(left)


def _both_signs(text: str) -> list[str]:
    if "\\pm" not in text and "\\mp" not in text:
        return [text]
    upper = _MINUS_PLUS.sub("-", _PLUS_MINUS.sub("+", text))
    lower = _MINUS_PLUS.sub("+", _PLUS_MINUS.sub("-", text))
    return [upper, lower]


def read_item(text: str, name: str | None = None, decimal_comma: bool = False) -> Item:
    if text.isdecimal() and len(text) < 100:
        return Item(text, name, [Number(Fraction(int(text)))])
    item = Item(text, name)
    if ":" in text or "_" in text:
        item.form = read_form(text)
    if item.form:
        text = as_number(item.form) or ""
    elif ordinal := _ORDINAL.fullmatch(text):
        text = ordinal[1]
    elif not text[-1:].isdecimal() or "^" in text:
        item.percent = bool(_PERCENT.search(text))
        text = _PERCENT.sub("", text)
        if unit := _UNIT.search(text):
            found = unit_at(unit[0].lstrip())
            text, item.unit = text[: unit.start()], found[0] if found else None
    try:
        number = evaluate(text, decimal_comma)
        item.readings = [number] if number else []
        if "," in text or ";" in text:
            item.parts = _parts(text, bool(number))
    except TooLarge:
        item.too_large = True
    return item


def _parts(text: str, is_number: bool) -> list[Item]:
    bracketed = text[:1] + text[-1:] in ("()", "[]")
    if is_number and not bracketed and decimal_mark(text) not in ("comma", "either"):
        return []
    members = split_outside_brackets(text[1:-1] if bracketed else text, _MEMBERS)[::2]
    if len(members) < 2:
        return []
    parts = [read_item(member.strip()) for member in members]
    return parts if all(part.readings for part in parts) else []
