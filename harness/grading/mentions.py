"""Finding the mathematics in a sentence, and which of its values are listed together."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from harness.grading.items import Item, read_items
from harness.grading.notation import closing_brace
from harness.grading.numbers import NUMBER

# Between dollars, a price ("$5 and $6") is told from mathematics by what follows the closing one.
DELIMITED = re.compile(
    r"\$\$(.{1,2000}?)\$\$|\\\[(.{1,2000}?)\\\]|\\\((.{1,1000}?)\\\)"
    r"|\$(?!\d[\d,.]*\**[.,;:)]? +[a-zA-Z(]{2})([^$\n]{1,500})\$(?![\d.]\d|\d)",
    re.S,
)
_TEXT = re.compile(r"\\text ?\{([^{}]*)\}(?:\^\{?[23]\}?)?|(?<![\\a-zA-Z])(and|or)(?![a-zA-Z])")
_TOKEN = re.compile(
    r"(?P<prose>(?: ?(?!sqrt|pi\b)[a-zA-Z]{2,}+\b(?!'))++(?:\^\{?-?\d\}?)?)"  # words, and the power of cm²
    rf"|(?P<number>\d*\.\d*\\(?:overline|bar)\{{\d+\}}|\d+(?:\.\d{{3}})*,\d{{1,2}}(?![\d/,]|\.\d)|0,\d+|\d+(?:\.\d{{3}}){{2,}}(?!\d)|\d+,\d{{4,}}|{NUMBER})"
    r"(?P<ordinal>(?:st|nd|rd|th)\b)?"
    r"|(?P<function>\\[a-zA-Z]+|sqrt|(?<![a-zA-Z])pi\b)"
    r"|(?P<word>[^\W\d_]{2,}[\w']*|[aAI](?= [\w$\\])|[a-zA-Z]'\w+)"
    r"|(?P<letter>[a-zA-Z])"
    r"|(?P<open>[({\[])|(?P<close>[)}\]])"
    r"|(?P<operator>[<>!]=|[-+*/^=≈<>_])|(?P<suffix>%)|(?P<comma>,)|(?P<other>[^\s$\\])"
)
_INFIX = ("\\pm", "\\mp", "\\le", "\\leq", "\\ge", "\\geq", "\\ne", "\\neq", "\\in", "\\cup", "\\lt", "\\gt")
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SUFFIX = re.compile(rf"[\s$]*(?:({'|'.join(_SCALES)})\b|%|percent\b|pct\b)", re.I)
_OTHER_ROOT = r"(?:the )?(?:other|second|another)(?: root| solution| one| value)?(?: is|:)"
_ASIDE = r"(?:\([^()]{0,40}\)\s*)?"
_JOINER = re.compile(
    rf"[\s*]*{_ASIDE}(?:[,;]|(?:[,;.]\s*)?(?:and|or|und|oder|&)|[,;.]?\s*(?:and )?{_OTHER_ROOT})[\s*]*", re.I
)
_CONDITION = re.compile(r"\b(?:when|if|for|at|with) $", re.I)
_HEDGE = re.compile(
    r"[\s*]*(?:[a-z]+ ?){0,2}[,(]? ?\b"
    r"(?:or|(?:or |but )?(?:maybe|perhaps|possibly|it (?:could|might) (?:also )?be))\b[\s*]*",
    re.I,
)


@dataclass(slots=True)
class Mention:
    """Values that a sentence gives together, as in `3 or 1/2`. Offsets are into that sentence."""

    start: int
    end: int
    sources: list[str]
    items: list[Item]

    def joined(self, later: "Mention", shift: int = 0) -> "Mention":
        return Mention(self.start, later.end + shift, self.sources + later.sources, self.items + later.items)

    @property
    def is_numeric(self) -> bool:
        return all(item.readings or item.parts or item.too_large for item in self.items)


def find_mentions(sentence: str, decimal_comma: bool) -> list[Mention]:
    mentions: list[Mention] = []
    for start, end, math in _spans(sentence):
        if not (items := read_items(math, decimal_comma)):
            continue
        if suffix := _SUFFIX.match(sentence, end):
            end = suffix.end()
            if suffix[1]:
                items[-1].scale(_SCALES[suffix[1].lower()])
            else:
                items[-1].percent = True
        mention = Mention(start, end, [math.strip()], items)
        if mentions and _belong_together(mentions[-1], mention, sentence):
            mentions[-1] = mentions[-1].joined(mention)
        else:
            mentions.append(mention)
    return mentions


def _belong_together(first: Mention, second: Mention, sentence: str) -> bool:
    gap = re.sub(r"\\text|\\[][()]|[${}]", "", sentence[first.end : second.start])
    if len(gap) > 80 or first.is_numeric != second.is_numeric:
        return False
    if gap.strip() == "," and _CONDITION.search(sentence, max(0, first.start - 8), first.start):
        return False  # "when y = 3, x = 600"
    if first.items[-1].name and second.items[0].name and not gap.strip(" *\n"):
        return True
    # "With 5, 3 * 5 = 15" and "if n = 4, 12 are left" are clauses, not lists.
    working = "=" in second.sources[0] and not second.items[0].name
    return not working and bool(_JOINER.fullmatch(gap) or _HEDGE.fullmatch(gap))


def _spans(sentence: str) -> Iterator[tuple[int, int, str]]:
    position = 0
    if "$" in sentence or "\\" in sentence:
        for match in DELIMITED.finditer(sentence):
            yield from _plain_spans(sentence, position, match.start())
            yield from _latex_spans(match)
            position = match.end()
    yield from _plain_spans(sentence, position, len(sentence))


def _latex_spans(match: re.Match[str]) -> Iterator[tuple[int, int, str]]:
    """The formulas between delimiters. Words, in `\\text` or not, are prose that lies between them."""
    group = match.lastindex or 0
    content, offset, position = match[group], match.start(group), 0
    cuts = [m for m in _TEXT.finditer(content) if _is_outside_braces(content, m.start()) and not _is_value(m)]
    for cut in [*cuts, None]:
        end = cut.start() if cut else len(content)
        formula = re.sub(r"\\text ?\{([^{}]*)\}", r"\1", content[position:end])
        formula = re.sub(r"\\(?:begin|end)\{(?:align|equation|gather|cases)[a-z*]*\}", "", formula)
        if "\\begin" not in formula:
            formula = re.sub(r"\\\\\s*(?=&?\s*=)", "", formula).replace("\\\\", ";")
        formula = re.split(r"\\(?:implies|Rightarrow|Longrightarrow|iff)", formula)[-1]
        if re.search(r"\w", formula):
            yield (offset + position if position else match.start(), offset + end if cut else match.end(), formula)
        position = cut.end() if cut else end


def _is_outside_braces(text: str, index: int) -> bool:
    return text.count("{", 0, index) <= text.count("}", 0, index)


def _is_value(text_command: re.Match[str]) -> bool:
    return bool(re.fullmatch(r" ?[-\d.,/]*\d ?", text_command[1] or ""))


def _plain_spans(text: str, start: int, end: int) -> Iterator[tuple[int, int, str]]:
    """Runs of mathematical tokens in text that has no delimiters."""
    run: list[re.Match[str]] = []
    depth = 0
    for token in _TOKEN.finditer(text, start, end):
        kind = token.lastgroup
        if (
            kind in ("prose", "word", "other", "ordinal")
            or (kind in ("comma", "close") and depth <= 0)
            or token[0] == "\\text"
        ):
            if run:
                yield from _trimmed(run)
                run, depth = [], 0
            continue
        if run and depth <= 0 and _starts_anew(run[-1], token):
            yield from _trimmed(run)
            run, depth = [], 0
        depth += (kind == "open") - (kind == "close")
        run.append(token)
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


def _trimmed(run: list[re.Match[str]]) -> Iterator[tuple[int, int, str]]:
    """A run without the brackets and operators that belong to the prose around it."""
    if len(run) == 1 and run[0].lastgroup == "number":
        yield run[0].start(), run[0].end(), run[0][0]
        return
    balance = sum((token.lastgroup == "open") - (token.lastgroup == "close") for token in run)
    while run:
        first, last = run[0], run[-1]
        if last.lastgroup in ("operator", "open", "comma"):
            balance -= last.lastgroup == "open"
            run = run[:-1]
        elif (
            first.lastgroup in ("suffix", "comma")
            or (first.lastgroup == "open" and balance > 0)
            or (first.lastgroup == "operator" and not _is_sign(first))
        ):
            balance -= first.lastgroup == "open"
            run = run[1:]
        else:
            break
    if any(token.lastgroup == "number" or token[0] in ("\\pi", "pi") for token in run) or (
        len(run) > 2 and any(token[0] == "i" or token[0] in _INFIX for token in run)
    ):
        start, end = run[0].start(), run[-1].end()
        yield start, end, run[0].string[start:end].replace("$", "")


def _is_sign(token: re.Match[str]) -> bool:
    """Not the hyphen of `COVID-19`, nor the dash of `total - 18`."""
    text, index = token.string, token.start()
    return token[0] == "-" and not text[index - 1 : index].isalpha() and text[index + 1 : index + 2] != " "


def boxes(text: str) -> list[tuple[int, int, str]]:
    """Where each `\\boxed{...}` starts and ends, and what it holds."""
    found: list[tuple[int, int, str]] = []
    for match in re.finditer(r"\\boxed ?\{", text):
        if not found or match.start() >= found[-1][1]:
            close = closing_brace(text, match.end() - 1)
            found.append((match.start(), close + 1, text[match.end() : close].replace("\\boxed", "")))
    return [box for box in found if box[2].strip()]
