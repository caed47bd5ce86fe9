"""The evidence that a sentence and the question give for and against each value."""

import re

from harness.mathtext.items import is_equation
from harness.mathtext.numbers import plain_number
from harness.mathtext.words import word_set
from harness.scorers.answer import ranking
from harness.scorers.answer.question import Question, numbers_in, singular
from harness.scorers.answer.ranking import Candidate, Evidence
from harness.scorers.answer.sentences import EMPHASIS, Statement
from harness.scorers.answer.values import Mention


def _endings(phrases: str) -> tuple[str, ...]:
    return tuple(f" {phrase}" for phrase in phrases.split(", "))


# All text here is in lower case. These are for what stands just before a value.
_NEAR = 40  # characters
_HEDGES = (
    *_endings("about, approximately, exactly, therefore, thus, then, just, only, simply, indeed, now, still, de"),
    *("大约", "约", "約", "약"),
)
_ANNOUNCING = (
    *_endings("is, are, be, was, were, equal, equals, give, gives, giving, us, get, yield, yields, making, leaving"),
    *_endings("equal to, equivalent to, simplifies to, up to, down to, comes to, results in, resulting in"),
    *_endings("totaling, totalling, sum of, result of, average of, remainder of"),
    *_endings("ist, sind, beträgt, es, son, est, sont, è, é"),
    *":=≈是为為共剩得はで은는",
    *("共有", "还有", "剩下", "需要"),
)
_TOTAL_OF = re.compile(r"\btotal(?: [a-z]+)? of$")
_OPERATES_ON = word_set(
    "add adding subtract subtracting multiply multiplying divide dividing round rounding substitute substituting "
    "plug plugging"
)
_THERE_ARE = re.compile(r"\bthere (?:are|is|were|will be)(?: exactly| only| a total of)?[ *$]+$")
_QUALIFYING = (
    *_endings("for, in, on, at, after, over, from, per, within, during, than, out of, across, among, between"),
    *_endings("the, all, every, each of, mod, modulo, base, step, case, week, day, year, month, part, problem"),
    *_endings("multiple of, multiples of, factor of, factors of, divisor of, divisors of, divided by, divisible by"),
)
_DETERMINERS = _endings("a, an, those, these, his, her, their, last, next, remaining")
# These are for what follows a value.
_GOES_ON_CALCULATING = re.compile(
    r"[a-z/' ]{0,30}?(?:\([a-z' ]{1,30}\))? ?(?:(?<! [a-z] )(?<! [a-z])=|(?<= )[*+/x-] [\d$(]|[*+] ?[\d$(])"
)
_IS_OPERATED_ON = re.compile(r"[a-z ]{0,20}? (?:(?:divided|multiplied) by|times|plus|minus) \$?\d")
_ENDS_AS_PLACING = re.compile(r"\**(?: place| position)?\W*$")
_COLON = re.compile(r":(?!\d)")

_OPENS_SIDE_CLAUSE = re.compile(
    r"\b(?:because|since|when|if|as|where|given|assuming|not|instead of|rather than|in order to|to satisfy|compared"
    r"|such that|that (?:satisf\w+|are|have|is|can)|for which|which (?:occurs|satisfies|is (?:greater|less|more))"
    r"|(?:by|from|after) [a-z]+ing|and satisfies|weil|porque|parce que|因为)\b"
    r"|, (?:(?:with|for|at)\b(?! an? (?:[a-z]+ )?total\b)|corresponding"
    r"|(?:and )?(?:their|whose) (?P<subject>[a-z]+))"
)
_STARTS_WITH_CONDITION = re.compile(
    r"(?:[^:]*:)?\W*(?:(?:so|therefore|thus|now|finally),? )?(?:since|if|because|given|as|when|after)\b"
)
_CLOSES_SIDE_CLAUSE = re.compile(r", (?!\d+[,.]|and\b)|\bthen\b|\bso\b")


def evidence_for(mention: Mention, statement: Statement, question: Question) -> list[Evidence]:
    role = _role(mention, statement, question)
    if role is ranking.OPERAND:
        return [role]
    evidence = [role] if role else []
    return evidence + _setting(mention, statement, question, role) + _nature(mention, statement, question)


