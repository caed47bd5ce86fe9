"""The candidates in prose: those of one sentence, and those of the closing sentences of a reply."""

import re

from harness.mathtext.numbers import NUMBER, plain_number
from harness.mathtext.words import word_set
from harness.scorers.answer import ranking
from harness.scorers.answer.choices import letters_in, quoted_choice
from harness.scorers.answer.claims import Claimed
from harness.scorers.answer.evidence import add_fit, evidence_for, is_in_side_clause
from harness.scorers.answer.question import Question, numbers_in
from harness.scorers.answer.ranking import Candidate, Evidence
from harness.scorers.answer.sentences import Reader, Statement, split_sentences
from harness.scorers.answer.values import Mention
from harness.scorers.answer.verdict import Answer, Claim, Place

_SHOWN_SUFFIX = re.compile(r"(?:%|[a-z]{3,}|[万亿萬億만억])$")
_ANSWERS_ANYWAY = re.compile(
    r"\b(?:but|however|so i)\b(?!.*\bif\b).*\b(?:guess|estimate|assum\w+|answer is)\b.*\d|\bi (?:assumed|ignored)\b"
    r"|\b(?:i'll|i will|let's|let us) (?:just )?(?:say|use|assume|take|guess)\b.*\d"
)
_IS_WORD = re.compile(r"\b(?:is|are|be) (?:an? |the |on )?\**(?:\\text\{)?([A-Za-z]{3,}(?: [A-Z][a-z]+)?)[}*$.! ]*$")
_SUBJECT = re.compile(
    r"\W*(?:(?:So|Therefore|Thus|Hence),? )?\**([A-Z][a-z]+)\** (?:is|has|was|wins|won|[a-z]+e?[ds])\b"
)
# "So the answer is correct" gives no answer.
NOT_ANSWERS = word_set(
    "correct right wrong incorrect valid consistent confirmed verified unchanged same reasonable below above simple "
    "answer solution result complete done here this that there the"
)


def _candidates_in(statement: Statement, question: Question, place: Place) -> list[Candidate]:
    """From the sentence's end to its start. The values come first, and `add_fit` has yet to weigh them."""
    candidates = [
        Candidate(answer_of(mention, statement, place), evidence_for(mention, statement, question))
        for mention in reversed(statement.mentions)
    ]
    if candidates:
        candidates[0].evidence.append(ranking.LAST)
    if statement.claimed:
        candidates += _claims(statement, statement.claimed, question, place)
    if question.choices or not question.text:
        candidates += _choices(statement, question, place)
    if question.wants_word or not statement.mentions:
        candidates += _words(statement, question)
    return candidates


def weighed_candidates(statement: Statement, question: Question, place: Place) -> list[Candidate]:
    candidates = _candidates_in(statement, question, place)
    add_fit(candidates, statement, question)
    return candidates


def answer_of(mention: Mention, statement: Statement, place: Place) -> Answer:
    formula = ", ".join(mention.sources)
    shown = formula
    if len(mention.items) == 1 and mention.is_numeric:
        shown = mention.items[0].text
        ends_in_digit = statement.text[mention.end - 1 : mention.end].isdecimal()
        suffix = None if ends_in_digit else _SHOWN_SUFFIX.search(statement.text, mention.start, mention.end)
        if suffix and suffix[0] not in shown:
            shown += "%" if suffix[0] == "%" else f" {suffix[0]}"
    return Answer(shown, place, mention.items, formula, sentence=statement.text)


