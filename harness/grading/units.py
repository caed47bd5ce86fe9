"""Quantities written in two units, which would otherwise read as a hedge or as their last part."""

import re
from fractions import Fraction

_SIZES = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_QUANTITY = rf"(\d{{1,9}}(?:\.\d{{1,9}})?) ({'|'.join(_SIZES)})s?\b"
_TWO_UNITS = re.compile(rf"(?<![\d.,/]){_QUANTITY}(\**,? or \**|,? and | ){_QUANTITY}(?! (?:a|per|each) )")


def in_one_unit(text: str, question: str) -> str:
    """ "2.5 hours, or 150 minutes" and "2 hours and 30 minutes", in the unit that the question asks for."""

    def rewrite(match: re.Match[str]) -> str:
        first, second = (Fraction(match[n]) * _SIZES[match[n + 1]] for n in (1, 4))
        restated = "or" in match[3]
        if match[2] == match[5] or (first != second if restated else second >= _SIZES[match[2]]):
            return match[0]
        unit = match[5] if re.search(rf"\b(?:many|in|of) {match[5]}s", question) else match[2]
        return f"{(first if restated else first + second) / _SIZES[unit]} {unit}s"

    return _TWO_UNITS.sub(rewrite, text) if sum(unit in text for unit in _SIZES) > 1 else text
