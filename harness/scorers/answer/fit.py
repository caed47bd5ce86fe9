"""The evidence that the question gives: what it asks for, and which numbers it holds itself."""

import re

from harness.scorers.answer import ranking
from harness.scorers.answer.mentions import Mention
from harness.scorers.answer.question import PERIOD, Question, singular
from harness.scorers.answer.ranking import Candidate, Evidence
from harness.scorers.answer.sentences import Statement

_NEXT_WORDS = re.compile(r"[*$ -]*(?:\\text ?\{ ?)?([a-z]+)(?: ([a-z]+))?(?: ([a-z]+))?")


def add_fit(candidates: list[Candidate], statement: Statement, question: Question) -> None:
    """`candidates` start with those of the statement's values, from its end to its start."""
    if not question.text:
        return
    for candidate, mention in zip(candidates, reversed(statement.mentions), strict=False):
        if ranking.OPERAND in candidate.evidence:
            continue
        next_words = _next_words(mention, statement.lowered)
        # If a value was worked out, it is chance that the question has the same number.
        is_worked_out = ranking.COMPUTED in candidate.evidence or ranking.RESTATED in candidate.evidence
        if is_given(mention, question, is_worked_out):
            candidate.evidence += _as_given(mention, next_words, question)
        candidate.evidence += _as_asked(mention, next_words, statement.lowered, question)
        if ranking.CIRCUMSTANCE not in candidate.evidence and _follows_topic(mention, statement, question):
            candidate.evidence.append(ranking.ASKED_TOPIC)


def is_given(mention: Mention, question: Question, is_worked_out: bool = False) -> bool:
    """Whether it only repeats the question."""
    if "=" in mention.sources[0] or not mention.is_numeric:
        return all(source.replace(" ", "").lower() in question.without_spaces for source in mention.sources)
    if is_worked_out:
        return False
    return all(question.gives(item.text.rstrip("%").replace(",", "")) for item in mention.items)


def _next_words(mention: Mention, text: str) -> list[str]:
    following = _NEXT_WORDS.match(text, mention.end)
    return [word for word in following.groups() if word] if following else []


def _as_given(mention: Mention, next_words: list[str], question: Question) -> list[Evidence]:
    is_formula = not mention.is_numeric or "=" in mention.sources[0]
    if is_formula or (next_words and question.says(mention.items[-1].text, next_words[0])):
        return [ranking.GIVEN, ranking.QUOTED]
    return [ranking.GIVEN]


def _as_asked(mention: Mention, next_words: list[str], text: str, question: Question) -> list[Evidence]:
    """Whether it has the unit, the period and the name that are asked for."""
    evidence = []
    last = mention.items[-1]
    if last.percent:
        units = {"%"}
    elif text.endswith("$", 0, mention.end - len(last.text)):
        units = {"$"}
    else:
        units = set(map(singular, next_words))
    if units and units & question.units:
        evidence.append(ranking.ASKED_UNIT)
        if text.endswith(" or ", 0, mention.start) and "$" not in units:
            evidence.append(ranking.CONVERTED)
    period = PERIOD.search(" ".join(next_words))
    if period and question.period and period[1] != question.period:
        evidence.append(ranking.OTHER_PERIOD)
    if last.name and question.unknown and len(mention.items) == 1:
        evidence.append(ranking.ASKED_UNKNOWN if last.name.lower() == question.unknown else ranking.OTHER_UNKNOWN)
    return evidence


def _follows_topic(mention: Mention, statement: Statement, question: Question) -> bool:
    """Whether most words of what is asked stand between the last calculation and this value."""
    start = 0
    for other in statement.mentions:
        if other.end < mention.start and "=" in other.sources[0]:
            start = other.end
    lead = statement.lowered[start : mention.start]
    shared = [word for word in question.topic if word in lead]
    return len(shared) * 2 > len(question.topic)
