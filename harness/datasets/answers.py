"""A dataset's answers in one spelling, whichever way the file writes numbers."""

import datetime
import math
import re
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from typing import Any, Literal

from harness.datasets.cells import BadValue, decoded
from harness.mathtext import numbers
from harness.mathtext.numbers import MAX_DIGITS

_CURRENCY = re.compile(r"^(-?)(?:[$€£] ?)(?=-?[\d.,\s'’]+$)|(?<=\d)\s?[€£]$")
_SHORTENED = re.compile(r"-?\d[.,]\d+E\+(\d\d)")
_DATE = re.compile(
    r"\d{1,2}[-. ]+(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
    r"|\d{4}-\d\d-\d\d(?: 00:00:00)?|\d\d?/\d\d?/\d{4}",
    re.I,
)
_NO_VALUE = re.compile(r"#(?:N/A|VALUE!|REF!|DIV/0!|NAME\?|NUM!)|#+|n/a|nan|null|-|\?", re.I)
_INFINITY = re.compile(r"([-+]?)(?:inf|infinity|∞)", re.I)
_AMOUNT = rf"[$€£]? ?{numbers.NUMBER}(?: ?[€£%])?"
_LEDGER = re.compile(rf"[$€£]? ?\((?P<bracketed>{_AMOUNT})\)|(?P<signed>{_AMOUNT}) ?[-−]")
_MIXED_NUMBER = re.compile(r"(\d{1,9})\(\(?(\d{1,9})\)?/\(?(\d{1,9})\)?\)")  # as Math23K and Ape210K write one
_TUPLE = re.compile(r"\(\d+(?:,\d+)+\)")
_TOO_MANY_DIGITS = re.compile(rf"(?<!\d)\d{{{MAX_DIGITS + 1}}}")
_SHORTENED_FROM_EXPONENT = 11

Mark = Literal["point", "comma", "both"]


def decimal_mark(answers: Iterable[Any]) -> Mark:
    """What a column shows of its decimal mark: `2,5` can only have a comma, and `2.5` only a point.

    `-2,1` among LaTeX answers is a list of roots, as in MATH, and shows nothing.
    """
    texts = [_bare(answer) for answer in answers if isinstance(answer, str)]
    marks = set(map(numbers.decimal_mark, texts))
    if any("\\" in text for text in texts) or "comma" not in marks:
        return "point"
    return "both" if "point" in marks else "comma"


def from_ledger(answer: Any, question: str, *, in_ledger: bool = False) -> str | None:
    """`(7)` and `7-` as -7. None for any other answer, such as a label that the question uses.

    `(1,200)` is a pair, unless `in_ledger` says that the file has such negative numbers.
    """
    if not isinstance(answer, str) or not (entry := _LEDGER.fullmatch(answer)):
        return None
    if _TUPLE.fullmatch(answer) and not in_ledger:
        return None
    if re.fullmatch(r"\(\d\)", answer) and all(label in question for label in ("(1)", "(2)", answer)):
        return None
    return "-" + (entry["bracketed"] or entry["signed"]).strip("$€£ ")


def is_ledger(answers: Iterable[Any]) -> bool:
    """Whether a column has a ledger's negative number, and holds nothing but amounts."""
    texts = [answer for answer in answers if isinstance(answer, str)]
    if not any(from_ledger(text, "") for text in texts):
        return False
    return all(_LEDGER.fullmatch(text) or re.fullmatch(_AMOUNT, text.lstrip("-")) for text in texts)


def is_no_value(value: Any) -> bool:
    """What spreadsheets and their users put in a cell that has nothing to hold."""
    return isinstance(value, str) and bool(_NO_VALUE.fullmatch(value))


def read_answer(value: Any, mark: Mark) -> str | list[str]:
    if isinstance(value, str) and value.startswith(('["', "['", '{"')):
        value = decoded(value)  # a list in a spreadsheet's cell, whereas `[1, 2]` is an interval
    if isinstance(value, dict):
        return [f"{name} = {read_value(member, mark)}" for name, member in value.items()]
    if isinstance(value, list):
        return [read_value(member, mark) for member in value]
    return read_value(value, mark)


def read_value(value: Any, mark: Mark = "point") -> str:
    if isinstance(value, list):
        return f"({', '.join(read_value(member, mark) for member in value)})"
    if isinstance(value, Decimal):
        return _plain(value)
    text = _bare(str(value))
    _check_not_mangled(value, text)
    if value is None or isinstance(value, dict | bytes) or not text or is_no_value(text):
        raise BadValue(f"`{str(value)[:60]}` is not a value")
    if _TOO_MANY_DIGITS.search(text):
        raise BadValue(f"has more than {MAX_DIGITS:,} digits")
    if infinity := _INFINITY.fullmatch(text):
        return "-\\infty" if infinity[1] == "-" else "\\infty"
    if (mixed := _MIXED_NUMBER.fullmatch(text)) and int(mixed[2]) < int(mixed[3]):
        whole, numerator, denominator = map(int, mixed.groups())
        return f"{whole * denominator + numerator}/{denominator}"
    number = _number(text, mark)
    return str(value).strip() if number is None else _plain(number)


def _check_not_mangled(value: Any, text: str) -> None:
    if isinstance(value, datetime.date | datetime.time) or (isinstance(value, str) and _DATE.fullmatch(value)):
        raise BadValue(f"is the date {value}: a spreadsheet may have changed a fraction. Type it again as text")
    if isinstance(value, float) and math.isfinite(value):
        raise BadValue(f"{value:.15g} has more digits than a spreadsheet keeps. Type it again as text")
    shortened = _SHORTENED.fullmatch(text)
    if shortened and int(shortened[1]) >= _SHORTENED_FROM_EXPONENT:
        raise BadValue(f"{text} was shortened by a spreadsheet, and has lost digits. Type it again as text")


def _number(text: str, mark: Mark) -> Decimal | None:
    shown = numbers.decimal_mark(text)
    if mark == "both" and shown == "either":
        raise BadValue(f"{text} is ambiguous: some answers here have a decimal comma, and some a point. Use one kind")
    if mark == "point" and shown == "comma":
        return None
    plain = numbers.plain_number(text, decimal_comma=mark == "comma")
    try:
        return None if plain is None else Decimal(plain)
    except InvalidOperation:
        raise BadValue(f"has more than {MAX_DIGITS:,} digits") from None


def _bare(text: str) -> str:
    text = text.strip().replace("−", "-")
    if wrapped := re.fullmatch(r'="(.*)"|\'([-\d].*)', text):  # two ways to keep a spreadsheet's cell as text
        text = wrapped[1] or wrapped[2] or ""
    return _CURRENCY.sub(r"\1", text)


def _plain(number: Decimal) -> str:
    if abs(number.adjusted()) <= MAX_DIGITS:  # lest 1e999999999 be written out
        text = f"{number:f}"
        if "." in text:
            text = text.rstrip("0").rstrip(".")
        if len(text.lstrip("-").replace(".", "")) <= MAX_DIGITS:
            return text
    raise BadValue(f"has more than {MAX_DIGITS:,} digits")
