"""Where the mathematics stands in a text: between delimiters, in boxes, or among the words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.mathtext.notation import closing_brace
from harness.mathtext.numbers import NUMBER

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


def find_spans(sentence: str) -> Iterator[Span]:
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
