"""The candidates of a reply that declares no answer: in its closing sentences."""

import re

from harness.scorers.answer import ranking
from harness.scorers.answer.answer import Answer
from harness.scorers.answer.asides import checks_by_substituting, is_aside, is_part_of_check, start_of_check
from harness.scorers.answer.candidates import candidates_in
from harness.scorers.answer.fit import add_fit
from harness.scorers.answer.question import numbers_in
from harness.scorers.answer.ranking import Candidate, Evidence
from harness.scorers.answer.sentences import Reader, Statement, split_sentences
from harness.scorers.answer.verdict import Place

_MOST_SENTENCES = 60
_MOST_SENTENCES_WITH_VALUES = 10

_OFF_THE_WAY = frozenset([ranking.ASIDE, ranking.BRACKETED, ranking.SIDE_CLAUSE])

CORRECTION = re.compile(
    r"(?:[.!?,\n]|--?)[\s*]{0,20}+(?:but |oh,? |hmm,? )?"
    r"(?:(?:actually|(?:no )?wait|correction|sorry|oops|no)[,:.!*]|I meant?\b|I made an? (?:mistake|slip|error)"
    r"|edit:|on second thoughts?\b|scratch that|my mistake|I was wrong"
    r"|that(?:'s| is| was) (?:not right|wrong|incorrect))"
    r"|(?:\bso|\bbut|\bhowever,) I was wrong|\bis (?:wrong|incorrect)\.(?= The (?:right|correct) )"
    r"|(?:\bbut|\bhowever,) (?:it(?:'s| is) (?:actually|really)|the (?:correct|right|real|actual) \w+ is)",
    re.I,
)
DRAWS_CONCLUSION = re.compile(r"[\n.!]\W{0,9}+(?:therefore|thus|hence|so|finally|in total|(?:final )?result)\b", re.I)

# These are matched against a lower-cased sentence.
_CONCLUDES = re.compile(r"\W*(?:therefore|thus|hence|so|finally|in total|altogether|in conclusion|also,? \w+ ist)\b")
_SUPPOSES = re.compile(r"\W*(?:(?:but|however),? )?(?:if|for (?:example|instance)|suppose|once|say|were)\b")
_COUNTERFACTUAL = re.compile(
    r"\W*(?:(?:if|without|had) [^=]*\bwould|(?:over|in|for) an? \w+, (?:that|this) would)\b[^=]*$"
)
_ABOUT_ROOTS = re.compile(r"\b(?:therefore|thus|hence|so|solutions?|roots?)\b")
_COUNTS_ROOTS = re.compile(r"\b(\d) (?:(?:real|distinct|complex|possible) )*(?:solution|root)s?\b")
_RESULT = re.compile(r"=[\s*$]*(-?\d[\d,]*(?:\.\d+)?)")


def closing_candidates(reader: Reader, text: str) -> list[Candidate]:
    """Read back from the end, until a candidate is convincing."""
    sentences = split_sentences(text)[-_MOST_SENTENCES:]
    check_starts = start_of_check(sentences) if "heck" in text or "erif" in text else len(sentences)
    candidates: list[Candidate] = []
    distance = 0
    index = len(sentences) - 1
    while index >= 0 and distance < _MOST_SENTENCES_WITH_VALUES:
        is_in_check = index > check_starts and is_part_of_check(sentences[index])
        statement, index = reader.read_with_list(sentences, index, step=-1)
        found = candidates_in(statement, reader.question, Place.CLOSING)
        if not found:
            continue
        shared = _sentence_evidence(statement, distance, is_in_check)
        earlier = sentences[: index + 1]
        _mark_restated(found, _last_result("\n".join(earlier)))
        for candidate in found:
            candidate.evidence += shared + _in_context(candidate, statement, earlier, reader)
            if _is_taken_further(candidate, candidates):
                candidate.evidence.append(ranking.A_STEP)
            candidates.append(candidate)
        if _is_beyond_doubt(candidates):
            break
        add_fit(found, statement, reader.question)
        if any(candidate.score >= ranking.CONVINCING for candidate in found):
            break
        if ranking.ASIDE not in shared and any(ranking.WORD not in candidate.evidence for candidate in found):
            distance += 1
    return candidates


