"""The answers that a reply may be committing to, best first. Nothing here sees the right answer."""

import re
from itertools import pairwise

from harness.mathtext.words import word_set
from harness.scorers.answer import ranking
from harness.scorers.answer.choices import leading_letters
from harness.scorers.answer.claims import bare_claim
from harness.scorers.answer.declared import after_marker, declarations, is_bare_formula, read_formula
from harness.scorers.answer.prose import CORRECTION, DRAWS_CONCLUSION, closing_candidates
from harness.scorers.answer.question import Question, numbers_in
from harness.scorers.answer.ranking import Candidate, Evidence
from harness.scorers.answer.sentences import BULLET, MAX_SENTENCE, Reader, split_sentences
from harness.scorers.answer.verdict import Answer, Claim, Place

_ADMITS_MISTAKE = re.compile(
    r"mistake|slip|error|wrong|incorrect|not right|correction|sorry|oops|I mean|mis[cr]|forgot|scratch that", re.I
)
_SPEAKS_OF_CHECK = re.compile(r"check|verif|confirm|indeed|correct|[✓✔]", re.I)
_CALCULATION = re.compile(r"(\d(?:[^=\n.]|\.\d){1,60}+)= \$?(\d+(?:\.\d+)?)")
_AMBIGUOUS_NUMBER = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


def extract(text: str, question: Question) -> list[Candidate]:
    """Every candidate in a prepared reply, ranked."""
    reader = Reader(text, question)
    ranked = ranking.rank(_candidates(reader))
    if ranked and _AMBIGUOUS_NUMBER.fullmatch(ranked[0].answer.text) and not reader.is_surely_english:
        otherwise = ranking.rank(_candidates(Reader(text, question, other_notation=True)))[:1]
        ranked = ranking.rank(ranked + _with(ranking.OTHER_NOTATION, otherwise))
    return ranked


def _candidates(reader: Reader) -> list[Candidate]:
    declared = declarations(reader)
    last = next(declared, None)
    if last is None:
        return closing_candidates(reader, reader.reply) + _opening_candidates(reader) or _lone_formula(reader)

    candidates = _with(ranking.DECLARED, last.candidates)
    if correction := CORRECTION.search(reader.reply, last.start):
        corrected = closing_candidates(reader, reader.reply[correction.end() :])
        corrected = [candidate for candidate in corrected if candidate.answer.items or candidate.answer.letters]
        if corrected and _ADMITS_MISTAKE.search(reader.reply, correction.start()):
            candidates = _with(ranking.RETRACTED, candidates)
        return _with(ranking.AFTER_CORRECTION, corrected) + candidates

    candidates += _concluded_later(reader, reader.reply[last.start :], candidates)
    earlier = next(declared, None)
    if earlier and not CORRECTION.search(reader.reply, earlier.start, last.start):
        # Only what it says directly counts: evidence from its sentence must not lift it above the last.
        superseded = ranking.rank(earlier.candidates)[0].answer
        best_evidence = ranking.rank(candidates)[0].evidence
        candidates.append(Candidate(superseded, [*best_evidence, ranking.SUPERSEDED]))
    return candidates


def _concluded_later(reader: Reader, rest: str, declared: list[Candidate]) -> list[Candidate]:
    """The result of a "Therefore" that follows the declared answer, which may have been only a step's."""
    conclusion = DRAWS_CONCLUSION.search(rest)
    if conclusion is None or _SPEAKS_OF_CHECK.search(rest):
        return []
    ranked = ranking.rank(closing_candidates(reader, rest[conclusion.start() + 1 :]))
    if not ranked or not ranked[0].answer.is_numeric or ranking.GIVEN in ranked[0].evidence:
        return []
    best, later = ranking.rank(declared)[0], ranked[0].answer
    evidence = [*best.evidence, ranking.CONCLUDED_LATER]
    if best.answer.place is Place.MARKED and _leads_to(best.answer.text, later.text, rest):
        evidence.append(ranking.BUILDS_ON_IT)
    return [Candidate(later, evidence)]


def _leads_to(operand: str, result: str, text: str) -> bool:
    """Whether a calculation in the text takes the one and gives the other."""
    calculations = _CALCULATION.findall(text.replace(",", ""))
    return any(operand in numbers_in(working) and value == result for working, value in calculations)


def _lone_formula(reader: Reader) -> list[Candidate]:
    """A reply such as `f(n) = n`, which holds neither a number nor a word."""
    formula = reader.reply.strip().removesuffix(".")
    if len(formula) > MAX_SENTENCE or not is_bare_formula(formula):
        return []
    return [Candidate(read_formula(reader, formula, Place.CLOSING))]


def _with(evidence: Evidence, candidates: list[Candidate]) -> list[Candidate]:
    for candidate in candidates:
        candidate.evidence.append(evidence)
    return candidates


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


def _opening_candidates(reader: Reader) -> list[Candidate]:
    """An answer that stands first: a yes or no, a choice, or a result with only its explanation after it."""
    candidates = _yes_or_no(reader) or _opening_choice(reader) or _question_in_return(reader)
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


