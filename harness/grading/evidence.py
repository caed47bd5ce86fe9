"""The candidates in one sentence, each with the evidence that the sentence and the question give for it."""

import re

from harness.grading import ranking
from harness.grading.answer import Answer, Claim
from harness.grading.choices import letters_in, quoted_choice
from harness.grading.claims import Claimed
from harness.grading.items import is_equation, read_items
from harness.grading.languages import word_set
from harness.grading.mentions import Mention
from harness.grading.question import PERIOD, Question, numbers_in, singular
from harness.grading.ranking import Candidate, Evidence
from harness.grading.sentences import EMPHASIS, Statement
from harness.grading.verdict import Place

# The patterns are matched against lower-cased text. These are for what stands just before a value.
_NEAR = 40  # characters
_HEDGING = r"(?:about|approximately|exactly|therefore|thus|then|just|only|simply|indeed|now|still|de|大?约|約|약)"
_ANNOUNCES = re.compile(
    r"(?:\b(?:is|are|be|was|were|equals?|(?:equal|equivalent|simplifies|up|down|comes) to|gives?|giving|us|get|yields?"
    r"|(?:total(?: [a-z]+)?|sum|result|average|remainder) of"
    r"|result(?:s|ing) in|total+ing|making|leaving"
    r"|ist|sind|beträgt|es|son|est|sont|è|é)\b|[:=≈是为為共剩得はで은는]|[共还]有|剩下|需要)"
    rf"(?:[\s*$~]|{_HEDGING})*$"
)
_EQUALS_BEFORE = re.compile(r"[=≈][\s*$~]*$")
_OPERATES_ON = re.compile(r"\b(?:divid|multiply|subtract|add|round|substitut|plug)(?:e|g?ing)? \$?$")
_THERE_ARE = re.compile(r"\bthere (?:are|is|were|will be)(?: exactly| only| a total of)?[ *$]+$")
_QUALIFIES = re.compile(
    r"\b(?:for|in|on|at|after|over|from|per|within|during|than|out of|across|among|all|every|each of|between"
    r"|(?:multiples?|factors?|divisors?) of|(?:divided|divisible) by"
    r"|mod|modulo|base|step|case|week|day|year|month|part|problem|the)"
    r"(?: (?:the|all|an?|day|those|these|his|her|their|last|next|remaining))* \$?$"
)
# These are for what follows a value.
_GOES_ON_CALCULATING = re.compile(
    r"[a-z/' ]{0,30}?(?:\([a-z' ]{1,30}\))? ?(?:(?<! [a-z] )(?<! [a-z])=|(?<= )[*+/x-] [\d$(]|[*+] ?[\d$(])"
)
_IS_OPERATED_ON = re.compile(r"[a-z ]{0,20}? (?:(?:divided|multiplied) by|times|plus|minus) \$?\d")
_NEXT_WORDS = re.compile(r"[*$ -]*(?:\\text ?\{ ?)?([a-z]+)(?: ([a-z]+))?(?: ([a-z]+))?")
_ENDS_AS_PLACING = re.compile(r"\**(?: place| position)?\W*$")
_COLON = re.compile(r":(?!\d)")
_SHOWN_SUFFIX = re.compile(r"(?:%|[a-z]{3,}|[万亿萬億만억])$")

