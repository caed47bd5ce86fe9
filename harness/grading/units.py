"""Quantities written in two units, which would otherwise read as a hedge or as their last part."""

import re
from fractions import Fraction

_SECONDS_IN = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_AMOUNT = r"\d{1,9}(?:\.\d{1,9})?"
_UNIT = "|".join(_SECONDS_IN)
_TWO_UNITS = re.compile(
    rf"(?=\d)(?<![\d.,/])(?P<first>{_AMOUNT}) (?P<first_unit>{_UNIT})s?\b"
    r"(?P<joiner>\**,? or \**|,? and | )"
    rf"(?P<second>{_AMOUNT}) (?P<second_unit>{_UNIT})s?\b(?! (?:a|per|each) )"
)


def in_one_unit(text: str, question: str) -> str:
    """ "2.5 hours, or 150 minutes" and "2 hours and 30 minutes", in the unit that the question asks for."""
    if sum([unit in text for unit in _SECONDS_IN]) < 2:
        return text
    return _TWO_UNITS.sub(lambda match: _as_one_quantity(match, question), text)


def _as_one_quantity(match: re.Match[str], question: str) -> str:
    first_unit, second_unit = match["first_unit"], match["second_unit"]
    first = Fraction(match["first"]) * _SECONDS_IN[first_unit]
    second = Fraction(match["second"]) * _SECONDS_IN[second_unit]
    if "or" in match["joiner"]:
        is_one_quantity = first == second
        seconds = first
    else:
        is_one_quantity = second < _SECONDS_IN[first_unit]
        seconds = first + second
    if first_unit == second_unit or not is_one_quantity:
        return match[0]
    asks_for_second_unit = re.search(rf"\b(?:many|in|of) {second_unit}s", question)
    unit = second_unit if asks_for_second_unit else first_unit
    return f"{seconds / _SECONDS_IN[unit]} {unit}s"