def _role(mention: Mention, statement: Statement, question: Question) -> Evidence | None:
    """What the words on each side of a value make of it."""
    text, source = statement.lowered, mention.sources[-1]
    if _goes_into_calculation(mention, text):
        return ranking.OPERAND
    if "=" in source or "≈" in source:
        only_names_it = mention.items[-1].name and source.count("=") == 1
        if only_names_it:
            return ranking.ANNOUNCED
        return None if is_equation(source) and not _is_asked(source, question) else ranking.COMPUTED

    before = text[max(0, mention.start - _NEAR) : mention.start]
    lead = before.rstrip("\n *$~")
    last_word = lead[lead.rfind(" ") + 1 :].lstrip("(*")
    if last_word in _OPERATES_ON:
        return ranking.OPERAND
    if lead.endswith(("=", "≈")):
        return ranking.COMPUTED
    if "there " in before and _THERE_ARE.search(before) and question.wants_count:
        return ranking.COUNTED
    if _is_announced(lead) or text.startswith((" is the result", " is the answer"), mention.end):
        return ranking.ANNOUNCED
    if mention.items[-1].is_ordinal and _is_placing(mention, text):
        return None
    describes_noun = text.startswith("-", mention.end) and text[mention.end + 1 : mention.end + 2].isalpha()
    if describes_noun or _is_qualified(lead):
        return ranking.CIRCUMSTANCE
    return None


def _goes_into_calculation(mention: Mention, text: str) -> bool:
    if text.find("=", mention.end) >= 0 and _GOES_ON_CALCULATING.match(text, mention.end):
        return True
    return bool(_IS_OPERATED_ON.match(text, mention.end))


def _is_announced(lead: str) -> bool:
    """Whether the words that lead to a value end in "is", "is about" or the like."""
    lead = f" {lead}"
    while lead.endswith(_HEDGES):
        hedge = next(hedge for hedge in _HEDGES if lead.endswith(hedge))
        lead = lead.removesuffix(hedge).rstrip(" *$~")
    return lead.endswith(_ANNOUNCING) or (lead.endswith(" of") and bool(_TOTAL_OF.search(lead)))


def _is_qualified(lead: str) -> bool:
    """Whether they end in "for", "in the last" or the like."""
    lead = f" {lead}".replace("(", " ")
    while not lead.endswith(_QUALIFYING):
        if not lead.endswith(_DETERMINERS):
            return False
        lead, _, _ = lead.rpartition(" ")
    return True


def _setting(mention: Mention, statement: Statement, question: Question, role: Evidence | None) -> list[Evidence]:
    """The part of the sentence that a value stands in."""
    text = statement.lowered
    evidence = []
    is_result = role is ranking.COMPUTED or role is ranking.ANNOUNCED or role is ranking.COUNTED
    if not is_result and _COLON.search(text, mention.end):
        evidence.append(ranking.LABEL)
    elif "**" in text and _is_bold(mention, text):
        evidence.append(ranking.BOLD)
    if "(" in text and _is_bracketed(mention, text):
        evidence.append(ranking.BRACKETED)
    if is_in_side_clause(mention.start, statement, question):
        evidence.append(ranking.SIDE_CLAUSE)
    return evidence


def _nature(mention: Mention, statement: Statement, question: Question) -> list[Evidence]:
    """What kind of value it is."""
    evidence = []
    if statement.text != statement.written and not numbers_in(mention.sources[-1]) & numbers_in(statement.written):
        evidence.append(ranking.SPELLED)
    last = mention.items[-1]
    if last.is_ordinal:
        evidence.append(_as_ordinal(mention, statement, question))
    if last.is_unfinished:
        evidence.append(ranking.UNFINISHED)
    is_numeric = mention.is_numeric
    if not is_numeric:
        evidence.append(ranking.SYMBOLIC)
    is_list = len(mention.items) > 1 and not mention.items[0].percent and " or " not in statement.lowered
    if (not is_numeric or is_list or not last.readings) and question.wants_number:
        evidence.append(ranking.NOT_A_NUMBER)
    return evidence


def _as_ordinal(mention: Mention, statement: Statement, question: Question) -> Evidence:
    if question.wants_rank:
        return ranking.ASKED_KIND
    if not question.wants_number and _is_placing(mention, statement.lowered):
        return ranking.PLACING
    return ranking.ORDINAL


def _is_placing(mention: Mention, text: str) -> bool:
    return bool(_ENDS_AS_PLACING.match(text, mention.end)) and not text.endswith(("for ", "the "), 0, mention.start)


def _is_asked(equation: str, question: Question) -> bool:
    """`a + b = 7` is a result where a + b is asked for."""
    left, _, _ = equation.partition("=")
    return left.replace(" ", "").lower() in question.ask.replace(" ", "")


def _is_bold(mention: Mention, text: str) -> bool:
    for bold in EMPHASIS.finditer(text):
        if bold.start() < mention.end and mention.start < bold.end():
            is_heading = not text[: bold.start()].strip("• ") and len(bold[1].split()) > 3
            return not is_heading
    return False


