"""An answer as a list of items: `x = 1 ± √2, y = 3` has three."""

import re
from dataclasses import dataclass, field, replace
from fractions import Fraction

from harness.grading.notation import split_outside_brackets
from harness.grading.numbers import Number, TooLarge, evaluate

NO_SOLUTION = re.compile(
    r"\bno (?:real[- ]?(?:number |valued )?)?(?:solution|root)s?\b|\\emptyset|\\varnothing"
    r"|(?:not|n't) have (?:any |a )?(?:real )?(?:solution|root)s?\b",
    re.I,
)
_SIMPLE = re.compile(r"-?\d+(?:[./]\d+)?")
_EQUALS = re.compile(r"(?<![<>!=])=(?![=>])|≈")
# A comma that groups thousands, or that may be a decimal comma, separates nothing.
_LIST = re.compile(r";|,(?!\d)|(?<!\d),|,(?=\d+[/\\^.(a-z])(?!\d{3}\D)")
_COMMA_NUMBER = re.compile(r"[-+]?\d+(?:\.\d{3})*,\d+")
_DOTTED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+")
_NAME = re.compile(r"([a-zA-Z])(?:_?\{?[\d,+-]+\}?|_\{?\w+\}?)?")
_LABEL = re.compile(r"[|\w\s\\:']*(?:\([\w\s,]*\))?[|\w\s{}:]*")
_UNIT = re.compile(r"(?<=\d)(?: ?(?:[cmkd]?m|[mk]?g|m?[lL]|ft|in|mph|min)| ?[hs])(?:/[hs])?(?:\^\{?[23]\}?)?$")
_PERCENT = re.compile(r" ?(?:%|percent(?:age)?|pct)$")
_PLUS_MINUS = re.compile(r"\\(pm|mp)(?![a-z]) ?")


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

    def scale(self, factor: int) -> None:
        """`1.5 million` may answer a question in units or one in millions."""
        self.readings += [Number(reading.value * factor) for reading in self.readings]


def read_items(math: str, decimal_comma: bool = False) -> list[Item]:
    math = math.rstrip(" .,;:&\n").lstrip(" ,;:&\n")
    if _SIMPLE.fullmatch(math):
        return [_item(math, None, decimal_comma)]
    if listed := re.fullmatch(r"(?:[a-z] ?(?:=|\\in) ?)?\\?\{([^{}]*(?:\{[^{}]*\}[^{}]*)*?)\\?\}", math):
        math = re.sub(r",(?!\d{3}\b)", ", ", listed[1].rstrip("\\"))
    statements = split_outside_brackets(math, _LIST)[::2]
    return [item for text in statements if text.strip() for item in _statement(text.strip(), decimal_comma)]


def _statement(text: str, decimal_comma: bool) -> list[Item]:
    """`x = 2/6 = 1/3 ≈ 0.33` is its last value, named x. An approximation may follow the exact value."""
    sides = [side.strip(" &") for side in split_outside_brackets(text, _EQUALS)]
    while len(sides) > 1 and not sides[-1]:
        del sides[-2:]
    name = _NAME.fullmatch(sides[0]) if len(sides) > 1 else None
    items = [
        _item(value, re.sub("[_{}]", "", name[0]) if name else None, decimal_comma) for value in _both_signs(sides[-1])
    ]
    if len(sides) > 1 and len(items) == 1 and not name:
        items[0].label = sides[0]
    if len(sides) > 2 and sides[-2] == "≈":
        for item, value in zip(items, _both_signs(sides[-3]), strict=False):
            exact = _item(value, None, decimal_comma).readings
            item.readings += [number for number in exact if not number.unfinished]
    if len(items) == 1 and items[0].parts and re.fullmatch(r"\( ?[a-z](?: ?, ?[a-z])+ ?\)", sides[0]):
        names = re.findall("[a-z]", sides[0])
        items[0].parts = [replace(part, name=n) for part, n in zip(items[0].parts, [*names, *[None] * 9], strict=False)]
    return items


def is_equation(text: str) -> bool:
    """`2x + z = 1` is a statement about unknowns, where `k = 1` and `f(2) = 1` only label a value."""
    sides = split_outside_brackets(text, _EQUALS)
    left = sides[0].strip()
    return len(sides) == 3 and bool(re.search("[a-z]", left)) and not _LABEL.fullmatch(left)


def _both_signs(text: str) -> list[str]:
    if "\\pm" not in text and "\\mp" not in text:
        return [text]
    signs = ({"pm": "+", "mp": "-"}, {"pm": "-", "mp": "+"})
    return [_PLUS_MINUS.sub(lambda match, sign=sign: sign[match[1]], text) for sign in signs]  # type: ignore[misc]


def _item(text: str, name: str | None, decimal_comma: bool) -> Item:
    item = Item(text, name)
    if not text[-1:].isdecimal() or "^" in text:
        text, item.percent = _PERCENT.sub("", text), bool(_PERCENT.search(text))
        text = _UNIT.sub("", text)
    try:
        if (decimal_comma and _DOTTED_THOUSANDS.fullmatch(text)) or (
            "," in text and _COMMA_NUMBER.fullmatch(text) and (decimal_comma or evaluate(text) is None)
        ):
            number = evaluate(text.replace(".", "").replace(",", "."))
        else:
            number = evaluate(text)
        item.readings = [number] if number else []
        if "," in text or ";" in text:
            item.parts = _parts(text, bool(number))
    except TooLarge:
        item.too_large = True
    return item


def _parts(text: str, is_number: bool) -> list[Item]:
    bracketed = text[:1] + text[-1:] in ("()", "[]")
    if is_number and not bracketed and not _COMMA_NUMBER.fullmatch(text):
        return []
    members = split_outside_brackets(text[1:-1] if bracketed else text, re.compile("[,;]"))[::2]
    parts = [_item(member.strip(), None, False) for member in members] if len(members) > 1 else []
    return parts if all(part.readings for part in parts) else []


def is_complex(item: Item) -> bool:
    return any(not isinstance(r.value, Fraction) and abs(r.value.imag) > 1e-12 for r in item.readings)
