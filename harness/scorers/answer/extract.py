"""The answers that a reply may be committing to, best first. Nothing here sees the right answer."""

import re
from dataclasses import dataclass, field
from itertools import dropwhile, pairwise

from harness.mathtext.numbers import NUMBER, decimal_mark, plain_number
from harness.mathtext.words import word_set
from harness.scorers.answer import ranking
from harness.scorers.answer.choices import leading_letters
from harness.scorers.answer.claims import bare_claim
from harness.scorers.answer.declared import Declaration, after_marker, declarations, is_bare_formula, read_formula
from harness.scorers.answer.prose import CORRECTION, DRAWS_CONCLUSION, closing_candidates, weighed_candidates
from harness.scorers.answer.question import Question, numbers_in, singular
from harness.scorers.answer.ranking import Candidate, Evidence
from harness.scorers.answer.sentences import MAX_SENTENCE, Reader, split_sentences
from harness.scorers.answer.verdict import Answer, Claim, Place

# How far behind the best candidate a score may be, for its answer to be a rival or at least possible.
_RIVAL_MARGIN = 3
_POSSIBLE_MARGIN = 10

_NEXT_QUESTION = re.compile(
    r"\n\W{0,9}(?:(?:next |new |another )?(?:question|problem)|q|user|human)(?: \d+)?\**:", re.I
)
_SPEAKS_OF_CHECK = re.compile(r"check|verif|confirm|indeed|correct|[✓✔]", re.I)
_CALCULATION = re.compile(rf"(\d(?:[^=\n.]|\.\d){{1,60}}+)= \$?({NUMBER})")
_LABEL = re.compile(r"[•*\s]*([^:=\n]{2,60}?)\**(?::| =| =>| —) ")
_RESULT_WORD = re.compile(
    r"\b(?:result|answer|final|overall|bottom line|tl;?dr|short version|in short|summary)\b", re.I
)
_EXPLANATION = re.compile(
    r"\W*+(?:here(?:'s| is) (?:how|why|the)|explanation|(?:key )?steps?\b(?! \d)|work(?:ing)?\b|breakdown|calculation"
    r"|how\b|why\b|reasoning|details|derivation|because)",
    re.I,
)
_PREAMBLE = re.compile(r"\W*+(?:let|we\b|i\b|to\b|first|given|problem|question|sure|ok|here|this)|•", re.I)
_ASKS_FOR_A_FACT = re.compile(
    r"\s*((?:How (?:many|much|long|far|fast|old)|What (?:(?:is|was|are|were) the|does|did)) [^.?\n]+)\?\s*"
)
_UNKNOWN_IS = re.compile(r"\b[a-z] =")
_OPENING = 3  # sentences
_MOST_ROWS = 30
_LONGEST_LABEL = 60  # characters
_NOT_OPENING_RESULTS = frozenset([ranking.GIVEN, ranking.UNFINISHED, ranking.LABEL, ranking.OPERAND])
_NO_RIVALS = ranking.NO_RESULT | {ranking.BRACKETED, ranking.UNFINISHED}
_NUMBERS_A_LIST = re.compile(r"[•*#\s]*\d[.)]\W")


@dataclass(slots=True)
class Extraction:
    """The answer of a reply, and its other readings.

    A fair reader might take one of the `rivals` in its place. The `possible` ones are less likely, so
    they count only if they would make a wrong reply right, which is seldom chance.
    `evidence` is what spoke for an answer in prose.
    """

    answer: Answer
    rivals: list[Answer] = field(default_factory=list)
    possible: list[Answer] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)


def extract(reader: Reader) -> Extraction | None:
    text, question = reader.reply, reader.question
    found = _extract(reader)
    if found is None:
        return None
    # A model that does not stop makes up another question, and answers that too.
    if (more := _NEXT_QUESTION.search(text)) and (own := _extract(Reader(text[: more.start()], question))):
        if own.answer.is_declared:
            own.possible.append(found.answer)
            return own
        found.rivals.append(own.answer)
    is_ambiguous = decimal_mark(found.answer.text) == "either" and not reader.is_surely_english
    if is_ambiguous and (otherwise := _extract(Reader(text, question, other_notation=True))):
        found.possible.append(otherwise.answer)
    return found