def _claims(statement: Statement, claimed: Claimed, question: Question, place: Place) -> list[Candidate]:
    for mention in statement.mentions:
        gives_roots_after_all = mention.start > claimed.end and (mention.items[0].name or "").startswith("x")
        is_complex = any(item.is_complex for item in mention.items)
        if claimed.claim is Claim.NO_SOLUTION and (is_complex or gives_roots_after_all) and not question.wants_count:
            return []
    words = statement.text[claimed.start : claimed.end]
    evidence = [ranking.GAP if claimed.gap else ranking.CLAIM]
    if _is_in_question(claimed, words.lower(), question):
        evidence += [ranking.GIVEN, ranking.QUOTED]
    if is_in_side_clause(claimed.start, statement, question):
        evidence.append(ranking.SIDE_CLAUSE)
    if _ANSWERS_ANYWAY.search(statement.lowered, claimed.end):
        evidence.append(ranking.CONCEDED)
    return [Candidate(Answer(words, place, claim=claimed.claim), evidence)]


def _is_in_question(claimed: Claimed, words: str, question: Question) -> bool:
    """As in "How many pages are missing?" and "Where is f undefined?"."""
    if claimed.gap:
        return words.endswith("missing") and "missing" in question.ask
    return claimed.claim is not Claim.UNANSWERABLE and words in question.stem


def _choices(statement: Statement, question: Question, place: Place) -> list[Candidate]:
    named = letters_in(statement.written, question) or quoted_choice(statement.written, question)
    if named is None:
        return []
    answer = Answer(", ".join(named.letters), place, formula=named.letters, letters=named.letters)
    # Where no choices are known, "option B" may be a part of the story, so its value is kept with it.
    values = [mention for mention in statement.mentions if mention.is_numeric]
    if values:
        after = [mention for mention in values if mention.start >= named.end]
        answer.items = (after[0] if after else values[-1]).items if not question.choices else []
    return [Candidate(answer, [ranking.NAMES_CHOICE if named.called_correct else ranking.MENTIONS_CHOICE])]


def _words(statement: Statement, question: Question) -> list[Candidate]:
    """ "The function is even", or the "Evelyn" of "Evelyn is the fastest" where a name is asked for."""
    subject = _SUBJECT.match(statement.written) if question.wants_word else None
    if subject and subject[1].lower() not in question.stem:
        subject = None
    found = subject if subject and subject[1].lower() not in NOT_ANSWERS else _IS_WORD.search(statement.written)
    if found is None or found[1].lower() in NOT_ANSWERS or question.wants_number:
        return []
    evidence = [ranking.WORD]
    if question.wants_word:
        evidence.append(ranking.ASKED_KIND)
    if f"**{found[1]}" in statement.written:
        evidence.append(ranking.BOLD)
    return [Candidate(Answer(found[1], Place.WORDS, formula=found[1]), evidence)]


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
    r"|p\.?s\b|(?:pro )?tip\b|(?:a )?common (?:mistake|error|trap|pitfall)|(?:happy|glad) to"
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
    r"|\b(?:let me know|if you (?:meant?|want|prefer|like|intended))\b"
)
_SUBSTITUTES = re.compile(r"\W*(?:substitut|plug|put|work)[a-z]* (?:\S+ ){0,3}(?:back|backwards?)\b")
_CHECK_HEADING = re.compile(
    r"[\W\d]{0,9}(?:quick |sanity |we can |let's |to )?(?:double-)?(?:check|verification|verify)\b"
    r"(?! (?:total|amount))(?:[^\n]{0,50}:)?\W*$",
    re.I,
)


def _is_aside(lowered: str) -> bool:
    return bool(_OPENS_ASIDE.match(lowered) or _CONFIRMS.search(lowered))


def _start_of_check(sentences: list[str]) -> int:
    """The index of a heading such as "Check:" near the end, or else one past the last."""
    for index in range(max(1, len(sentences) - 8), len(sentences)):
        if _CHECK_HEADING.match(sentences[index]):
            return index
    return len(sentences)


def _is_part_of_check(sentence: str) -> bool:
    """Below such a heading, a sentence with no calculation, outside any list, is back from the check."""
    return "=" in sentence or sentence.startswith("•")


