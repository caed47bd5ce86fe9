"""The values that a sentence mentions: where they stand, which are listed together, and which are denied."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from harness.mathtext.items import Item, read_items
from harness.mathtext.notation import closing_brace
from harness.mathtext.numbers import NUMBER
from harness.mathtext.units import DOLLAR, Unit, unit_at
from harness.mathtext.words import word_set, words_in
from harness.scorers.answer.question import PERIOD

# Between dollars, a price ("$5 and $6") is told from mathematics by what follows the closing one.
DELIMITED = re.compile(
    r"\$\$(.{1,2000}?)\$\$|\\\[(.{1,2000}?)\\\]|\\\((.{1,1000}?)\\\)"
    r"|(?<!\d)\$(?!\d[\d,.]*\**[.,;:)]? +[a-zA-Z(]{2})([^$\n]{1,500})\$(?![\d.]\d|\d)",
    re.S,
)
_TEXT = re.compile(r"\\text ?\{([^{}]*)\}(?:\^\{?[23]\}?)?|(?<![\\a-zA-Z])(and|or)(?![a-zA-Z])")
_NUMBER_FORMS = (
    r"\d*\.\d*\\(?:overline|bar)\{\d+\}",  # a repeating decimal
    r"\d+(?:\.\d+)?(?:(?::| : )\d+(?:\.\d+)?)+(?: ?[aApP][mM]\b)?",  # a ratio, or a time of day
    r"\d[\dA-F]*_(?:\d\d?|\{\d\d?\})",  # in another base
    NUMBER,
)
_FUNCTION = r"(?:log|ln|sin|cos|tan|exp)(?=[(_]| \d)"
_TOKEN = re.compile(
    # Words, and the power of cm².
    r"(?P<prose>(?: ?(?!sqrt|pi\b|" + _FUNCTION + r")[a-zA-Z]{2,}+\b(?!'))++(?:\^\{?-?\d\}?)?)"
    rf"|(?P<number>(?=[\d.])(?:\d++(?![.,:_'eA-F]| [\d:])|{'|'.join(_NUMBER_FORMS)}))"
    r"(?P<ordinal>(?:st|nd|rd|th)\b)?"
    r"|(?P<function>\\[a-zA-Z]+|sqrt|(?<![a-zA-Z])(?:pi\b|" + _FUNCTION + "))"
    r"|(?P<word>[^\W\d_]{2,}[\w']*|[aAI](?= [\w$\\])|[a-zA-Z]'\w+)"
    r"|(?P<letter>[a-zA-Z])"
    r"|(?P<open>[({\[])|(?P<close>[)}\]])"
    r"|(?P<operator>[<>!]=|=>|[-+*/^=≈<>_])|(?P<suffix>%)|(?P<comma>,)|(?P<other>[^\s$\\])"
)
_INFIX = ("\\pm", "\\mp", "\\le", "\\ge", "\\ne", "\\in", "\\cup", "\\lt", "\\gt")
_DEPTH: dict[str | None, int] = {"open": 1, "close": -1}
_NOT_MATHEMATICS = ("prose", "word", "other", "ordinal")


class Span(NamedTuple):
    start: int
    end: int
    math: str


def _find_spans(sentence: str) -> Iterator[Span]:
    position = 0
    if "$" in sentence or "\\" in sentence:
        for match in DELIMITED.finditer(sentence):
            yield from _plain_spans(sentence, position, match.start())
            yield from _latex_spans(match)
            position = match.end()
    yield from _plain_spans(sentence, position, len(sentence))


def _latex_spans(match: re.Match[str]) -> Iterator[Span]:
    """The formulas between delimiters. Words, in `\\text` or not, are prose that lies between them."""
    group = match.lastindex or 0
    content, offset = match[group], match.start(group)
    start = match.start()
    position = 0
    for words in _TEXT.finditer(content):
        if _is_outside_braces(content, words.start()) and not _is_value(words):
            yield from _formula(start, offset + words.start(), content[position : words.start()])
            position = words.end()
            start = offset + position
    yield from _formula(start, match.end(), content[position:])


def _formula(start: int, end: int, latex: str) -> Iterator[Span]:
    """A formula without its layout. Of a chain of implications, only the end counts."""
    if "\\" in latex:
        latex = re.sub(r"\\text ?\{([^{}]*)\}", r"\1", latex)
        latex = re.sub(r"\\(?:begin|end)\{(?:align|equation|gather|cases)[a-z*]*\}", "", latex)
        if "\\begin" not in latex:
            latex = re.sub(r"\\\\\s*(?=&?\s*=)", "", latex).replace("\\\\", ";")
        latex = re.split(r"\\(?:implies|Rightarrow|Longrightarrow|iff)", latex)[-1]
    if re.search(r"\w", latex):
        yield Span(start, end, latex)


def _is_outside_braces(text: str, index: int) -> bool:
    return text.count("{", 0, index) <= text.count("}", 0, index)


def _is_value(text_command: re.Match[str]) -> bool:
    return bool(re.fullmatch(r" ?[-\d.,/]*\d ?", text_command[1] or ""))


def _plain_spans(text: str, start: int, end: int) -> Iterator[Span]:
    """Runs of mathematical tokens in text that has no delimiters."""
    run: list[re.Match[str]] = []
    depth = 0
    for token in _TOKEN.finditer(text, start, end):
        kind = token.lastgroup
        is_punctuation = kind in ("comma", "close") and depth <= 0
        if kind in _NOT_MATHEMATICS or is_punctuation or token[0] in ("\\text", "=>"):
            if run:
                yield from _trimmed(run)
                run, depth = [], 0
            if kind == "ordinal":
                yield Span(token.start(), token.end(), token[0])
            continue
        if run and depth <= 0 and _starts_anew(run[-1], token):
            yield from _trimmed(run)
            run, depth = [], 0
        depth += _DEPTH.get(kind, 0)
        run.append(token)
    if run:
        yield from _trimmed(run)


def _starts_anew(previous: re.Match[str], token: re.Match[str]) -> bool:
    """Whether a space separates two things, as in `18 (9 * 2)` and `5 m`, and no operator joins them."""
    if "\n" in token.string[previous.end() : token.start()]:
        return token[0] not in "=≈"
    if token.start() == previous.end() or previous.lastgroup in ("operator", "function", "open"):
        return False
    if token.lastgroup == "number":
        mixed = previous.lastgroup == "number" and token.string.startswith("/", token.end())
        return not (mixed or previous[0] == "x")
    times = token[0] == "x" and token.string[token.end() : token.end() + 2].strip().isdecimal()
    return token.lastgroup == "open" or (token.lastgroup == "letter" and token[0] != "i" and not times)


def _trimmed(run: list[re.Match[str]]) -> Iterator[Span]:
    """A run without the brackets and operators that belong to the prose around it."""
    first = run[0]
    if len(run) == 1:
        if _is_number(first):
            yield Span(first.start(), first.end(), first[0])
        return
    while run and run[-1].lastgroup in ("operator", "open", "comma"):
        run = run[:-1]
    unclosed = sum([_DEPTH.get(token.lastgroup, 0) for token in run])
    while run and _is_stray(run[0], unclosed):
        unclosed -= _DEPTH.get(run[0].lastgroup, 0)
        run = run[1:]
    is_relation = len(run) > 2 and any(token[0] == "i" or token[0] in _INFIX for token in run)
    if any(map(_is_number, run)) or is_relation:
        start, end = run[0].start(), run[-1].end()
        yield Span(start, end, first.string[start:end].replace("$", ""))


def _is_number(token: re.Match[str]) -> bool:
    return token.lastgroup == "number" or token[0] in ("\\pi", "pi", "\\infty")


def _is_stray(first: re.Match[str], unclosed: int) -> bool:
    if first.lastgroup == "open":
        return unclosed > 0
    if first.lastgroup == "operator":
        return not _is_sign(first)
    return first.lastgroup in ("suffix", "comma")


def _is_sign(token: re.Match[str]) -> bool:
    """Not the hyphen of `COVID-19`, nor the dash of `total - 18`."""
    text, index = token.string, token.start()
    return token[0] == "-" and not text[index - 1 : index].isalpha() and text[index + 1 : index + 2] != " "


def boxes(text: str) -> list[Span]:
    """Each `\\boxed{...}` that is not empty, with what it holds."""
    found: list[Span] = []
    for match in re.finditer(r"\\boxed ?\{", text):
        if not found or match.start() >= found[-1].end:
            close = closing_brace(text, match.end() - 1)
            content = text[match.end() : close].replace("\\boxed", "")
            found.append(Span(match.start(), close + 1, content.strip()))
    return [box for box in found if box.math]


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
_BEFORE_UNIT = re.compile(r"(?:[ *$~]|\\[])]|\\text ?\{)*+(?=[a-zA-Z¢])")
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
    for start, end, math in _find_spans(sentence):
        items = read_items(math, decimal_comma)
        if not items:
            continue
        last = items[-1]
        is_price = sentence.endswith("$", 0, end - len(last.text))
        if suffix := _SUFFIX.match(sentence, end):
            end = suffix.end()
            _apply_suffix(last, suffix["scale"], question)
        last.unit = DOLLAR if is_price else last.unit or unit_after(sentence, end)
        mention = Mention(start, end, [math.strip()], items)
        if mentions and _belong_together(mentions[-1], mention, sentence):
            mentions[-1] = mentions[-1].joined(mention)
        else:
            mentions.append(mention)
    return mentions


def unit_after(text: str, end: int) -> Unit | None:
    gap = _BEFORE_UNIT.match(text, end)
    found = unit_at(text, gap.end()) if gap else None
    return found[0] if found else None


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
    if measured := mention.items[-1].unit:
        return measured.name
    unit = _UNIT.match(sentence, mention.end)
    return unit[1] if unit and unit[1] else ""


_NEAR = 50  # characters

_BOUND = r"(?:(?:more|greater|larger|bigger|higher|less|fewer|smaller|lower) than|over|under|above|below|[<>]|\\ne)"
_FUNCTION_NAME = (
    "half|reciprocal|inverse|opposite|negative|square|cube|root|log|logarithm|(?:co)?sine|tangent|factorial"
)
_BEFORE = re.compile(
    r"(?:(?:\bnot|\bcannot|n't|\bnever)(?: be| equal(?: to)?)?|\bneither|\bnor|\banything but"
    r"|(?:not|n't) (?:think|believe) (?:that )?(?:it|that|the answer)(?:'s| is)"
    rf"|(?:^|\bis |\bbe |'s |answer:[ *]*){_BOUND}"
    rf"|\b(?:{_FUNCTION_NAME}) of|\btwice|(?:^|\bis )(?:double|triple)|\be to the"
    r"|\bnicht|\bno es|\bn'est pas|\bnon è|\bnão é|\bniet|\bне|不是|不等于|大于|小于)$"
)
# The pattern is slow, so it is tried only if one of these is near, or a word that is not ASCII.
_SIGNS = word_set(
    "not cannot t never neither nor anything than over under above below ne e twice double triple half reciprocal "
    "inverse opposite negative square cube root log logarithm sine cosine tangent factorial nicht no pas niet"
)
_AFTER = re.compile(
    r" *(?:factorial|is (?:wrong|incorrect)|is(?: not|n't) (?:the (?:right |correct )?answer|correct|right\b(?! ))"
    r"|(?:では|じゃ)(?:ありません|ない)|[이가] 아[닙니])"
)
_IN_A_BOX = re.compile(rf"\\text ?\{{ ?(?:not|{_BOUND}) ?\}}")


def is_denied(text: str, start: int, end: int) -> bool:
    """Whether the words around the value at `text[start:end]` say that it is not the value that is meant."""
    if _AFTER.match(text, end):
        return True
    before = text[max(0, start - _NEAR) : start].rstrip(" $").lower()
    may_deny = not _SIGNS.isdisjoint(words_in(before)) or before.endswith(("<", ">")) or not before.isascii()
    return may_deny and bool(_BEFORE.search(before))


def opens_with_denial(latex: str) -> bool:
    r"""As a box does that holds `\text{more than } 7`."""
    return bool(_IN_A_BOX.match(latex))
