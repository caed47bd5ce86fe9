"""When a grade is unsure: no answer was found, another reading would change it, or a part could not be read."""

import re
from collections.abc import Iterator

from harness.mathtext.items import Item
from harness.mathtext.numbers import find_numbers
from harness.mathtext.units import Unit
from harness.scorers.answer import ranking
from harness.scorers.answer.compare import Key
from harness.scorers.answer.extract import Extraction
from harness.scorers.answer.numeric import in_unit
from harness.scorers.answer.prose import all_candidates
from harness.scorers.answer.sentences import Reader
from harness.scorers.answer.verdict import Answer, Claim, Doubt, Finding, Reason

# Where these speak of the right answer, it only went by.
_IN_PASSING = frozenset([ranking.GIVEN, ranking.OPERAND, ranking.LABEL, ranking.ORDINAL, ranking.CIRCUMSTANCE])
_FAIR = 3  # the least score of a right grade that no other value puts in doubt
_ROW = re.compile(r"[^:=]{1,40}: ?\S+(?: \S+)?")

# These are matched against lower-cased text, just before a value or just after it.
_BOUND_BEFORE = re.compile(
    r"\b(?:at (?:least|most)|(?:is|be|are|^) ?up to"
    r"|nearly|almost|no (?:more|less|fewer) than|just (?:over|under)|upwards of|minimum of|maximum of)[ *$]*$"
)
_BOUND_AFTER = re.compile(r"[*$]*(?: [a-z]+)? (?:or (?:more|less|fewer|so)|at (?:least|most))\b|\+(?![ \d(])")
_ASKS_FOR_A_BOUND = re.compile(r"least|most|min|max|smallest|largest|fewest|greatest|need|must|can |could |enough")
_SCALE_AFTER = re.compile(
    r"[*$]*(?:(?:k|bn|mn)\b|[‰′″]| (?:(?:hundred|thousand|million|billion|dozen|ten)s|grand|score|gross|per ?mille"
    r"|basis points|factorial|squared|cubed|doubled|halved|tripled)\b)"
)
_OPPOSITES = (
    (r"profit|gain|surplus", r"\bloss|\blos[et]s?\b|deficit"),
    (r"increase|\brise|\bgr[eo]w", r"decrease|\bdrop|\bf[ae]ll|declin|reduc"),
    (r"\babove", r"\bbelow"),
)
_NEGATION = re.compile(r"\b(?:not?|never|cannot|without|unless|nothing|invalid|error|impossible)\b|n't|\?", re.I)


def find_doubt(found: Extraction, finding: Finding, key: Key, reader: Reader) -> tuple[Doubt, str] | None:
    """The doubt about a grade, if there is one, and the words that it is about."""
    answer, reply = found.answer, reader.reply
    if finding.reason is Reason.ROUNDED:
        return Doubt.ROUNDING, ""
    for other in _other_readings(found, finding.correct, key, reader):
        if key.would_change(finding.correct, other, reply):
            return Doubt.OTHER_READING, other.text
    if finding.correct:
        unread = _qualifier(answer, key) or _odd_unit(answer, key)
        return (Doubt.UNREAD, unread) if unread else None
    if unit := _unit_that_fits(answer, key):
        return Doubt.OTHER_UNIT, unit.name
    if ranking.NOT_A_NUMBER in found.evidence or _is_of_another_kind(answer, key, reply):
        return Doubt.NOT_FOUND, ""
    if finding.reason is Reason.UNDECIDED or _holds_the_right_values(answer, finding, key, reply):
        return Doubt.UNREAD, answer.text
    return None


def _other_readings(found: Extraction, is_right: bool, key: Key, reader: Reader) -> Iterator[Answer]:
    """The weaker the cue for an answer, the more of the reply's other values count."""
    yield from found.rivals
    if not is_right:
        yield from found.possible
    if found.answer.is_declared or not found.answer.items:
        return
    score = sum(evidence.weight for evidence in found.evidence)
    # A misread value is seldom the right answer by chance, so a right grade needs less, unless it is one row of many.
    is_weak = score < (_FAIR if is_right and not _ROW.fullmatch(found.answer.sentence) else ranking.CONVINCING)
    if is_right and not is_weak:
        return
    ruled_out = ranking.NO_RESULT if is_right else frozenset() if is_weak else _IN_PASSING
    if ranking.CONCLUSION in found.evidence and ranking.RESTATED in found.evidence:
        ruled_out |= {ranking.A_STEP}
    for other in all_candidates(reader):
        if other.answer.is_numeric and ruled_out.isdisjoint(other.evidence):
            yield other.answer


