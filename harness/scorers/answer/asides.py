"""Sentences that check the result, or chat about it, and so give no result of their own."""

import re

from harness.scorers.answer.answer import Answer
from harness.scorers.answer.question import Question
from harness.scorers.answer.sentences import Statement

# These are matched against a lower-cased sentence.
_OPENS_CHECK = (
    r"(?:as )?(?:a )?(?:quick |sanity |double[- ]|cross-|re-?)*check\b(?! (?:total|amount))|verif|validation\b|test:"
    r"|(?:double-|cross-)checking|(?:checking|testing)(?: (?:the|our|this|it)|[:,])"
    r"|(?:to|let'?s|let me|you can|we (?:can|may)) (?:also |even |quickly |double[- ])?(?:check|verify|confirm)"
    r"|(?:just )?to (?:be|make) (?:sure|certain)[:,]"
    r"|i (?:also |double-)?(?:checked|verified|confirmed) (?:th|it\b|by\b)"
    r"|sure enough|indeed|both\b|proof\b|probe\b|comprobación|vérification|验算|验证|检验|検算|검산"
    r"|(?:this|that) (?:is (?:correct|right)\b|makes sense)"
    r"|this (?:matches|satisfies|confirms|checks|works|can be verified|is .{0,30}because)"
)
_OPENS_CHAT = (
    r"note\b|let me know|if you(?:'d| (?:need|want|have any|would))|(?:would|do) you|want me|feel free|i hope"
    r"|confidence|i(?:'m| am) \d+% (?:sure|certain|confident)|hope th|(?:shall|should|can) i\b|is there anything"
    r"|for (?:comparison|reference|context)|by the way|fun fact|(?:as a )?side note|this assumes"
)
# How the result was reached, where that gives no result of its own.
_OPENS_ACCOUNT = (
    r"(?:(?:i|we) (?:got|found|calculated|computed|obtained) (?:this|that|it) (?:by|from)"
    r"|(?:this|that) (?:comes from|(?:is|was) (?:found|calculated|computed|obtained) by))"
    r"\b(?!.*(?:[=≈:]|\b(?:get|gives?|giving|is|equals?|for|result\w*|yield\w*|total\w*|leav\w+)\b))"
)
_OPENS_ASIDE = re.compile(rf"\W*(?:{_OPENS_CHECK}|{_OPENS_CHAT}|{_OPENS_ACCOUNT})")
_CONFIRMS = re.compile(
    r"[✓✔]|\b(?:as (?:expected|required|it should)|which (?:checks out|confirms|matches|is correct))\b"
)
_SUBSTITUTES = re.compile(r"\W*(?:substitut|plug|put|work)[a-z]* (?:\S+ ){0,3}(?:back|backwards?)\b")
_CHECK_HEADING = re.compile(
    r"[\W\d]{0,9}(?:quick |sanity |we can |let's |to )?(?:double-)?(?:check|verification|verify)\b"
    r"(?! (?:total|amount))(?:[^\n]{0,50}:)?\W*$",
    re.I,
)


def is_aside(lowered: str) -> bool:
    return bool(_OPENS_ASIDE.match(lowered) or _CONFIRMS.search(lowered))


def start_of_check(sentences: list[str]) -> int:
    """The index of a heading such as "Check:" near the end, or else one past the last."""
    for index in range(max(1, len(sentences) - 8), len(sentences)):
        if _CHECK_HEADING.match(sentences[index]):
            return index
    return len(sentences)


def is_part_of_check(sentence: str) -> bool:
    """Below such a heading, a sentence with no calculation, outside any list, is back from the check."""
    return "=" in sentence or sentence.startswith("•")


def checks_by_substituting(answer: Answer, statement: Statement, question: Question) -> bool:
    """Putting a solution back is a check if it finds no unknown, and only gives a number of the question again."""
    if " back" not in statement.lowered or not _SUBSTITUTES.match(statement.lowered):
        return False
    if any(item.name for item in answer.items):
        return False
    return not question.text or question.gives(answer.text)
