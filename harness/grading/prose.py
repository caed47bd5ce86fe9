"""The candidates of a reply that declares no answer: in its closing sentences, or in its first."""

import re

from harness.grading import ranking
from harness.grading.answer import Answer, Claim
from harness.grading.choices import leading_letters
from harness.grading.claims import bare_claim
from harness.grading.declared import after_marker
from harness.grading.evidence import candidates_in
from harness.grading.question import Question, numbers_in
from harness.grading.ranking import Candidate, Evidence
from harness.grading.sentences import BULLET, Reader, Statement, split_sentences
from harness.grading.verdict import Place

_MOST_SENTENCES = 60
_MOST_SENTENCES_WITH_VALUES = 10

_OFF_THE_WAY = frozenset([ranking.ASIDE, ranking.BRACKETED, ranking.SIDE_CLAUSE])

CORRECTION = re.compile(
    r"(?:[.!?,\n]|--?)[\s*]{0,20}+(?:but |oh,? |hmm,? )?"
    r"(?:(?:actually|(?:no )?wait|correction|sorry|oops|no)[,:.!*]|I meant?\b|I made an? (?:mistake|slip|error))",
    re.I,
)

# These are matched against a lower-cased sentence.
_CONCLUDES = re.compile(r"\W*(?:therefore|thus|hence|so|finally|in total|altogether|in conclusion|also,? \w+ ist)\b")
_ASIDE = re.compile(
    r"\W*(?:note\b|(?:as )?(?:a )?(?:quick |sanity |double-)*check\b|checking(?: (?:the|our|this|it)|[:,])|verif"
    r"|(?:to|let'?s|let me|you can|we (?:can|may)) (?:also |even |quickly |double-)?(?:check|verify|confirm)"
    r"|let me know|if you(?:'d| (?:need|want|have any|would))|(?:would|do) you|want me|feel free|i hope|both\b|indeed"
    r"|confidence|proof\b|probe\b|comprobación|vérification|验算|检验|検算|검산"
    r"|(?:this|that) is (?:correct|right)\b"
    r"|this (?:matches|satisfies|confirms|checks|works|can be verified|is .{0,30}because)"
    # How the result was reached, where that gives no result of its own.
    r"|(?:(?:i|we) (?:got|found|calculated|computed|obtained) (?:this|that|it) (?:by|from)"
    r"|(?:this|that) (?:comes from|(?:is|was) (?:found|calculated|computed|obtained) by))"
    r"\b(?!.*(?:[=≈:]|\b(?:get|gives?|giving|is|equals?|for|result\w*|yield\w*|total\w*|leav\w+)\b)))"
)
_CONFIRMS = re.compile(r"[✓✔]|\b(?:as (?:expected|required)|which (?:checks out|confirms|matches|is correct))\b")
_SUBSTITUTES_BACK = re.compile(r"\W*(?:substitut|plug|put)[a-z]* (?:\S+ ){0,3}back\b")
_CHECK_HEADING = re.compile(
    r"[\W\d]{0,9}(?:quick |sanity |we can |let's |to )?(?:double-)?(?:check|verification|verify)\b"
    r"(?:[^\n]{0,50}:)?\W*$",
    re.I,
)
_SUPPOSES = re.compile(r"\W*(?:(?:but|however),? )?(?:if|for (?:example|instance)|suppose|once|say|were)\b")
_ABOUT_ROOTS = re.compile(r"\b(?:therefore|thus|hence|so|solutions?|roots?)\b")
_COUNTS_ROOTS = re.compile(r"\b(\d) (?:(?:real|distinct|complex|possible) )*(?:solution|root)s?\b")
_RESULT = re.compile(r"=[\s*$]*(-?\d[\d,]*(?:\.\d+)?)")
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


def closing_candidates(reader: Reader, text: str) -> list[Candidate]:
    """Read back from the end, until a candidate is convincing."""
    sentences = split_sentences(text)[-_MOST_SENTENCES:]
    check_starts = _start_of_check(sentences) if "heck" in text or "erif" in text else len(sentences)
    candidates: list[Candidate] = []
    distance = 0
    index = len(sentences) - 1
    while index >= 0 and distance < _MOST_SENTENCES_WITH_VALUES:
        is_in_check = index > check_starts and not _is_plain_prose(sentences[index])
        statement, index = reader.read_with_list(sentences, index, step=-1)
        found = candidates_in(statement, reader.question, Place.CLOSING)
        if not found:
            continue
        shared = _sentence_evidence(statement, distance, is_in_check)
        earlier = sentences[: index + 1]
        last_result = _last_result(earlier)
        is_past_result = False
        for candidate in found:
            if not is_past_result and _restates(candidate, last_result):
                # It was worked out, so it is chance if the question has the same number.
                candidate.evidence = [each for each in candidate.evidence if each is not ranking.GIVEN]
                candidate.evidence.append(ranking.RESTATED)
            is_past_result = is_past_result or _is_new_result(candidate)
            candidate.evidence += shared + _in_context(candidate, statement, earlier, reader)
            if _is_taken_further(candidate, candidates):
                candidate.evidence.append(ranking.A_STEP)
            candidates.append(candidate)
        if any(candidate.score >= ranking.CONVINCING for candidate in found):
            break
        if ranking.ASIDE not in shared and any(ranking.WORD not in candidate.evidence for candidate in found):
            distance += 1
    return candidates