def _unit_that_fits(answer: Answer, key: Key) -> Unit | None:
    """Where no unit is asked for, the right answer may be in any that the question names."""
    if key.unit or len(answer.items) != 1 or not answer.items[0].unit:
        return None
    return next((unit for unit in key.question.units if key.check(in_unit(answer, unit), "").correct), None)


def _qualifier(answer: Answer, key: Key) -> str | None:
    """Words around a number that may make it another, as in "at least 5" and "5 grand"."""
    if len(answer.items) != 1 or not answer.is_numeric:
        return None
    context = (answer.sentence or answer.in_full).lower()
    before, value, after = context.rpartition(answer.items[0].text.lower())
    if not value or not (before.strip() or after.strip()):
        return None
    stem = key.question.stem
    if (bound := _BOUND_BEFORE.search(before) or _BOUND_AFTER.match(after)) and not _ASKS_FOR_A_BOUND.search(stem):
        return bound[0].strip(" *$")
    if (scale := _SCALE_AFTER.match(after)) and scale[0].strip(" *$") not in stem.split():
        return scale[0].strip(" *$")
    return None if value.startswith("-") else _opposite(f"{before[-30:]} {after[:20]}", key)


def _opposite(words: str, key: Key) -> str | None:
    """The "loss" of a reply to a question that asks for the profit, or the like."""
    ask = key.question.ask
    for pair in _OPPOSITES:
        for asked, other in (pair, pair[::-1]):
            said = re.search(other, words)
            if said and re.search(asked, ask) and not re.search(other, ask) and not re.search(asked, words):
                return said[0]
    return None


def _odd_unit(answer: Answer, key: Key) -> str | None:
    """A unit that does not fit the question, on a number that would otherwise be right."""
    if len(answer.items) != 1:
        return None
    item = answer.items[0]
    if item.percent:
        return "%" if key.unit and not _wanted(key)[0].percent and "percent" not in key.question.stem else None
    if item.unit is None:
        return None
    if key.unit:
        fits = item.unit.measure == key.unit.measure or item.unit.base == key.unit.base
    else:
        named = [unit for unit in key.question.units if unit.measure == item.unit.measure]
        fits = not named or item.unit in named or any(key.check(in_unit(answer, unit), "").correct for unit in named)
    return None if fits else item.unit.name


def _wanted(key: Key) -> list[Item]:
    return key.expected.items if key.expected else []


def _is_of_another_kind(answer: Answer, key: Key, reply: str) -> bool:
    """A number where a yes or no is wanted, or a word where a number is: the real answer was likely missed."""
    expected = key.expected
    if expected is None:
        return not answer.is_numeric or (not answer.is_declared and bool(_NEGATION.search(reply)))
    if answer.claim not in (None, Claim.YES, Claim.NO):
        return False
    if expected.letters and key.question.choices:
        return not (answer.letters or answer.is_declared or key.names_a_choice(answer))
    if expected.claim in (Claim.YES, Claim.NO):
        return answer.claim is None
    if expected.is_numeric:
        return not answer.is_numeric and not (answer.is_declared and (answer.items or answer.letters))
    return not expected.items and not expected.letters and not answer.is_declared and bool(answer.items)


def _holds_the_right_values(answer: Answer, finding: Finding, key: Key, reply: str) -> bool:
    """Whether the right values stand in text that was not read as the answer: other parts, or an odd notation."""
    wanted = {number for item in _wanted(key) for number in find_numbers(item.text)}
    if finding.reason is Reason.NOT_A_NUMBER:
        return wanted == set(find_numbers(answer.text))
    if finding.reason is Reason.LABELLED_VALUE_DIFFERS:
        return False
    is_partial = finding.reason is Reason.VALUE_MISSING or len(answer.items) < len(_wanted(key))
    return is_partial and bool(wanted) and wanted <= set(find_numbers(reply))
