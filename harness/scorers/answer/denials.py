"""Numbers that a sentence holds without stating them: "not 42", "more than 42", "the reciprocal of 42"."""

import re

from harness.mathtext.words import word_set, words_in

_NEAR = 50  # characters

_BOUND = r"(?:(?:more|greater|larger|bigger|higher|less|fewer|smaller|lower) than|over|under|above|below|[<>]|\\ne)"
_FUNCTION = "half|reciprocal|inverse|opposite|negative|square|cube|root|log|logarithm|(?:co)?sine|tangent|factorial"
_BEFORE = re.compile(
    r"(?:(?:\bnot|\bcannot|n't|\bnever)(?: be| equal(?: to)?)?|\bneither|\bnor|\banything but"
    r"|(?:not|n't) (?:think|believe) (?:that )?(?:it|that|the answer)(?:'s| is)"
    rf"|(?:^|\bis |\bbe |'s |answer:[ *]*){_BOUND}"
    rf"|\b(?:{_FUNCTION}) of|\btwice|(?:^|\bis )(?:double|triple)|\be to the"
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
