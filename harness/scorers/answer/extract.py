"""The answers that a reply may be committing to, best first. Nothing here sees the right answer."""

import re

from harness.scorers.answer import ranking
from harness.scorers.answer.closing import CORRECTION, DRAWS_CONCLUSION, closing_candidates
from harness.scorers.answer.declared import declarations, is_bare_formula, read_formula
from harness.scorers.answer.opening import opening_candidates
from harness.scorers.answer.question import Question, numbers_in
from harness.scorers.answer.ranking import Candidate, Evidence
from harness.scorers.answer.sentences import MAX_SENTENCE, Reader
from harness.scorers.answer.verdict import Place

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
        return closing_candidates(reader, reader.reply) + opening_candidates(reader) or _lone_formula(reader)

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
