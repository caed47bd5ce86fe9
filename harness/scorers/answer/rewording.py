"""Turns of phrase that are put into one plain form before a reply is read."""

import re
from typing import NamedTuple

from harness.mathtext.languages import cjk_digits_joined, has_cjk
from harness.mathtext.notation import normalise, with_bases_lowered
from harness.scorers.answer.units import in_one_unit


class Rewording(NamedTuple):
    """The pattern is tried only if the lower-cased text holds one of the `signs`, which is much faster."""

    signs: tuple[str, ...]
    pattern: re.Pattern[str]
    replacement: str


def _rewording(signs: tuple[str, ...], pattern: str, replacement: str) -> Rewording:
    return Rewording(signs, re.compile(pattern, re.I | re.S), replacement)


_ENDS_QUANTITY = r"(?=[.,*]*(?:\s+[a-z]|\s*$))"
_REWORDINGS = [
    # "To 2 decimal places" and "I used 2 tool calls" give no value.
    _rewording(
        ("decimal", "significant", "d.p", "tool"),
        r"\b(?:\d\d?|one|two|three|four|five|six)[ -](?=decimal[ s]|significant|d\.p\b|tool calls?\b|tools\b)",
        "some ",
    ),
    # "x is 3"
    _rewording(
        (" x is ", " y is ", " z is ", " x: ", " y: ", " z: "),
        r"(?:the value of )?(?<![\w+*/^-])(?<![^\n][-+*/] )(?-i:([xyz]))(?: is|:) (?=-?\d)",
        r"\1 = ",
    ),
    # m² and m/s²
    _rewording(("m^", "s^"), r"(?<=\d )(m|[a-z]{1,2}/s)\^\{?[23]\}?" + _ENDS_QUANTITY, r"\1"),
    # $45k and $2.4M, but not the LaTeX $2k$
    _rewording(("$",), r"(\$[\d.,]+)k" + _ENDS_QUANTITY, r"\1 thousand"),
    _rewording(("$",), r"(\$[\d.,]+)(?-i:M)" + _ENDS_QUANTITY, r"\1 million"),
    # A check that runs on from the result.
    _rewording(("check:",), r"(?:;|,| [-—])(?= check:)", "."),
    # A row of a table.
    _rewording(("|",), r"(?<=\n)\| *([xyz](?:_?\{?\d\}?)?) *\| *([^|\n]+)\|", r"\1 = \2"),
    _rewording((" and a half",), r"\b(?:an?|one) (hour|day|week|month|year|mile|cup) and a half\b", r"1.5 \1s"),
    # "1/5th"
    _rewording(("/",), r"(/(?<=\d/)\d+)(?:th|rd)s?\b", r"\1"),
    # "0.666..."
    _rewording(("...", "dots", "…"), r"(\.\d{0,3}?)(\d{1,6}?)\2{2,}(?:\.\.\.|…| ?\\[lc]?dots)", r"\1\\overline{\2}"),
    # "The square root of 2" in other languages.
    _rewording(
        ("wurzel", "raíz", "raiz", "racine", "radice"),
        r"(?:(?:quadrat)?wurzel (?:aus|von)|(?:ra[íi]z [cq]uadrada|racine carrée|radice quadrata) d[ei]) (\d+)",
        r"\\sqrt{\1}",
    ),
    # A sign before a box.
    _rewording(("-\\boxed",), r"((?:^|[=$(\[]|\bis) ?)-\\boxed\{", r"\1\\boxed{-"),
    # A box without braces.
    _rewording(("\\boxed",), r"\\boxed *+(?!\{)(\\frac\{\w+\}\{\w+\}|[^\s$\\]*\w)", r"\\boxed{\1}"),
    # Abbreviations whose full stop ends no sentence.
    _rewording(("a.m.", "p.m."), r"\b([ap])\.m\.", r"\1m"),
    _rewording(
        (" rs.", "(rs.", "approx.", " ca.", " ans."), r"\b(rs|approx|ca|ans)\. ?(?=[\d$(]|(?-i:[A-E]\b))", r"\1 "
    ),
    _rewording(("i.e.",), r"\bi\.e\.,?", "that is"),
    _rewording(("e.g.",), r"\be\.g\.,?", "for example"),
    # "It is 3 pm"
    _rewording(
        (" am ", " am.", " am*", " am}", " pm", "a.m.", "p.m."),
        r"((?:^|: | is | be |\{)\**\d\d?)(?:\\text ?\{)? ([ap]m)\b(?:\}(?=\}))?",
        r"\1:00 \2",
    ),
]


def prepare(text: str, question: str) -> str:
    """The text in the one notation and wording that the rest of grading reads."""
    text = with_bases_lowered(in_one_unit(normalise(text), question))
    if has_cjk(text):
        text = cjk_digits_joined(text, question)
    lowered = f" {text.lower()} ".replace("\n", " ")
    for rewording in _REWORDINGS:
        for sign in rewording.signs:
            if sign in lowered:
                text = rewording.pattern.sub(rewording.replacement, text)
                break
    return text
