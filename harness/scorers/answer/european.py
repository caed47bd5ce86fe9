"""Number words of German, Spanish, French, Italian, Portuguese and Dutch, put into digits."""

import re

from harness.scorers.answer.words import whole_numbers_in_digits

_MINUS = re.compile(r"(?<!\d )\b(?:minus|menos|moins|meno|min|минус) (?=\d)", re.I)
_ONE = "un[aeo]?|uma?|eine?|een"
# These mean something else in English.
_OR = {"es": "[ou]", "it": "o(?:ppure)?", "nl": "of"}
_PARTS = {
    2: "halb|medio|meio|demi|mezzo",
    3: "drittel|tercios?|tiers|terz[oi]|terços?",
    4: "viertel|cuartos?|quarts?|quart[oi]|quartos",
    5: "fünftel|quintos?|cinquièmes?|quinti",
}
# Before a noun, as in "dos cuartos grandes", such a word may be no fraction.
_PART = re.compile(rf"(?<=\w )(?:{'|'.join(_PARTS.values())})(?=\W*$| d(?:e[lrs]?|[iou])\b)", re.I)
_ARTICLE = re.compile(rf"\b(?:{_ONE})\b(?= (?!mil|million|millón|1/2)\w)", re.I)
_TOP = re.compile(rf"\b(?:(\d+)|{_ONE}) /", re.I)
_AND_A_HALF = re.compile(r" (?:y medi[ao]|et demie?|e mezz[ao]|e mei[ao])\b|(?<=\w)einhalb\b", re.I)


def european_in_digits(sentence: str, language: str) -> str:
    """Words are read only in a sentence with no digits."""
    if language != "other" and not re.search(r"\d", sentence):
        sentence = _PART.sub(_denominator, _AND_A_HALF.sub(" 1/2", sentence))
        sentence = whole_numbers_in_digits(_ARTICLE.sub("", sentence), language)
        sentence = _TOP.sub(lambda top: f"{top[1] or 1}/", sentence)
    if word := _OR.get(language):
        sentence = re.sub(rf"(?<=\d) {word} (?=-?\d)", " or ", sentence)
    return _MINUS.sub("-", sentence)


def _denominator(part: re.Match[str]) -> str:
    return next(f"/{value}" for value, words in _PARTS.items() if re.fullmatch(words, part[0], re.I))
