"""The candidates in one sentence: its values, and any claim, choice or word that may be the answer."""

import re

from harness.mathtext.items import read_items
from harness.mathtext.words import word_set
from harness.scorers.answer import ranking
from harness.scorers.answer.answer import Answer, Claim
from harness.scorers.answer.choices import letters_in, quoted_choice
from harness.scorers.answer.claims import Claimed
from harness.scorers.answer.evidence import evidence_for, is_in_side_clause
from harness.scorers.answer.fit import add_fit
from harness.scorers.answer.mentions import Mention
from harness.scorers.answer.question import Question
from harness.scorers.answer.ranking import Candidate
from harness.scorers.answer.sentences import Statement
from harness.scorers.answer.verdict import Place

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


def candidates_in(statement: Statement, question: Question, place: Place) -> list[Candidate]:
    """From the sentence's end to its start. The values come first, and `add_fit` has yet to weigh them."""
    candidates = [
        Candidate(answer_of(mention, statement, place), evidence_for(mention, statement, question))
        for mention in reversed(statement.mentions)
    ]
    if candidates:
        candidates[0].evidence.append(ranking.LAST)
        if len(candidates[0].answer.items) > 1 and question.wants_count:
            candidates += _counts_of_lists(candidates[0])
    if statement.claimed:
        candidates += _claims(statement, statement.claimed, question, place)
    if question.choices or not question.text:
        candidates += _choices(statement, question, place)
    if question.wants_word or not statement.mentions:
        candidates += _words(statement, question)
    return candidates


def weighed_candidates(statement: Statement, question: Question, place: Place) -> list[Candidate]:
    candidates = candidates_in(statement, question, place)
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


def _counts_of_lists(listed: Candidate) -> list[Candidate]:
    """A reply that lists five values, and never counts them, may be taken to say "5"."""
    if ranking.NOT_A_NUMBER not in listed.evidence:
        return []
    count = str(len(listed.answer.items))
    answer = Answer(count, listed.answer.place, read_items(count), count)
    return [Candidate(answer, [*listed.evidence, ranking.COUNT_OF_LIST])]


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