def _extract(reader: Reader) -> Extraction | None:
    declared = list(declarations(reader))
    return _from_declarations(reader, declared) if declared else _from_prose(reader)


def _best_of(candidates: list[Candidate]) -> Extraction:
    best, *others = ranking.rank(candidates)
    results = [other for other in others if _NO_RIVALS.isdisjoint(other.evidence)]
    rivals = [other.answer for other in results if other.score >= best.score - _RIVAL_MARGIN]
    possible = [other.answer for other in others if other.score >= best.score - _POSSIBLE_MARGIN]
    return Extraction(best.answer, rivals, possible, best.evidence)


def _from_declarations(reader: Reader, declared: list[Declaration]) -> Extraction:
    """The last declared answer, unless the reply goes on to correct it or to build on it."""
    text = reader.reply
    last, *earlier = declared
    found = _best_of(last.candidates)
    for declaration in earlier:
        is_corrected = CORRECTION.search(text, declaration.start, last.start)
        (found.possible if is_corrected else found.rivals).append(ranking.rank(declaration.candidates)[0].answer)

    if correction := CORRECTION.search(text, last.start):
        later = closing_candidates(reader, text[correction.end() :])
        if later := [each for each in later if each.answer.items or each.answer.letters or each.answer.claim]:
            corrected = _best_of(later)
            corrected.rivals.append(found.answer)
            return corrected
    rest = text[last.start :]
    if "\n" in rest.strip() or ". " in rest:
        return _with_later_result(reader, found, rest)
    return found


def _with_later_result(reader: Reader, found: Extraction, rest: str) -> Extraction:
    """A declared answer may have been only a step's, with the real one in the text that follows it."""
    conclusion = None if _SPEAKS_OF_CHECK.search(rest) else DRAWS_CONCLUSION.search(rest)
    later = ranking.rank(closing_candidates(reader, rest[conclusion.start() + 1 :] if conclusion else rest))
    if not later or not later[0].answer.is_numeric or not ranking.NO_RESULT.isdisjoint(later[0].evidence):
        return found
    result = later[0].answer
    if conclusion and found.answer.place is Place.MARKED and _leads_to(found.answer.text, result.text, rest):
        return Extraction(result, [found.answer])
    (found.rivals if conclusion else found.possible).append(result)
    return found


def _leads_to(operand: str, result: str, text: str) -> bool:
    """Whether a calculation in the text takes the one and gives the other."""
    return any(
        plain_number(operand) in numbers_in(working) and plain_number(value) == plain_number(result)
        for working, value in _CALCULATION.findall(text)
    )


def _from_prose(reader: Reader) -> Extraction | None:
    """The result that a reply closes or opens with."""
    closing = closing_candidates(reader, reader.reply)
    opening = _yes_or_no(reader) or _opening_choice(reader) or _question_in_return(reader)
    for candidate in opening:
        candidate.answer.place = Place.OPENING
    candidates = closing + opening or _lone_formula(reader)
    if not candidates:
        return None
    best = ranking.rank(candidates)[0]
    if opening or ranking.CONCLUSION in best.evidence:
        return _best_of(candidates)
    found = _best_of(candidates + _opening_result(reader) + _under_asked_label(reader, best))
    # A reply that opens with one result and works out another has not chosen.
    contradicts = ranking.COMPUTED in best.evidence and ranking.NO_RESULT.isdisjoint(best.evidence)
    (found.rivals if contradicts and ranking.LEADS not in found.evidence else found.possible).append(best.answer)
    return found