def _start_of_check(sentences: list[str]) -> int:
    """The index of a heading such as "Check:" near the end, or else one past the last."""
    for index in range(max(1, len(sentences) - 8), len(sentences)):
        if _CHECK_HEADING.match(sentences[index]):
            return index
    return len(sentences)


def _is_plain_prose(sentence: str) -> bool:
    """A sentence with no calculation, outside any list, is back from the check."""
    return "=" not in sentence and not sentence.startswith("•")


def _sentence_evidence(statement: Statement, distance: int, is_in_check: bool) -> list[Evidence]:
    evidence = []
    if distance:
        evidence += [ranking.EARLIER] + [ranking.EARLIER_STILL] * (distance - 1)
    if _CONCLUDES.match(statement.lowered):
        evidence.append(ranking.CONCLUSION)
    elif is_in_check or _ASIDE.match(statement.lowered) or _CONFIRMS.search(statement.lowered):
        evidence.append(ranking.ASIDE)
    return evidence


def _restates(candidate: Candidate, last_result: str | None) -> bool:
    if ranking.COMPUTED in candidate.evidence or ranking.OPERAND in candidate.evidence:
        return False
    return candidate.answer.text.replace(",", "") == last_result


def _is_new_result(candidate: Candidate) -> bool:
    evidence = candidate.evidence
    is_result = ranking.COMPUTED in evidence or ranking.ANNOUNCED in evidence
    return is_result and ranking.GIVEN not in evidence and _OFF_THE_WAY.isdisjoint(evidence)


def _in_context(candidate: Candidate, statement: Statement, earlier: list[str], reader: Reader) -> list[Evidence]:
    """What the sentences before a candidate, and the kind of question, say of it."""
    evidence = []
    answer = candidate.answer
    expects_roots = reader.question.wants_roots or "discriminant" in statement.lowered
    if expects_roots and not _is_about_roots(answer, statement):
        evidence.append(ranking.BESIDE_THE_ROOTS)
    if " back" in statement.lowered and _checks_by_substituting(answer, statement, reader.question):
        evidence.append(ranking.ASIDE)
    if answer.items and _SUPPOSES.match(statement.lowered) and _has_declined(reader, earlier):
        evidence.append(ranking.SUPPOSED)
    return evidence


def _is_taken_further(candidate: Candidate, later: list[Candidate]) -> bool:
    """Whether the reply goes on to calculate with a value, or to round it. A check does not count."""
    if not later or len(candidate.answer.items) != 1:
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


def _last_result(sentences: list[str]) -> str | None:
    for sentence in reversed(sentences):
        if "=" in sentence:
            result = _RESULT.match(sentence, sentence.rindex("="))
            return result[1].replace(",", "") if result else None
    return None


def _checks_by_substituting(answer: Answer, statement: Statement, question: Question) -> bool:
    """Putting a solution back is a check if it finds no unknown, and only gives a number of the question again."""
    if not _SUBSTITUTES_BACK.match(statement.lowered) or any(item.name for item in answer.items):
        return False
    return not question.text or question.gives(answer.text)


def _is_about_roots(answer: Answer, statement: Statement) -> bool:
    is_named = any(item.name for item in answer.items)
    if not is_named and answer.text in _COUNTS_ROOTS.findall(statement.lowered):
        return False
    return bool(answer.claim or answer.letters or is_named or _ABOUT_ROOTS.search(statement.lowered))


def _has_declined(reader: Reader, sentences: list[str]) -> bool:
    return any(reader.read(sentence).claimed for sentence in sentences[-4:])


def opening_candidates(reader: Reader) -> list[Candidate]:
    """An answer that stands first: a yes or no, a choice, or a result with only its explanation after it."""
    candidates = _yes_or_no(reader) or _opening_choice(reader) or _question_in_return(reader)
    if not candidates and ("\n" in reader.reply or _LONE_AMOUNT.match(reader.reply)):
        candidates = _opening_result(reader)
    for candidate in candidates:
        candidate.answer.place = Place.OPENING
    return candidates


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
    named = leading_letters(text[:_MOST_SENTENCES], question)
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
