"""Grading one reply."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.scorers.answer.cleanup import holds_tool_call, prepare, without_reasoning, words_beside_calls
from harness.scorers.answer.compare import Key
from harness.scorers.answer.declared import expected_answer
from harness.scorers.answer.doubt import find_doubt
from harness.scorers.answer.extract import extract
from harness.scorers.answer.question import read_question
from harness.scorers.answer.sentences import Reader
from harness.scorers.answer.verdict import Answer, Claim, Doubt, Finding, Reason, Verdict

__all__ = ["expected_answer", "grade_reply"]

MAX_REPLY = 20_000  # characters read, from the end
_HAS_NO_ANSWER = re.compile(
    r"\bI(?: (?:do not|don't) know| have no idea| give up|(?: am|'m) (?:not sure|unsure|unable))"
)


def grade_reply(
    reply: str,
    answer: Any,
    question: str | None = None,
    *,
    tolerance: float | None = None,
    choices: Sequence[str] | None = None,
    declines: bool = False,
) -> Verdict:
    """Find the answer that `reply` commits to, and only then compare it with `answer`.

    With `choices`, `answer` is a letter. With `declines`, the right reply says that there is no answer.
    """
    spoken = without_reasoning(reply or "")
    if spoken is None:
        return Verdict(False, None, Reason.REASONING_UNFINISHED)
    if holds_tool_call(spoken):
        # The model may have meant to go on, so its words do not count. If they are right, a person should look.
        words = words_beside_calls(spoken)
        beside = grade_reply(words, answer, question, tolerance=tolerance, choices=choices, declines=declines)
        verdict = Verdict(False, None, Reason.TOOL_CALL_LEFT)
        return _doubted(verdict, Doubt.OTHER_READING, beside.extracted or "") if beside.correct else verdict

    asked = read_question(question or "", tuple(choices) if choices else None)
    text = prepare(spoken[-MAX_REPLY:], asked)
    reader = Reader(text, asked)
    found = extract(reader)
    if found is None:
        verdict = Verdict(False, None, Reason.NO_ANSWER)
        says_it_has_none = not declines and _HAS_NO_ANSWER.search(text)
        return verdict if says_it_has_none or not text.strip() else _doubted(verdict, Doubt.NOT_FOUND)

    key = Key(None if declines else expected_answer(answer), asked, tolerance)
    finding = key.check(found.answer, text)
    verdict = _verdict(found.answer, finding)
    doubt = find_doubt(found, finding, key, reader)
    return _doubted(verdict, *doubt) if doubt else verdict


def _doubted(verdict: Verdict, doubt: Doubt, doubted: str = "") -> Verdict:
    return replace(verdict, unsure=True, doubt=doubt, doubted=doubted)


def _verdict(given: Answer, finding: Finding) -> Verdict:
    if given.claim is Claim.UNANSWERABLE and not finding.correct:
        return Verdict(False, None, Reason.NO_ANSWER)
    return Verdict(
        finding.correct,
        given.text,
        finding.reason,
        items=given.items,
        place=given.place,
        detail=finding.detail,
        listed=finding.listed,
    )