def _opening_result(reader: Reader) -> list[Candidate]:
    """A result that stands first, with only its explanation after it."""
    sentences = split_sentences(reader.reply)
    first = next((index for index, each in enumerate(sentences[:_OPENING]) if reader.read(each).mentions), None)
    if first is None or any(_NUMBERS_A_LIST.match(f"{each} ") for each in sentences[: first + 1]):
        return []
    statement, after = reader.read_with_list(sentences, first, step=1)
    best = ranking.rank(weighed_candidates(statement, reader.question, Place.OPENING))[0]
    rest = reader.reply.partition(sentences[after - 1].lstrip("• "))[2]
    if after >= len(sentences) or not best.answer.items or not _NOT_OPENING_RESULTS.isdisjoint(best.evidence):
        return []
    if CORRECTION.search(rest) or DRAWS_CONCLUSION.search(f"\n{rest}") or "=" in _UNKNOWN_IS.sub("", statement.text):
        return []
    label = _LABEL.match(statement.text)
    is_in_list = statement.text.startswith("•")
    has_few_words = label is None and len(re.findall(r"[^\W\d]{2,}", statement.text)) < 2
    stands_out = ranking.BOLD in best.evidence or (has_few_words and (best.answer.is_numeric or not first))
    if (stands_out and not is_in_list) or (label and _RESULT_WORD.search(label[1])):
        evidence, is_step = ranking.LEADS, _is_operand(best.answer, rest)
    elif _PREAMBLE.match(statement.text) or not best.answer.is_numeric:
        return []
    elif _EXPLANATION.match(rest):
        evidence, is_step = ranking.LEADS, _is_operand(best.answer, rest)
    elif rest.startswith(("\n\n", "\n-", "\n*", "\n•")):
        evidence, is_step = ranking.STANDS_APART, numbers_in(best.answer.text) <= numbers_in(rest)
    else:
        return []
    return [] if is_step else [Candidate(best.answer, [*best.evidence, evidence])]


def _is_operand(answer: Answer, text: str) -> bool:
    before_check = re.split(r"(?i)check|verif", text)[0]
    return any(plain_number(answer.text) in numbers_in(working) for working, _ in _CALCULATION.findall(before_check))


def _under_asked_label(reader: Reader, closing: Candidate) -> list[Candidate]:
    """In a table or a list of "label: value" that ends a reply, the value whose label best fits the question."""
    question = reader.question
    sentences = split_sentences(reader.reply)[-_MOST_ROWS:]
    from_the_end = map(reader.read, reversed(sentences))
    fits = []
    for statement in dropwhile(lambda each: each.text != closing.answer.sentence, from_the_end):
        label = _LABEL.match(statement.text)
        values = weighed_candidates(statement, question, Place.CLOSING)
        if label is None or not values or _CALCULATION.search(statement.text):
            break
        value = ranking.rank(values)[0]
        words = {singular(word) for word in re.findall("[a-z]{3,}", label[1].lower())}
        fit = len(words & question.asked_words) + bool(_RESULT_WORD.search(label[1])) + (ranking.BOLD in value.evidence)
        fits.append((fit + bool(numbers_in(label[1]) & numbers_in(question.ask)) / 2, value))
    fits.sort(key=lambda each: -each[0])
    if len(fits) < 2 or fits[0][0] < 1 or fits[0][0] == fits[1][0] or not fits[0][1].answer.items:
        return []
    return [Candidate(fits[0][1].answer, [*fits[0][1].evidence, ranking.ASKED_LABEL])]


def _lone_formula(reader: Reader) -> list[Candidate]:
    """A reply such as `f(n) = n`, which holds neither a number nor a word."""
    formula = reader.reply.strip().removesuffix(".")
    if len(formula) > MAX_SENTENCE or not is_bare_formula(formula):
        return []
    return [Candidate(read_formula(reader, formula, Place.CLOSING))]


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
    return [Candidate(each.answer, [ranking.LEADS]) for each in after_marker(reader, text, is_final=True)]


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
