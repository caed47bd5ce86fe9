"""The candidates that stand first in a reply that declares no answer."""

import re

from harness.grading import ranking
from harness.grading.answer import Answer, Claim
from harness.grading.choices import leading_letters
from harness.grading.claims import bare_claim
from harness.grading.closing import CORRECTION, closing_candidates
from harness.grading.declared import after_marker
from harness.grading.question import Question, numbers_in
from harness.grading.ranking import Candidate
from harness.grading.sentences import BULLET, Reader, split_sentences
from harness.grading.verdict import Place

_LONGEST_LABEL = 60  # characters
_NEGATES = re.compile(r"\b(?:not|never|cannot)\b|n't")
_ASKS_FOR_A_FACT = re.compile(
    r"\s*((?:How (?:many|much|long|far|fast|old)|What (?:is|was|are|were) the) [^.?\n]+)\?\s*"
)
_BEFORE_YES_OR_NO = re.compile(r"^\W*(?:so|therefore|thus|hence)\W+|^.*\bso,? (?=\W*(?:yes|no)(?:[,.!*]|$))", re.I)
_TRUE_OR_FALSE = re.compile(r"(?P<denied>(?:not|n't) )?\**\b(?P<word>true|false)\W*$", re.I)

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
# A first line that may be the result: a lone number, a labelled one, or a statement above its explanation.
_RESULT_FIRST = re.compile(
    r"\s*+(?!\d\d?\.\s)-?\$?\d[\d,./]{0,60}+%?(?: [a-z/]{1,15})?\.? *\n"
    r"|[\s*#]*+(?:final )?result[ *]*:[^\n]{1,100}\n"
    r"|[\s*#]*+total[ *]*:[^\n]{1,100}(?=(?:\n\s*+[-*•] [^\n]*+)++\s*\Z)"
    r"|\s*+(?!\W*+(?:let|we\b|i\b|to\b|first|given|problem|question|sure|ok|here|this))[^\n]{1,160}+(?<!:)\n"
    rf"(?=\W*+(?:{_EXPLAINS}|how\b|why\b|reasoning|work\b)[^\n\d:]{{0,40}}[:\n])",
    re.I,
)
_DRAWS_CONCLUSION = re.compile(r"[\n.!]\W{0,9}+(?:therefore|thus|hence|so|finally|in total|(?:final )?result)\b", re.I)


def opening_candidates(reader: Reader) -> list[Candidate]:
    """An answer that stands first: a yes or no, a choice, or a result with only its explanation after it."""
    candidates = _yes_or_no(reader) or _opening_choice(reader) or _question_in_return(reader)
    if not candidates and ("\n" in reader.reply or _LONE_AMOUNT.match(reader.reply)):
        candidates = _opening_result(reader)
    for candidate in candidates:
        candidate.answer.place = Place.OPENING
    return candidates


def may_open_with_result(reply: str) -> bool:
    if _LEADING_VALUE.match(reply) or _LONE_AMOUNT.match(reply) or _RESULT_FIRST.match(reply):
        return True
    return "**" in reply and bool(_RESULT_THEN_STEPS.fullmatch(reply))


def _yes_or_no(reader: Reader) -> list[Candidate]:
    question = reader.question
    if question.text and not question.wants_yes_or_no:
        whole = bare_claim(reader.reply.lower()) if len(reader.reply) < 30 else None
        sentences = [reader.reply] if whole else []
    else:
        sentences = split_sentences(reader.reply)
    # The last word counts, but a long reply often gives its yes or no first.
    last_two = sentences[-2:]
    for sentence in [*reversed(last_two), *sentences[:1]]:
        if answer := _said_yes_or_no(sentence):
            evidence = [ranking.POLAR, ranking.ASKED_KIND] if question.wants_yes_or_no else [ranking.POLAR]
            return [Candidate(answer, evidence)]
    return _implied_yes_or_no(sentences, question) if question.wants_yes_or_no else []


def _said_yes_or_no(sentence: str) -> Answer | None:
    if ending := _TRUE_OR_FALSE.search(sentence):
        is_true = ending["word"].lower() == "true"
        is_yes = is_true != bool(ending["denied"])
        return Answer(ending[0].strip("*.! "), claim=Claim.YES if is_yes else Claim.NO)
    sentence = _BEFORE_YES_OR_NO.sub("", sentence)
    claimed = bare_claim(sentence.lower())
    if claimed is None or CORRECTION.search(sentence) or re.match(r"\W*no\W+(?:wait|that)", sentence, re.I):
        return None
    return Answer(sentence[claimed.start : claimed.end], claim=claimed.claim)


def _implied_yes_or_no(sentences: list[str], question: Question) -> list[Candidate]:
    """ "91 is not prime" answers "Is 91 prime?"."""
    asked = re.findall(r"[^.?!]*\?", question.stem)
    words = (
        set(re.findall(r"\w+", asked[-1])) - {"is", "are", "does", "do", "a", "an", "the", "number"} if asked else set()
    )
    for sentence in reversed(sentences):
        lowered = re.split(r",? (?:because|since|as) ", sentence.lower())[0]
        if words and words <= set(re.findall(r"\w+", lowered)) and not re.search(r"\b(?:if|whether)\b|\?", lowered):
            claim = Claim.NO if _NEGATES.search(lowered) else Claim.YES
            return [Candidate(Answer(sentence, claim=claim), [ranking.IMPLIED, ranking.ASKED_KIND])]
    return []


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
    first = _LONE_AMOUNT.match(text) or _RESULT_FIRST.match(text)
    if first is None:
        return []
    rest = f"\n{text[first.end() :]}"
    if CORRECTION.search(rest) or _DRAWS_CONCLUSION.search(rest):
        return []
    best = ranking.rank(closing_candidates(reader, first[0]))[:1]
    if not best or _is_a_step(best[0].answer, rest, reader.question):
        return []
    return _leading(best)


def _is_a_step(answer: Answer, rest: str, question: Question) -> bool:
    """A value that the question gave, or that the working takes up, is only a step on the way."""
    is_solution = len(answer.items) > 1 and all((item.name or " ")[0] in "xyz" for item in answer.items)
    used_again = question.numbers | numbers_in(BULLET.sub("\n", rest))
    return not is_solution and numbers_in(answer.text) <= used_again


def _leading(candidates: list[Candidate]) -> list[Candidate]:
    for candidate in candidates:
        candidate.evidence.append(ranking.LEADS)
    return candidates
