"""The letters by which a reply names a choice."""

import re
from typing import NamedTuple

from harness.scorers.answer.question import Question


class Named(NamedTuple):
    """The letters of the choices that a text names, and where. `called_correct` is as in "C is correct"."""

    letters: str
    start: int
    end: int
    called_correct: bool = False


_USUAL_LETTERS = "ABCDEFGHIJ"
_DRESSING = r"(?:\\text ?\{|\\[\[(]|[\s*_:#>`\"'$•\[{-])*+"
_CHOICE = r"(?i:option|choice|letter|alternative|(?:la )?opción|la|选项|选)"
# A capital is no choice in "A total of", "I think", "B + 2" or "C(5, 2)".
_STANDS_ALONE = r"(?![\w'(^_]| ?[+*/^=<>](?!\*)|-\w| - [a-zA-Z]\b)"
_NO_ARTICLE = r"(?!(?<=[AI]) (?!(?:because|since|as|is|or|and|which|with)\b)[a-z])"
_LETTER = rf"(?:\( ?([A-Za-j]) ?\)|([a-j]) ?\)|([A-Z])(?:(?=\*\*)|{_STANDS_ALONE}{_NO_ARTICLE})\)?)"
_LEADING = re.compile(rf"{_DRESSING}(?:{_CHOICE}s? ?{_DRESSING})?{_LETTER}")
_ALSO = re.compile(
    r"[*}$\s]*+(?:\(?[-\d$][^\s,]*+ ?)?(?:,|/|&|,? ?\(?(?:and|or|but)\b(?: (?:maybe|possibly|perhaps))?)"
    rf"{_DRESSING}(?:{_CHOICE} )?{_LETTER}(?![*)]* is\b)"
)
_ONE_SMALL_LETTER = re.compile(rf"{_DRESSING}([a-j])[\W_]*")
_ONLY_A_LETTER = re.compile(r"[*( ]*([A-Z])[*). ]*")
_CALLED_CORRECT = (
    re.compile(
        r"(?i:\b(?:correct|right|best|closest|matching) (?:option|choice|one|letter)(?: here)?(?: is| would be|:)"
        r"|\b(?:choose|pick|select|go with|go for|corresponds? to|matches|matching|leaves|leaving"
        r"|(?:it|that)(?:'s| is| must be))\b"
        rf"|故选|应选|选择|选){_DRESSING}(?:(?i:answer )?{_CHOICE} ?{_DRESSING})?{_LETTER}"
    ),
    re.compile(r"(?i:\b(?:correct|right) (?:option|choice))(?: is|:) ([a-j])\W*$"),
    re.compile(
        rf"(?<![\w\\])(?<!not ){_LETTER}[*}}]*(?:[ ,:(]+[-\d$][^\s]*)? ?"
        r"(?:is (?:therefore |thus )?(?:the )?(?:only )?(?:correct|right|answer|best)\b|[-—:] (?:correct|yes)\b|[✓✔✅])"
    ),
)
_DOUBTS_IT = re.compile(r"(?:\b(?:not|never|nor|if|whether|doubt(?: that)?)|n't) (?:option |choice )?$", re.I)
_MENTIONED = re.compile(
    rf"(?:\b{_CHOICE} ?[*:\s]*|\*\*(?=\(?[A-Z][).*])|(?<![\w\\)])(?=\([A-Z]\))|(?<![\w(] )(?<![\w(])(?=[A-Z]\))"
    rf"|^[•\s]*(?=[A-Z][.:)])|\b(?:is|so|hence|thus|therefore|Hence|Thus|So|Therefore),? (?=[A-Z]\W*$)){_LETTER}"
)
_RULED_OUT = re.compile(
    r"\b(?:not|incorrect|wrong|too|eliminat\w+|rule[ds]? out|fails?|cannot|false|trap|tempting|distractor|nor|doubt)\b"
    r"|n't|: no\b|[✗✘❌]",
    re.I,
)


def leading_letters(text: str, question: Question) -> Named | None:
    """The choice that a text opens with, and any that are listed with it, as in "A or C"."""
    first = _LEADING.match(text)
    if first is None and question.choices:
        first = _ONE_SMALL_LETTER.fullmatch(text)
    return _with_others(first, question) if first else None


def letters_in(sentence: str, question: Question) -> Named | None:
    """The choice that a sentence calls correct, or else the only one that it names and does not rule out."""
    if alone := _ONLY_A_LETTER.fullmatch(sentence):
        named = _with_others(alone, question)
        return named._replace(called_correct=True) if named and question.choices else named
    for pattern in _CALLED_CORRECT:
        match = pattern.search(sentence)
        if match and not _DOUBTS_IT.search(sentence, 0, match.start()) and (named := _with_others(match, question)):
            return named._replace(called_correct=True)
    matches = list(_MENTIONED.finditer(sentence))
    if not matches or _RULED_OUT.search(sentence):
        return None
    named = _with_others(matches[0], question)
    if named and all(_letter(match) in named.letters for match in matches):
        return named
    return None


def quoted_choice(sentence: str, question: Question) -> Named | None:
    """The one choice whose words a sentence holds, such as "None of these"."""
    found = []
    for letter, text in question.choices.items():
        words = text.strip(" .")
        if len(words) > 2 and not re.search(r"[\d\\]", words):
            match = re.search(rf"(?<!not )(?<!n't )\b{re.escape(words)}(?!\w)", sentence, re.I)
            if match:
                found.append(Named(letter, match.start(), match.end()))
    return found[0] if len(found) == 1 else None


def _with_others(first: re.Match[str], question: Question) -> Named | None:
    letters = {_letter(first)}
    end = first.end()
    while other := _ALSO.match(first.string, end):
        letters.add(_letter(other))
        end = other.end()
    if not letters.issubset(question.choices or _USUAL_LETTERS):
        return None
    return Named("".join(sorted(letters)), first.start(first.lastindex or 0), end)


def _letter(match: re.Match[str]) -> str:
    return match[match.lastindex or 0].upper()
