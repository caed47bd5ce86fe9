"""The values that a sentence mentions, and which of them are listed together."""

import re
from dataclasses import dataclass

from harness.mathtext.items import Item, read_items
from harness.scorers.answer.question import PERIOD
from harness.scorers.answer.spans import find_spans

_SCALES = {
    12: "dozen|dutzend",
    10**2: "hundred",
    10**3: "thousand|tausend|mille|mila|mil(?! mill)|тысяч[аи]?|тыс",
    10**4: "万|萬|만",
    10**5: "lakhs?",
    10**6: "million(?:en|s)?|millones|millón|milion[ei]|milhões|milhão|miljoen|mio|миллион(?:а|ов)?|млн",
    10**7: "crores?",
    10**8: "亿|億|억",
    10**9: "billion|milliarden?|milliards?|miliard[oi]|mrd|mil millones|млрд",
    10**12: "trillion",
}
_SUFFIX = re.compile(
    rf"[\s$]*+(?:\\text ?\{{ ?(?=[mb]illion))?(?:(?P<scale>{'|'.join(_SCALES.values())})(?![a-z])|%|percent\b|pct\b)",
    re.I,
)
_OTHER_ROOT = r"(?:the )?(?:other|second|2nd|another)(?: root| solution| one| value)?(?: is|:)"
_ASIDE = r"(?:\([^()]{0,40}\)\s*)?"
_AND_OR = r"(?:and|or|und|oder|et|ou|или|&|或者?|和|または|또는)"
_JOINER = re.compile(rf"[\s*]*{_ASIDE}(?:[,;]|(?:[,;.]\s*)?{_AND_OR}|[,;.]?\s*(?:and )?{_OTHER_ROOT})[\s*]*", re.I)
_HEDGE = re.compile(
    r"[\s*]*(?:[a-z]+ ?){0,2}[,(]? ?\b"
    r"(?:or|(?:or,? |but )?(?:maybe|perhaps|possibly|probably|alternatively|more likely"
    r"|it (?:could|might|may) (?:also )?be))\b[\s*,]*",
    re.I,
)
_CONDITION = re.compile(r"\b(?:when|if|for|at|with) $", re.I)
_MARKUP = re.compile(r"\\text|\\[][()]|[${}]")
_UNIT = re.compile(r"[ *]*(?:(?!or\b|and\b|in\b|for\b|i[fs]\b)([a-z]+?)s?\b)?")
_LONGEST_GAP = 80


@dataclass(slots=True)
class Mention:
    """Values that a sentence gives together, as in `3 or 1/2`. Offsets are into that sentence."""

    start: int
    end: int
    sources: list[str]
    items: list[Item]

    def joined(self, later: "Mention") -> "Mention":
        return Mention(self.start, later.end, self.sources + later.sources, self.items + later.items)

    def shifted(self, shift: int) -> "Mention":
        return Mention(self.start + shift, self.end + shift, self.sources, self.items)

    @property
    def is_numeric(self) -> bool:
        if len(self.items) == 1 and self.items[0].readings:
            return True
        return all(item.is_numeric or item.too_large for item in self.items)


def find_mentions(sentence: str, decimal_comma: bool, question: str = "") -> list[Mention]:
    mentions: list[Mention] = []
    for start, end, math in find_spans(sentence):
        items = read_items(math, decimal_comma)
        if not items:
            continue
        if suffix := _SUFFIX.match(sentence, end):
            end = suffix.end()
            _apply_suffix(items[-1], suffix["scale"], question)
        mention = Mention(start, end, [math.strip()], items)
        if mentions and _belong_together(mentions[-1], mention, sentence):
            mentions[-1] = mentions[-1].joined(mention)
        else:
            mentions.append(mention)
    return mentions


def _apply_suffix(item: Item, scale: str | None, question: str) -> None:
    if scale is None:
        item.percent = True
        return
    factor = next(factor for factor, words in _SCALES.items() if re.fullmatch(words, scale, re.I))
    # "1.5 million" is 1.5 to a question that counts in millions, and a question that is not known may do so.
    if question:
        may_count_in_it = bool(re.search(_SCALES[factor], question, re.I))
    else:
        may_count_in_it = factor >= 10**6
    item.scale(factor, keep_unscaled=may_count_in_it)


def _belong_together(first: Mention, second: Mention, sentence: str) -> bool:
    gap = sentence[first.end : second.start]
    if len(gap) > _LONGEST_GAP:
        return False
    gap = _MARKUP.sub("", gap)
    if first.items[-1].name and second.items[0].name and not gap.strip(" *\n"):
        return first.is_numeric == second.is_numeric
    if not (_JOINER.fullmatch(gap) or _HEDGE.fullmatch(gap)) or first.is_numeric != second.is_numeric:
        return False
    if gap.strip() == "," and _CONDITION.search(sentence, max(0, first.start - 8), first.start):
        return False  # "when y = 3, x = 600"
    if "=" in second.sources[0] and not second.items[0].name:
        return False  # "with 5, 3 * 5 = 15"
    if "=" in first.sources[-1] and not first.items[-1].name and second.items[0].name:
        return False  # "k - 1 = 1, and k = 2"
    return not (gap.strip(" *").endswith("or") and _restates(first, second, sentence))


def _restates(first: Mention, second: Mention, sentence: str) -> bool:
    """ "$0.25, or 25 cents" and "1/6 of 12 pints, or 2 pints" say one thing twice. They are no hedges."""
    if sentence.endswith((" of ", " of $"), 0, first.start) and "," in sentence[first.end : second.start]:
        return True
    first_unit, second_unit = _unit_of(first, sentence), _unit_of(second, sentence)
    return bool(first_unit and second_unit) and first_unit != second_unit


def _unit_of(mention: Mention, sentence: str) -> str:
    if period := PERIOD.match(sentence, mention.end + 1):
        return period[1]
    is_price = sentence.endswith("$", 0, mention.end - len(mention.items[-1].text))
    if is_price:
        return "dollar"
    unit = _UNIT.match(sentence, mention.end)
    return unit[1] if unit and unit[1] else ""
