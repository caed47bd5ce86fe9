"""A dataset's answers in one spelling, whatever the file's habits with numbers."""

import datetime
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any, Literal

from harness.grading.numbers import MAX_DIGITS

_SPACES = re.compile(r"(?<=\d)[ \u00a0\u202f\u2009'’](?=\d{3}\b)")
_CURRENCY = re.compile(r"^(-?)(?:[$€£] ?)(?=-?[\d.,]+$)|(?<=\d)\s?[€£]$")
_COMMA_DECIMAL = re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+),\d+")
_COMMA_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3})(?:\.\d+)?")
_DOT_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+")
_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_SHORTENED = re.compile(r"-?\d[.,]\d+E\+(\d\d)")
_DATE = re.compile(
    r"\d{1,2}[-. ]+(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
    r"|\d{4}-\d\d-\d\d(?: 00:00:00)?|\d\d?/\d\d?/\d{4}",
    re.I,
)
_NO_VALUE = re.compile(r"#(?:N/A|VALUE!|REF!|DIV/0!|NAME\?|NUM!)|#+|n/a|nan|null|-|\?", re.I)

Mark = Literal["point", "comma", "both"]


class BadValue(ValueError):
    pass


def decimal_mark(answers: Iterable[Any]) -> Mark:
    """What a column shows of its decimal mark: `2,5` can only have a comma, and `2.5` only a point.

    `-2,1` among LaTeX answers is a list of roots, as in MATH, and shows nothing.
    """
    texts = [_bare(answer) for answer in answers if isinstance(answer, str)]
    comma = not any("\\" in text for text in texts) and any(
        (_COMMA_DECIMAL.fullmatch(text) and not _COMMA_THOUSANDS.fullmatch(text))
        or (_DOT_THOUSANDS.fullmatch(text) and text.count(".") > 1)
        for text in texts
    )
    point = comma and any(re.fullmatch(r"-?[\d,]*\.\d+", text) and not _DOT_THOUSANDS.fullmatch(text) for text in texts)
    return "both" if point else "comma" if comma else "point"


def read_answer(value: Any, mark: Mark) -> str | list[str]:
    if isinstance(value, str) and value.startswith(('["', "['", '{"')):
        with suppress(ValueError):  # a list in a spreadsheet's cell
            value = json.loads(value.replace("'", '"'), parse_float=Decimal, parse_int=Decimal)
    if isinstance(value, dict):
        return [f"{name} = {read_value(member, mark)}" for name, member in value.items()]
    if isinstance(value, list):
        return [read_value(member, mark) for member in value]
    return read_value(value, mark)


def read_value(value: Any, mark: Mark = "point") -> str:
    if isinstance(value, datetime.date | datetime.time) or (isinstance(value, str) and _DATE.fullmatch(value)):
        raise BadValue(f"is the date {value}: a spreadsheet may have changed a fraction. Type it again as text")
    if isinstance(value, float) and value - value == 0:
        raise BadValue(f"{value:.15g} has more digits than a spreadsheet keeps. Type it again as text")
    if isinstance(value, list):
        return f"({', '.join(read_value(member, mark) for member in value)})"
    if isinstance(value, Decimal):
        return _plain(value)
    text = _bare(str(value))
    if isinstance(value, dict) or value is None or not text or _NO_VALUE.fullmatch(text):
        raise BadValue(f"`{value}` is not a value")
    if (shortened := _SHORTENED.fullmatch(text)) and int(shortened[1]) >= 11:
        raise BadValue(f"{text} was shortened by a spreadsheet, and has lost digits. Type it again as text")
    if mark == "both" and re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", text):
        raise BadValue(f"{text} is ambiguous: some answers here have a decimal comma, and some a point. Use one kind")
    if mark != "point" and (_COMMA_DECIMAL.fullmatch(text) or _DOT_THOUSANDS.fullmatch(text)):
        text = text.replace(".", "").replace(",", ".")
    elif _COMMA_THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    return _plain(Decimal(text)) if _PLAIN.fullmatch(text) else str(value).strip()


def _bare(text: str) -> str:
    text = text.strip().replace("−", "-")
    if wrapped := re.fullmatch(r'="(.*)"|\'([-\d].*)', text):  # two ways to keep a spreadsheet's cell as text
        text = wrapped[1] or wrapped[2] or ""
    return _SPACES.sub("", _CURRENCY.sub(r"\1", text))


def _plain(number: Decimal) -> str:
    if abs(number.adjusted()) > MAX_DIGITS:
        raise BadValue(f"has more than {MAX_DIGITS:,} digits")
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text