def _checks_by_substituting(answer: Answer, statement: Statement, question: Question) -> bool:
    """Putting a solution back is a check if it finds no unknown, and only gives a number of the question again."""
    if " back" not in statement.lowered or not _SUBSTITUTES.match(statement.lowered):
        return False
    if any(item.name for item in answer.items):
        return False
    return not question.text or question.gives(answer.text)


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
_RESULT = re.compile(rf"=[\s*$]*(-?{NUMBER})")


def closing_candidates(reader: Reader, text: str) -> list[Candidate]:
    """Read back from the end, until a candidate is convincing."""
    sentences = split_sentences(text)[-_MOST_SENTENCES:]
    check_starts = _start_of_check(sentences) if "heck" in text or "erif" in text else len(sentences)
    candidates: list[Candidate] = []
    distance = 0
    index = len(sentences) - 1
    while index >= 0 and distance < _MOST_SENTENCES_WITH_VALUES:
        is_in_check = index > check_starts and _is_part_of_check(sentences[index])
        statement, index = reader.read_with_list(sentences, index, step=-1)
        found = _candidates_in(statement, reader.question, Place.CLOSING)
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


def all_candidates(reader: Reader) -> list[Candidate]:
    """Those of the whole reply, from its end. A value that a later sentence works with is marked as a step."""
    sentences = split_sentences(reader.reply)
    if len(sentences) > _MOST_SENTENCES:
        del sentences[3 : 3 - _MOST_SENTENCES]
    check_starts = _start_of_check(sentences)
    candidates = []
    used: set[str] = set()
    index = len(sentences) - 1
    while index >= 0:
        is_in_check = index > check_starts and _is_part_of_check(sentences[index])
        statement, index = reader.read_with_list(sentences, index, step=-1)
        found = weighed_candidates(statement, reader.question, Place.CLOSING)
        shared = _sentence_evidence(statement, 0, is_in_check)
        for candidate in found:
            candidate.evidence += shared + _in_context(candidate, statement, sentences[: index + 1], reader)
            numbers = numbers_in(candidate.answer.text)
            if numbers and numbers <= used:
                candidate.evidence.append(ranking.A_STEP)
            if ranking.ASIDE not in candidate.evidence:
                used |= _inputs(candidate, is_alone=len(found) == 1)
        candidates += found
    return candidates


def _inputs(candidate: Candidate, is_alone: bool) -> set[str]:
    """The numbers that go into a result, which a number that is only stated again does not."""
    answer = candidate.answer
    working = answer.formula.rpartition("=")[0]
    is_result = is_alone or ranking.COMPUTED in candidate.evidence or ranking.ANNOUNCED in candidate.evidence
    return numbers_in(working if is_result and plain_number(answer.text) else answer.formula)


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
    elif is_in_check or _is_aside(statement.lowered):
        evidence.append(ranking.ASIDE)
    return evidence


def _mark_restated(found: list[Candidate], result: str | None) -> None:
    """A value may repeat the last calculation's result, unless a new result follows it."""
    for candidate in found:
        evidence = candidate.evidence
        is_calculated = ranking.COMPUTED in evidence
        is_repeated = result is not None and plain_number(candidate.answer.text) == result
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
    if _checks_by_substituting(answer, statement, reader.question):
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
    number = plain_number(candidate.answer.items[0].text) or ""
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
    """The number after the text's last "=", as a plain number."""
    result = _RESULT.match(text, max(0, text.rfind("=")))
    return plain_number(result[1]) if result else None


def _is_about_roots(answer: Answer, statement: Statement) -> bool:
    is_named = any(item.name for item in answer.items)
    if not is_named and answer.text in _COUNTS_ROOTS.findall(statement.lowered):
        return False
    return bool(answer.claim or answer.letters or is_named or _ABOUT_ROOTS.search(statement.lowered))


def _has_declined(reader: Reader, sentences: list[str]) -> bool:
    return any(reader.read(sentence).claimed for sentence in sentences[-4:])