_BEFORE_YES_OR_NO = re.compile(
    r"^\W*(?:so|therefore|thus|hence)\W+|^.*\b(?:so|but),? (?=\W*(?:yes|no)(?:[,.:!*]|$))", re.I
)
_TRUE_OR_FALSE = re.compile(r"(?P<denied>(?:not|n't) )?\**\b(?P<word>true|false)\W*$", re.I)
# "No, wait" and "Yes, I can help" are not about the question.
_BESIDE_THE_QUESTION = re.compile(
    r"\W*no\W+(?:wait|that|i can)|\W*yes\W+(?:i can help|.*\b(?:looks|seems)\b.*\bbut\b)", re.I
)

# These are matched against lower-cased text.
_REASON = re.compile(r",? (?:because|since|as) .*")
_NEXT_CLAUSE = re.compile(r"[,;]? \b(?:so|but|hence|which means|meaning|and(?= (?:is|it|so|therefore|thus)\b))\b")
_NEGATES = re.compile(r"\b(?:not|never|cannot|false)\b|n't")
_LEAVES_OPEN = re.compile(r"\b(?:if|whether|may|might|could|maybe|perhaps|sure|check|verify|test|looks|seems)\b|\?")
_SHORT_ANSWER = re.compile(r"\W*(?:indeed,? )?(?:it|they) (?:is|are|does|do|can)(?: not|n't)?\W*")
_STANDS_FOR_SUBJECT = re.compile(r"\W*(?:(?:so|hence|thus|therefore|answer)\W+)?(?:it|they|this|is|not)\b")
_SMALL_WORDS = word_set("is are does do a an the number")


def _yes_or_no(reader: Reader) -> list[Candidate]:
    question = reader.question
    if question.text and not question.wants_yes_or_no:
        whole = bare_claim(reader.reply.lower()) if len(reader.reply) < 30 else None
        sentences = [reader.reply] if whole else []
    else:
        sentences = _without_own_questions(split_sentences(reader.reply), question)
    # The last word counts, but a long reply often gives its yes or no first.
    for sentence in [*reversed(sentences[-2:]), *sentences[:1]]:
        if answer := _said(sentence):
            evidence = [ranking.POLAR, ranking.ASKED_KIND] if question.wants_yes_or_no else [ranking.POLAR]
            return [Candidate(answer, evidence)]
    return _implied(sentences, question) if question.wants_yes_or_no else []


def _without_own_questions(sentences: list[str], question: Question) -> list[str]:
    """In "Is it divisible by 7? No.", the no answers only a question that the reply has put to itself."""
    kept = sentences[:1]
    for previous, sentence in pairwise(sentences):
        if not previous.endswith("?") or _has_in_order(previous.lower(), _asked_words(question)):
            kept.append(sentence)
    return kept


def _said(sentence: str) -> Answer | None:
    if ending := _TRUE_OR_FALSE.search(sentence):
        is_true = ending["word"].lower() == "true"
        is_yes = is_true != bool(ending["denied"])
        return Answer(ending[0].strip("*.! "), claim=Claim.YES if is_yes else Claim.NO)
    sentence = _BEFORE_YES_OR_NO.sub("", sentence)
    claimed = bare_claim(sentence.lower())
    if claimed is None or CORRECTION.search(sentence) or _BESIDE_THE_QUESTION.match(sentence):
        return None
    return Answer(sentence[claimed.start : claimed.end], claim=claimed.claim)


def _implied(sentences: list[str], question: Question) -> list[Candidate]:
    """ "91 is not prime" answers "Is 91 prime?". Only a "not" in that clause counts."""
    asked = _asked_words(question)
    for sentence in reversed(sentences):
        for clause in reversed(_NEXT_CLAUSE.split(_REASON.sub("", sentence.lower()))):
            if asked and _restates(clause, asked) and not _LEAVES_OPEN.search(clause):
                claim = Claim.NO if _NEGATES.search(clause) else Claim.YES
                return [Candidate(Answer(sentence, claim=claim), [ranking.IMPLIED, ranking.ASKED_KIND])]
    return []


def _restates(clause: str, asked: list[str]) -> bool:
    """Whether it has the question's words in their order. An "it" may stand for the first."""
    if _SHORT_ANSWER.fullmatch(clause):
        return True
    if len(asked) > 1 and _STANDS_FOR_SUBJECT.match(clause):
        asked = asked[1:]
    return _has_in_order(clause, asked)


def _has_in_order(text: str, words: list[str]) -> bool:
    remaining = iter(re.findall(r"\w+", text))
    return all(word in remaining for word in words)


def _asked_words(question: Question) -> list[str]:
    """The telling words of the last sentence that asks."""
    asked = re.findall(r"[^.?!]*\?", question.stem)
    return [word for word in re.findall(r"\w+", asked[-1]) if word not in _SMALL_WORDS] if asked else []
