"""Grading one reply."""

from collections.abc import Sequence
from typing import Any

from harness.scorers.answer.cleanup import holds_tool_call, prepare, without_reasoning, words_beside_calls
from harness.scorers.answer.compare import Key
from harness.scorers.answer.declared import expected_answer
from harness.scorers.answer.extract import extract
from harness.scorers.answer.question import read_question
from harness.scorers.answer.ranking import other_readings
from harness.scorers.answer.verdict import Answer, Claim, Finding, Reason, Verdict

__all__ = ["expected_answer", "judge"]

MAX_REPLY = 20_000  # characters read, from the end


def judge(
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
        beside = judge(words, answer, question, tolerance=tolerance, choices=choices, declines=declines)
        other_reading = beside.extracted if beside.correct else None
        return Verdict(False, None, Reason.TOOL_CALL_LEFT, unsure=beside.correct, other_reading=other_reading)

    asked = read_question(question or "", tuple(choices) if choices else None)
    text = prepare(spoken[-MAX_REPLY:], asked.text)
    ranked = extract(text, asked)
    if not ranked:
        return Verdict(False, None, Reason.NO_ANSWER)

    key = Key(None if declines else expected_answer(answer), asked, tolerance)
    given = ranked[0].answer
    finding = key.check(given, text)
    verdict = _verdict(given, finding)
    for other in other_readings(ranked, verdict.correct):
        if key.would_change(verdict.correct, other, text):
            verdict.unsure = True
            verdict.other_reading = other.text
            break
    return verdict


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
