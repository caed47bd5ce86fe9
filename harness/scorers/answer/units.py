"""Quantities written in two units, which would otherwise read as a hedge or as their last part."""

import re
from fractions import Fraction
from typing import NamedTuple


class Unit(NamedTuple):
    """`size` is in the smallest unit of its `measure`. The first of its `names` is the one that is written back."""

    measure: str
    size: int
    names: str


_UNITS = (
    Unit("time", 1, "seconds second secs sec"),
    Unit("time", 60, "minutes minute mins min"),
    Unit("time", 3600, "hours hour hrs hr h"),
    Unit("time", 86400, "days day"),
    Unit("time", 604800, "weeks week"),
    Unit("age", 1, "months month"),
    Unit("age", 12, "years year"),
    Unit("length", 1, "inches inch"),
    Unit("length", 12, "feet foot ft"),
    Unit("weight", 1, "ounces ounce oz"),
    Unit("weight", 16, "pounds pound lbs lb"),
    Unit("money", 1, "cents cent"),
    Unit("money", 100, "dollars dollar"),
)
_BY_NAME = {name: unit for unit in _UNITS for name in unit.names.split()}
_AMOUNT = r"\d{1,9}(?:\.\d{1,9})?"
_NAME = "|".join(_BY_NAME)
_TWO_UNITS = re.compile(
    rf"(?=\d)(?<![\d.,/])(?P<first>{_AMOUNT}) (?P<first_unit>{_NAME})\b"
    r"(?P<joiner>\**,? or \**|,? and | )"
    rf"(?P<second>{_AMOUNT}) (?P<second_unit>{_NAME})\b(?! (?:a|per|each) )"
)
# Much faster than the pattern above, since it starts with a fixed character.
_MAY_HAVE_TWO = re.compile(r" (?<=\d )[a-z]{1,7}+\**+,?+ (?:and |or \**)?\d")


def in_one_unit(text: str, question: str) -> str:
    """ "2.5 hours, or 150 minutes" and "5 feet 3 inches", in the unit that the question asks for."""
    if not _MAY_HAVE_TWO.search(text):
        return text
    return _TWO_UNITS.sub(lambda match: _as_one_quantity(match, question), text)


def _as_one_quantity(match: re.Match[str], question: str) -> str:
    first_unit, second_unit = _BY_NAME[match["first_unit"]], _BY_NAME[match["second_unit"]]
    first = Fraction(match["first"]) * first_unit.size
    second = Fraction(match["second"]) * second_unit.size
    if "or" in match["joiner"]:
        is_one_quantity = first == second
        total = first
    else:
        is_one_quantity = second < first_unit.size
        total = first + second
    if first_unit == second_unit or first_unit.measure != second_unit.measure or not is_one_quantity:
        return match[0]
    asks_for_second_unit = re.search(rf"\b(?:many|in|of) {_plural(second_unit)}", question)
    unit = second_unit if asks_for_second_unit else first_unit
    return f"{total / unit.size} {_plural(unit)}"


def _plural(unit: Unit) -> str:
    return unit.names.split()[0]