def _is_beyond_doubt(candidates: list[Candidate]) -> bool:
    """A convincing last value, with only its operands before it, needs no help from the question."""
    last, *others = candidates
    if last.score < ranking.CONVINCING or any(item.name for item in last.answer.items):
        return False
    return all(ranking.OPERAND in other.evidence for other in others)


def _sentence_evidence(statement: Statement, distance: int, is_in_check: bool) -> list[Evidence]:
    evidence = []
    if distance:
        evidence += [ranking.EARLIER] + [ranking.EARLIER_STILL] * (distance - 1)
    if _CONCLUDES.match(statement.lowered):
        evidence.append(ranking.CONCLUSION)
    elif is_in_check or is_aside(statement.lowered):
        evidence.append(ranking.ASIDE)
    return evidence


def _mark_restated(found: list[Candidate], result: str | None) -> None:
    """A value may repeat the last calculation's result, unless a new result follows it."""
    for candidate in found:
        evidence = candidate.evidence
        is_calculated = ranking.COMPUTED in evidence
        is_repeated = candidate.answer.text.replace(",", "") == result
        if is_repeated and not is_calculated and ranking.OPERAND not in evidence:
            evidence.append(ranking.RESTATED)
        if (is_calculated or ranking.ANNOUNCED in evidence) and _OFF_THE_WAY.isdisjoint(evidence):
            return


def _in_context(candidate: Candidate, statement: Statement, earlier: list[str], reader: Reader) -> list[Evidence]:
    """What the sentences before a candidate, and the kind of question, say of it."""
    evidence: list[Evidence] = []
    if ranking.OPERAND in candidate.evidence:
        return evidence
    answer = candidate.answer
    expects_roots = reader.question.wants_roots or "discriminant" in statement.lowered
    if expects_roots and not _is_about_roots(answer, statement):
        evidence.append(ranking.BESIDE_THE_ROOTS)
    if checks_by_substituting(answer, statement, reader.question):
        evidence.append(ranking.ASIDE)
    if earlier and ranking.RESTATED not in candidate.evidence and _COUNTERFACTUAL.match(statement.lowered):
        evidence.append(ranking.COUNTERFACTUAL)
    if answer.items and _SUPPOSES.match(statement.lowered) and _has_declined(reader, earlier):
        evidence.append(ranking.SUPPOSED)
    return evidence


def _is_taken_further(candidate: Candidate, later: list[Candidate]) -> bool:
    """Whether the reply goes on to calculate with a value, or to round it. A check does not count."""
    if not later or len(candidate.answer.items) != 1 or ranking.OPERAND in candidate.evidence:
        return False
    number = candidate.answer.items[0].text.replace(",", "")
    for other in later:
        if not _OFF_THE_WAY.isdisjoint(other.evidence):
            continue
        if ranking.OPERAND in other.evidence:
            operands = other.answer.formula
        else:
            operands, _, _ = other.answer.formula.rpartition("=")
        if number in numbers_in(operands) or _is_rounded(number, other.answer.text):
            return True
    return False


def _is_rounded(number: str, whole: str) -> bool:
    """Up or down, as 6.75 packs are 7 and 2.75 days are 2."""
    before_point, point, _ = number.partition(".")
    if not (point and before_point.isdecimal() and whole.isdecimal() and len(before_point + whole) < 40):
        return False
    return int(whole) - int(before_point) in (0, 1)


def _last_result(text: str) -> str | None:
    """The number after the text's last "=", without its commas."""
    result = _RESULT.match(text, max(0, text.rfind("=")))
    return result[1].replace(",", "") if result else None


def _is_about_roots(answer: Answer, statement: Statement) -> bool:
    is_named = any(item.name for item in answer.items)
    if not is_named and answer.text in _COUNTS_ROOTS.findall(statement.lowered):
        return False
    return bool(answer.claim or answer.letters or is_named or _ABOUT_ROOTS.search(statement.lowered))


def _has_declined(reader: Reader, sentences: list[str]) -> bool:
    return any(reader.read(sentence).claimed for sentence in sentences[-4:])