def _is_bracketed(mention: Mention, text: str) -> bool:
    source = mention.sources[0]
    is_bracketed_working = source.startswith("(") and source.endswith(")") and not mention.items[0].parts
    return is_bracketed_working or text.count("(", 0, mention.start) > text.count(")", 0, mention.start)


def is_in_side_clause(position: int, statement: Statement, question: Question) -> bool:
    """A side clause opens the sentence, or follows a value of the main clause."""
    text = statement.lowered
    opened = None
    if text.find(",", position) >= 0 and (condition := _STARTS_WITH_CONDITION.match(text, 0, position)):
        opened = condition.end()
    if main_value := _main_value(position, statement, question):
        for opener in _OPENS_SIDE_CLAUSE.finditer(text, main_value.end, position):
            is_asked_for = opener["subject"] and opener["subject"] in question.stem  # "and their sum is 7"
            opened = None if is_asked_for else opener.end()
    return opened is not None and not _CLOSES_SIDE_CLAUSE.search(text, opened, position)


def _main_value(position: int, statement: Statement, question: Question) -> Mention | None:
    """The first value before `position` that is not the question's, if a side clause may follow it."""
    earlier = [mention for mention in statement.mentions if mention.end <= position]
    if not earlier or not _OPENS_SIDE_CLAUSE.search(statement.lowered, earlier[0].end, position):
        return None
    return next((mention for mention in earlier if not _is_given(mention, question)), None)


_NEXT_WORDS = re.compile(r"[*$ -]*(?:\\text ?\{ ?)?([a-z]+)(?: ([a-z]+))?(?: ([a-z]+))?")


def add_fit(candidates: list[Candidate], statement: Statement, question: Question) -> None:
    """`candidates` start with those of the statement's values, from its end to its start."""
    if not question.text:
        return
    for candidate, mention in zip(candidates, reversed(statement.mentions), strict=False):
        if ranking.OPERAND in candidate.evidence:
            continue
        next_words = _next_words(mention, statement.lowered)
        # If a value was worked out, it is chance that the question has the same number.
        is_worked_out = ranking.COMPUTED in candidate.evidence or ranking.RESTATED in candidate.evidence
        if _is_given(mention, question, is_worked_out):
            candidate.evidence += _as_given(mention, next_words, question)
        candidate.evidence += _as_asked(mention, next_words, statement.lowered, question)
        if ranking.CIRCUMSTANCE not in candidate.evidence and _follows_topic(mention, statement, question):
            candidate.evidence.append(ranking.ASKED_TOPIC)


def _is_given(mention: Mention, question: Question, is_worked_out: bool = False) -> bool:
    """Whether it only repeats the question."""
    if "=" in mention.sources[0] or not mention.is_numeric:
        return all(source.replace(" ", "").lower() in question.without_spaces for source in mention.sources)
    if is_worked_out:
        return False
    return all(question.gives(plain_number(item.text.rstrip("%")) or "") for item in mention.items)


def _next_words(mention: Mention, text: str) -> list[str]:
    following = _NEXT_WORDS.match(text, mention.end)
    return [word for word in following.groups() if word] if following else []


def _as_given(mention: Mention, next_words: list[str], question: Question) -> list[Evidence]:
    is_formula = not mention.is_numeric or "=" in mention.sources[0]
    if is_formula or (next_words and question.says(mention.items[-1].text, next_words[0])):
        return [ranking.GIVEN, ranking.QUOTED]
    return [ranking.GIVEN]


def _as_asked(mention: Mention, next_words: list[str], text: str, question: Question) -> list[Evidence]:
    """Whether it has the unit and the name that are asked for."""
    evidence = []
    last = mention.items[-1]
    if last.percent:
        units = {"%"}
    elif text.endswith("$", 0, mention.end - len(last.text)):
        units = {"$"}
    else:
        units = set(map(singular, next_words))
    if units and units & question.nouns:
        evidence.append(ranking.ASKED_UNIT)
        if text.endswith(" or ", 0, mention.start) and "$" not in units:
            evidence.append(ranking.CONVERTED)
    if last.name and question.unknown and len(mention.items) == 1:
        evidence.append(ranking.ASKED_UNKNOWN if last.name.lower() == question.unknown else ranking.OTHER_UNKNOWN)
    return evidence


def _follows_topic(mention: Mention, statement: Statement, question: Question) -> bool:
    """Whether most words of what is asked stand between the last calculation and this value."""
    start = 0
    for other in statement.mentions:
        if other.end < mention.start and "=" in other.sources[0]:
            start = other.end
    lead = statement.lowered[start : mention.start]
    shared = [word for word in question.topic if word in lead]
    return len(shared) * 2 > len(question.topic)
