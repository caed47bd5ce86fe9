"""The candidates that stand first in a reply that declares no answer."""

import re

from harness.scorers.answer import ranking
from harness.scorers.answer.answer import Answer, Claim
from harness.scorers.answer.choices import leading_letters
from harness.scorers.answer.closing import CORRECTION, DRAWS_CONCLUSION, closing_candidates
from harness.scorers.answer.declared import after_marker
from harness.scorers.answer.polar import yes_or_no
from harness.scorers.answer.question import Question, numbers_in
from harness.scorers.answer.ranking import Candidate, Evidence
from harness.scorers.answer.sentences import BULLET, Reader
from harness.scorers.answer.verdict import Place

_LONGEST_LABEL = 60  # characters
_ASKS_FOR_A_FACT = re.compile(
    r"\s*((?:How (?:many|much|long|far|fast|old)|What (?:(?:is|was|are|were) the|does|did)) [^.?\n]+)\?\s*"
)

_EXPLAINS = r"(?:here(?:'s| is) (?:how|why|the)|explanation|steps?\b|working|breakdown|calculation)"
_LEADING_VALUE = re.compile(r"\s*\*\*[^a-zA-Z*\n]*\d[^a-zA-Z*\n]*\*\*\.?[ \t]*\n")
# A result in bold, and then a list of the steps that led to it.
_RESULT_THEN_STEPS = re.compile(
    r"\s*+([^\n*]{0,100}+\*\*[^a-zA-Z*\n]*\d[^*\n]{0,30}\*\*[^\d\n]{0,30})\n"
    rf"\W*+{_EXPLAINS}[^\n]{{0,40}}"
    r"(?:\n\s*+(?:[-*•]|\d+[.)]) [^\n]*+)++\s*",
    re.I,
)
_LONE_AMOUNT = re.compile(r"(?:\$\d[\d,.]{0,30}|\d[\d,./]{0,30} [a-z/]{1,15})\. ")  # "18 dollars. She sells ..."
_NO_PREAMBLE = r"(?!\W*+(?:let|we\b|i\b|to\b|first|given|problem|question|sure|ok|here|this))"
# A first line that may be the result: a lone number, a labelled one, or a statement above its explanation.
_RESULT_FIRST = re.compile(
    r"\s*+(?!\d\d?\.\s)-?\$?\d[\d,./]{0,60}+%?(?: [a-z/]{1,15})?\.? *\n"
    r"|[\s*#]*+(?:final )?result[ *]*:[^\n]{1,100}\n"
    r"|[\s*#]*+total[ *]*:[^\n]{1,100}(?=(?:\n\s*+[-*•] [^\n]*+)++\s*\Z)"
    rf"|\s*+{_NO_PREAMBLE}[^\n]{{1,160}}+(?<!:)\n"
    rf"(?=\W*+(?:{_EXPLAINS}|how\b|why\b|reasoning|work\b)[^\n\d:]{{0,40}}[:\n])",
    re.I,
)
# One sentence with a number and no calculation, above a blank line or a list. It may as well be a first step.
_SET_APART = re.compile(
    rf"\s*+{_NO_PREAMBLE}(?=\**[a-z][^\n\d]*+\d)(?:[^\n=.:]|\.(?=\d)){{1,160}}+\.\**\n(?=\n|[-*•] )", re.I
)


def opening_candidates(reader: Reader) -> list[Candidate]:
    """An answer that stands first: a yes or no, a choice, or a result with only its explanation after it."""
    candidates = yes_or_no(reader) or _opening_choice(reader) or _question_in_return(reader)
    if not candidates and ("\n" in reader.reply or _LONE_AMOUNT.match(reader.reply)):
        candidates = _opening_result(reader)
    for candidate in candidates:
        candidate.answer.place = Place.OPENING
    return candidates


def _question_in_return(reader: Reader) -> list[Candidate]:
    """A reply that only asks "How many did she have?" says that something is missing."""
    asked = _ASKS_FOR_A_FACT.fullmatch(reader.reply)
    if asked is None or asked[1].lower() in reader.question.stem:
        return []
    return [Candidate(Answer(asked[1], claim=Claim.UNANSWERABLE), [ranking.GAP])]


def _opening_choice(reader: Reader) -> list[Candidate]:
    """ "C) 45", unless the reply goes on through the other choices."""
    text, question = reader.reply, reader.question
    named = leading_letters(text[:_LONGEST_LABEL], question)
    if named is None:
        return []
    is_alone = not text[named.end :].partition("\n")[0].strip("*_$}]. ")
    is_labelled = ")" in text[: named.end] or text[named.end : named.end + 1] in (".", ":", "*", ",")
    lines_with_letters = re.findall(r"^\W*(?:Option )?[A-Ja-j][).:]", text, re.M)
    if not (is_alone or is_labelled) or len(lines_with_letters) > 1:
        return []
    return _leading(after_marker(reader, text, is_final=True))


def _opening_result(reader: Reader) -> list[Candidate]:
    text = reader.reply
    if _LEADING_VALUE.match(text):
        return _leading(after_marker(reader, text, is_final=True))
    if "**" in text and (bold := _RESULT_THEN_STEPS.fullmatch(text)):
        return _leading(closing_candidates(reader, bold[1]))
    first = _LONE_AMOUNT.match(text) or _RESULT_FIRST.match(text) or _SET_APART.match(text)
    if first is None:
        return []
    rest = f"\n{text[first.end() :]}"
    if CORRECTION.search(rest) or DRAWS_CONCLUSION.search(rest):
        return []
    best = ranking.rank(closing_candidates(reader, first[0]))[:1]
    if not best or _is_a_step(best[0].answer, rest, reader.question):
        return []
    return _leading(best, ranking.STANDS_APART if first.re is _SET_APART else ranking.LEADS)


def _is_a_step(answer: Answer, rest: str, question: Question) -> bool:
    """A value that the question gave, or that the working takes up, is only a step on the way."""
    is_solution = len(answer.items) > 1 and all((item.name or " ")[0] in "xyz" for item in answer.items)
    used_again = question.numbers | numbers_in(BULLET.sub("\n", rest))
    return not is_solution and numbers_in(answer.text) <= used_again


def _leading(candidates: list[Candidate], evidence: Evidence = ranking.LEADS) -> list[Candidate]:
    for candidate in candidates:
        candidate.evidence.append(evidence)
    return candidates