_OPENS_SIDE_CLAUSE = re.compile(
    r"\b(?:because|since|when|if|as|where|given|assuming|not|instead of|rather than|in order to|to satisfy|compared"
    r"|such that|that (?:satisf\w+|are|have|is|can)|for which|which (?:occurs|satisfies|is (?:greater|less|more))"
    r"|(?:by|from|after) [a-z]+ing|and satisfies|weil|porque|parce que|因为)\b"
    r"|, (?:(?:with|for)\b(?! an? (?:[a-z]+ )?total\b)|corresponding|(?:and )?(?:their|whose) (?P<subject>[a-z]+))"
)
_STARTS_WITH_CONDITION = re.compile(
    r"(?:[^:]*:)?\W*(?:(?:so|therefore|thus|now|finally),? )?(?:since|if|because|given|as|when|after)\b"
)
_CLOSES_SIDE_CLAUSE = re.compile(r", (?!\d+[,.]|and\b)|\bthen\b|\bso\b")
_ANSWERS_ANYWAY = re.compile(
    r"\b(?:but|however|so i)\b(?!.*\bif\b).*\b(?:guess|estimate|assum\w+|answer is)\b.*\d|\bi (?:assumed|ignored)\b"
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
    """From the sentence's end to its start."""
    candidates = [
        Candidate(answer_of(mention, statement, place), _evidence_for(mention, statement, question))
        for mention in reversed(statement.mentions)
    ]
    if candidates:
        candidates[0].evidence.append(ranking.LAST)
        if question.wants_count:
            candidates += _counts_of_lists(candidates[0])
    if statement.claimed:
        candidates += _claims(statement, statement.claimed, question, place)
    if question.choices or not question.text:
        candidates += _choices(statement, question, place)
    if question.wants_word or not statement.mentions:
        candidates += _words(statement, question)
    return candidates


def answer_of(mention: Mention, statement: Statement, place: Place) -> Answer:
    formula = ", ".join(mention.sources)
    shown = formula
    if len(mention.items) == 1 and mention.is_numeric:
        shown = mention.items[0].text
        suffix = _SHOWN_SUFFIX.search(statement.text, mention.start, mention.end)
        if suffix and suffix[0] not in shown:
            shown += "%" if suffix[0] == "%" else f" {suffix[0]}"
    return Answer(shown, place, mention.items, formula, sentence=statement.text)


def _evidence_for(mention: Mention, statement: Statement, question: Question) -> list[Evidence]:
    role = _role(mention, statement, question)
    evidence = [role] if role else []
    evidence += _setting(mention, statement, question, role)
    evidence += _nature(mention, statement, question)
    evidence += _fit(mention, statement, question, role)
    return evidence


def _role(mention: Mention, statement: Statement, question: Question) -> Evidence | None:
    """What the words on each side of a value make of it."""
    text, source = statement.lowered, mention.sources[-1]
    before = text[max(0, mention.start - _NEAR) : mention.start]
    if _GOES_ON_CALCULATING.match(text, mention.end) and text.find("=", mention.end) >= 0:
        return ranking.OPERAND
    if _IS_OPERATED_ON.match(text, mention.end) or ("=" not in source and _OPERATES_ON.search(before)):
        return ranking.OPERAND
    if "=" in source or "≈" in source:
        only_names_it = mention.items[-1].name and source.count("=") == 1
        if only_names_it:
            return ranking.ANNOUNCED
        return None if is_equation(source) and not _is_asked(source, question) else ranking.COMPUTED
    if _EQUALS_BEFORE.search(before):
        return ranking.COMPUTED
    if "there " in before and question.wants_count and _THERE_ARE.search(before):
        return ranking.COUNTED
    if _ANNOUNCES.search(before) or text.startswith((" is the result", " is the answer"), mention.end):
        return ranking.ANNOUNCED
    describes_noun = text.startswith("-", mention.end) and text[mention.end + 1 : mention.end + 2].isalpha()
    if mention.items[-1].is_ordinal and _is_placing(mention, text):
        return None
    if describes_noun or _QUALIFIES.search(before):
        return ranking.CIRCUMSTANCE
    return None


def _setting(mention: Mention, statement: Statement, question: Question, role: Evidence | None) -> list[Evidence]:
    """The part of the sentence that a value stands in."""
    text = statement.lowered
    evidence = []
    is_result = role is ranking.COMPUTED or role is ranking.ANNOUNCED or role is ranking.COUNTED
    colon = _COLON.search(text, mention.end)
    if colon and not is_result:
        evidence.append(ranking.LABEL)
    elif "**" in text and _is_bold(mention, text):
        evidence.append(ranking.BOLD)
    if "(" in text and _is_bracketed(mention, text):
        evidence.append(ranking.BRACKETED)
    if _is_in_side_clause(mention.start, statement, question):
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


def _fit(mention: Mention, statement: Statement, question: Question, role: Evidence | None) -> list[Evidence]:
    """How a value bears on the question."""
    if not question.text:
        return []
    evidence = []
    text, last = statement.lowered, mention.items[-1]
    following = _NEXT_WORDS.match(text, mention.end)
    next_words = [word for word in following.groups() if word] if following else []
    if is_given(mention, question, role):
        evidence.append(ranking.GIVEN)
        if (
            not mention.is_numeric
            or "=" in mention.sources[0]
            or (next_words and question.says(last.text, next_words[0]))
        ):
            evidence.append(ranking.QUOTED)
    units = set(map(singular, next_words))
    if last.percent:
        units = {"%"}
    elif text.endswith("$", 0, mention.end - len(last.text)):
        units = {"$"}
    if units & question.units:
        evidence.append(ranking.ASKED_UNIT)
        if text.endswith(" or ", 0, mention.start) and "$" not in units:
            evidence.append(ranking.CONVERTED)
    if question.period and _is_for_other_period(next_words, question.period):
        evidence.append(ranking.OTHER_PERIOD)
    if last.name and question.unknown and len(mention.items) == 1:
        evidence.append(ranking.ASKED_UNKNOWN if last.name.lower() == question.unknown else ranking.OTHER_UNKNOWN)
    if role is not ranking.CIRCUMSTANCE and _follows_topic(mention, statement, question):
        evidence.append(ranking.ASKED_TOPIC)
    return evidence


def _is_for_other_period(next_words: list[str], asked: str) -> bool:
    period = PERIOD.search(" ".join(next_words))
    return period is not None and period[1] != asked


def is_given(mention: Mention, question: Question, role: Evidence | None = None) -> bool:
    """Whether it only repeats the question."""
    if "=" in mention.sources[0] or not mention.is_numeric:
        return all(_without_spaces(source) in question.without_spaces for source in mention.sources)
    if role is ranking.COMPUTED:
        return False
    return all(question.gives(item.text.rstrip("%").replace(",", "")) for item in mention.items)


def _is_asked(equation: str, question: Question) -> bool:
    """`a + b = 7` is a result where a + b is asked for."""
    left, _, _ = equation.partition("=")
    return _without_spaces(left) in question.ask.replace(" ", "")


def _without_spaces(formula: str) -> str:
    return formula.replace(" ", "").lower()


def _follows_topic(mention: Mention, statement: Statement, question: Question) -> bool:
    if not question.topic:
        return False
    results_before = [
        other.end for other in statement.mentions if other.end < mention.start and "=" in other.sources[0]
    ]
    lead = statement.lowered[max(results_before, default=0) : mention.start]
    shared = sum([word in lead for word in question.topic])
    return shared * 2 > len(question.topic)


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


def _is_in_side_clause(position: int, statement: Statement, question: Question) -> bool:
    """A side clause opens the sentence, or follows a value of the main clause."""
    text = statement.lowered
    opened = None
    if condition := _STARTS_WITH_CONDITION.match(text):
        opened = condition.end() if condition.end() <= position and "," in text[position:] else None
    earlier = (mention for mention in statement.mentions if mention.end <= position)
    main_value = next((mention for mention in earlier if not is_given(mention, question)), None)
    if main_value:
        for opener in _OPENS_SIDE_CLAUSE.finditer(text, main_value.end, position):
            is_asked_for = opener["subject"] and opener["subject"] in question.stem  # "and their sum is 7"
            opened = None if is_asked_for else opener.end()
    return opened is not None and not _CLOSES_SIDE_CLAUSE.search(text, opened, position)


def _counts_of_lists(listed: Candidate) -> list[Candidate]:
    """A reply that lists five values, and never counts them, may be taken to say "5"."""
    if ranking.NOT_A_NUMBER not in listed.evidence or len(listed.answer.items) < 2:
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
    if _is_in_side_clause(claimed.start, statement, question):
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
