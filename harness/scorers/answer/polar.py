"""A yes or a no, said outright or in the question's own words."""

import re
from itertools import pairwise

from harness.mathtext.words import word_set
from harness.scorers.answer import ranking
from harness.scorers.answer.answer import Answer, Claim
from harness.scorers.answer.claims import bare_claim
from harness.scorers.answer.closing import CORRECTION
from harness.scorers.answer.question import Question
from harness.scorers.answer.ranking import Candidate
from harness.scorers.answer.sentences import Reader, split_sentences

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


def yes_or_no(reader: Reader) -> list[Candidate]:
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
