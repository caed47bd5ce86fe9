"""Answers that are declared as such: in a box, after "Answer:", or by a dataset."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from harness.mathtext.items import read_item, read_items
from harness.mathtext.numbers import NUMBER
from harness.mathtext.units import DOLLAR
from harness.mathtext.words import words_in
from harness.scorers.answer import ranking
from harness.scorers.answer.choices import leading_letters
from harness.scorers.answer.claims import bare_claim, find_claim
from harness.scorers.answer.cleanup import prepare
from harness.scorers.answer.prose import NOT_ANSWERS, answer_of, weighed_candidates
from harness.scorers.answer.question import read_question
from harness.scorers.answer.ranking import Candidate
from harness.scorers.answer.sentences import MAX_SENTENCE, Reader, Statement, split_sentences
from harness.scorers.answer.values import DELIMITED, Mention, Span, boxes, opens_with_denial, unit_after
from harness.scorers.answer.verdict import Answer, Claim, Place

_MOST_MARKERS = 5
_MOST_WORDS = 6

# Matched against lower-cased text, which is several times faster than ignoring case.
_ANSWER = "answer|antwort|respuesta|réponse|risposta|resposta|antwoord|ответ"
_IS = "is|ist|lautet|es|est|è|é|will be|would be|should be|must be"
_APPROVED = r"(?:correct|right|valid|consistent|confirmed|verified|reasonable)\b(?!-| angle| tri)"
_MARKER = re.compile(
    rf"(?:{_ANSWER})(?: (?:final|correct)[ae]?)?[ *_\"]*(?::|=|\n|"
    rf"(?:to [^.:\n]{{0,60}} )?(?:{_IS})\b(?! (?:indeed )?{_APPROVED}):?)"
    r"|\bans ?[:=]|(?:answer|\bans)(?= [-(]? ?[a-j][).]?\s*\Z)"
    r"|\n[ *]*(?:solutions|roots)\**:(?=[ *]*[xyz] = [^\n]*\s*\Z)"
    r"|####(?= *-?[\d$])|<(?:final_)?answer>|<result>|\"result\" ?:"
    r"|答案(?:应该?)?(?:是|为|為| ?:)|(?:答え|正解)(?:は| ?:)|答 ?:|답(?:은| ?:)"
)
# Looked for first, since most replies have none.
_MARKER_WORDS = (
    *_ANSWER.split("|"),
    " ans",
    "\nans",
    "solutions",
    "roots",
    "####",
    '"result"',
    "<result>",
    "答",
    "正解",
    "답",
)
# "To check the answer:" and "If the answer is 12" declare nothing.
_ONLY_SPEAKS_OF_IT = re.compile(
    r"(?:(?:check|verify|confirm|test)(?:ing)?|\bif|suppose|(?:might|may|could) (?:think|say|guess|expect)(?: that)?)"
    r" (?:the|our|my|this|your) $"
)
_PLAIN_VALUE = re.compile(r"(?:([xyz]) = )?(-?[0-9]+(?:/[0-9]+|\.(?![0-9]{3}\b)[0-9]+)?)")
_PLAIN_VALUES = re.compile(rf"[ *]*+({_PLAIN_VALUE.pattern}(?:(?:,| and| or) {_PLAIN_VALUE.pattern})*+)[*.]*+\s*")
_CLOSING_TAG = re.compile(r"</(?:(?:final_)?answer|result)>", re.I)
_FILLER = re.compile(
    r"(?:[\s*_:#>`\"'(\[~≈=$•]|\\[\[(]|\\text\{|大?[约約]|약"
    r"|\b(?:about|approximately|exactly|therefore|indeed|thus|either|rs|usd|etwa|environ)\b,?)*",
    re.I,
)
_LISTS_BOXES = re.compile(
    r"[^.]{0,40}\b(?:and|or)\b[^.]{0,20}|[\s,;$\\()\[\]]*(?:[a-z](?:_\{?\d\}?)? ?=\s*)?",
)
_NAME_BEFORE = re.compile(r"\b([a-z]) ?= ?$")
_COMMAND = re.compile(
    r"\\text ?\{[^{}]*\}|\\(?:begin|end|operatorname)\{[a-z*]+\}|\\[a-zA-Z]+|sqrt|sin|cos|tan|log|exp"
)
_LOOKS_LIKE_FORMULA = re.compile(r"[\\^]|\d!.|[a-zA-Z)] ?= ?-?[a-zA-Z]|\|.+\||\b[a-z]{1,2} ?[-+*/] ?[a-z]{1,2}\b")
_WORD_IN_PROSE = re.compile(r"[^\W\d_][^\W\d_A-Z]{2,}|\b(?:or|is|to|in|of|so|as|if|at|cm|km|ft)\b|[.:] |\*\*|\d \(")
_ONLY_WORDS = re.compile(r"(?:\\text ?\{|[\s{}])*+([a-zA-Z][a-zA-Z' -]+)[\s{}.]*")


class Declaration(NamedTuple):
    """The candidates that one box or marker gives, and where in the reply it starts."""

    start: int
    candidates: list[Candidate]


def declarations(reader: Reader) -> Iterator[Declaration]:
    """Those in the form that the question asks for, and then the others, each from the reply's end to its start."""
    text = reader.reply
    asked = sorted((match for form in reader.question.formats for match in form.finditer(text)), key=re.Match.start)
    for match in reversed(asked[-_MOST_MARKERS:]):
        if candidates := after_marker(reader, match[1].strip("<> "), is_final=True):
            yield Declaration(match.end(), candidates)
    found = boxes(text) if "\\boxed" in text else []
    lowered = text.lower()
    if lowered.startswith("ans") or any(map(lowered.__contains__, _MARKER_WORDS)):
        # A marker before the last box only leads up to it.
        markers = list(_MARKER.finditer(lowered, found[-1].end if found else 0))
        for marker in reversed(markers[-_MOST_MARKERS:]):
            if _ONLY_SPEAKS_OF_IT.search(lowered, max(0, marker.start() - 30), marker.start()):
                continue
            is_final = marker[0].startswith("<") or lowered.endswith("final ", 0, marker.start())
            if candidates := after_marker(reader, text[marker.end() :], is_final and not found):
                yield Declaration(marker.end(), candidates)
    while found:
        group = _last_boxes(text, found)
        yield Declaration(group[-1].end, [Candidate(_read_boxes(reader, group))])
        del found[-len(group) :]


def _last_boxes(text: str, found: list[Span]) -> list[Span]:
    """The last box, with those listed just before it."""
    first = len(found) - 1
    while first and _LISTS_BOXES.fullmatch(text, found[first - 1].end, found[first].start):
        first -= 1
    return found[first:]


def _read_boxes(reader: Reader, group: list[Span]) -> Answer:
    answers = [read_formula(reader, box.math, Place.BOX) for box in group]
    for box, answer in zip(group, answers, strict=True):
        name = _NAME_BEFORE.search(reader.reply, max(0, box.start - 5), box.start)
        if name and len(answer.items) == 1 and not answer.items[0].name:
            answer.items[0].name = name[1]
        if len(answer.items) == 1:
            answer.items[0].unit = answer.items[0].unit or unit_after(reader.reply, box.end)
    if len(answers) == 1:
        return answers[0]
    return Answer(
        ", ".join(answer.text for answer in answers),
        Place.BOX,
        [item for answer in answers for item in answer.items],
        ", ".join(answer.formula for answer in answers),
        letters="".join(sorted({letter for answer in answers for letter in answer.letters})),
    )


def read_formula(reader: Reader, latex: str, place: Place) -> Answer:
    """What a box holds: values, a choice's letter, or a few words."""
    answer = Answer(latex, place, formula=latex, in_full=latex)
    values = latex[:MAX_SENTENCE]
    if not values[:1].isdecimal():
        lowered = values.lower()
        claimed = bare_claim(lowered) or find_claim(lowered, words_in(lowered))
        answer.claim = claimed.claim if claimed else None
        named = leading_letters(values, reader.question)
        if named and (")" in values[: named.end] or not values[named.end :].strip("}$. ") or values[named.end] in ".:"):
            answer.letters = named.letters
            values = values[named.end :].lstrip("}.: ") or values
        elif not claimed and (words := _ONLY_WORDS.fullmatch(values)):
            spelled = reader.read(words[1]).text
            values = spelled if spelled[0] in "-\\0123456789" else values
    mentions = reader.mentions(f"\\[{values}\\]")
    if mentions and not opens_with_denial(values):
        answer.items = [item for mention in mentions for item in mention.items]
        answer.formula = ", ".join(source for mention in mentions for source in mention.sources)
    return answer


def after_marker(reader: Reader, text: str, is_final: bool) -> list[Candidate]:
    """The candidates in what follows "Answer:". There are none if that is only the start of the working."""
    if plain := _PLAIN_VALUES.fullmatch(text):
        return [Candidate(_plain_values(plain[1]))]
    if closing_tag := _CLOSING_TAG.search(text):
        text = text[: closing_tag.start()]
    sentences = split_sentences(text)
    if not sentences:
        return []
    statement, next_index = reader.read_with_list(sentences, 0, step=1)
    is_last = next_index >= len(sentences)
    goes_on = not is_final and not is_last and "=" in "".join(sentences[next_index:])
    candidates = _choice(reader, text) or _direct(reader, statement, goes_on)
    if not candidates and (is_final or is_last) and not statement.text.endswith(":"):
        candidates = weighed_candidates(statement, reader.question, Place.MARKED) + _in_words(statement, reader)
    for candidate in candidates:
        candidate.answer.in_full = text
    return candidates


def _plain_values(text: str) -> Answer:
    """Most declared answers need none of the rules for sentences, which take ten times as long."""
    values = _PLAIN_VALUE.findall(text)
    formula = ", ".join(f"{name} = {value}" if name else value for name, value in values)
    items = [read_item(value, name or None) for name, value in values]
    return Answer(items[0].text if len(items) == 1 else formula, Place.MARKED, items, formula, sentence=text)


def _choice(reader: Reader, text: str) -> list[Candidate]:
    """ "C", or "C) 45". If 45 is another choice's value, that is a second reading."""
    named = leading_letters(text, reader.question)
    if named is None:
        return []
    shown = ", ".join(named.letters)
    answer = Answer(shown, Place.MARKED, formula=shown, letters=named.letters)
    rest_of_line = text[named.end :].partition("\n")[0].lstrip("*}$.:, ")
    beside = reader.read(rest_of_line[:MAX_SENTENCE])
    if not (beside.mentions and _FILLER.fullmatch(beside.text, 0, beside.mentions[0].start)):
        return [Candidate(answer)]
    value = answer_of(beside.mentions[0], beside, Place.MARKED)
    answer.text, answer.items, answer.formula = f"{shown}) {value.text}", value.items, value.formula
    if not reader.question.choices:
        return [Candidate(answer)]
    return [Candidate(answer), Candidate(value)]


def _direct(reader: Reader, statement: Statement, goes_on: bool) -> list[Candidate]:
    """An answer that follows the marker at once."""
    if claimed := bare_claim(statement.lowered):
        return [Candidate(Answer(statement.text[claimed.start : claimed.end], Place.MARKED, claim=claimed.claim))]
    claimed = statement.claimed
    if claimed and _FILLER.fullmatch(statement.text, 0, claimed.start):
        return weighed_candidates(statement, reader.question, Place.MARKED)
    formula = statement.text.strip("•*`: ").removesuffix(".")
    if is_bare_formula(formula) and not goes_on:
        return [Candidate(read_formula(reader, formula, Place.MARKED))]
    if not (statement.mentions and _FILLER.fullmatch(statement.text, 0, statement.mentions[0].start)):
        return []
    first, *others = statement.mentions
    if goes_on and _is_working(first):
        return []
    if others and _leads_to_result(first, others[0], statement.text):
        return weighed_candidates(statement, reader.question, Place.MARKED)
    if others and statement.text[first.end : others[0].start] == " to ":  # a range is a hedge
        first = first.joined(others[0])
    return [Candidate(answer_of(first, statement, Place.MARKED))]


def is_bare_formula(text: str) -> bool:
    """LaTeX without its dollars, such as `\\lfloor n/2 \\rfloor + 1`."""
    if not _LOOKS_LIKE_FORMULA.search(text) or DELIMITED.search(text):
        return False
    return not _WORD_IN_PROSE.search(_COMMAND.sub(" ", text))


def _is_working(mention: Mention) -> bool:
    is_calculation = "=" in mention.sources[0] and not mention.items[0].name
    return is_calculation or mention.items[0].is_unfinished


def _leads_to_result(first: Mention, second: Mention, text: str) -> bool:
    """ "3 boxes * 4 = 12" goes on to its result, where "12 because 3 * 4 = 12" starts with it."""
    gap = text[first.end : second.start]
    return bool(re.search(r"[*+=]| [-x/] ", gap.replace("**", "")) and re.match(r"[^,;(]*=", text[first.end :]))


def _in_words(statement: Statement, reader: Reader) -> list[Candidate]:
    """A short answer that is no number: "Evelyn", "the function is even"."""
    phrase = re.split(r",| because | since | with | \(", statement.written)[0]
    words = re.split(r"\b(?:is|are)\b", phrase)[-1].strip("•*_:#$ .\"'")
    if not re.fullmatch(r"[\w\s()'\\{}-]+", words) or len(words.split()) > _MOST_WORDS or words.lower() in NOT_ANSWERS:
        return []
    if statement.mentions and (re.search(r"\d", words) or not reader.question.wants_word):
        return []
    evidence = [ranking.ASKED_KIND] if statement.mentions else []
    return [Candidate(Answer(words, Place.WORDS, formula=words), evidence)]


_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:[./][0-9]+)?")
_DELIMITERS = re.compile(r"\$|\\[()\[\]]")
# "125 miles" and "9 (apples)"
_UNIT_AFTER_VALUE = re.compile(
    r"(?:(?<=[\d}])|(?<=\d(?:st|nd|rd|th)))"
    r"(?: +(?!(?:and|or|pi|sqrt)\b)(?P<bare>(?:[^\W\d_]{3,}|kg|ft|lb|oz|hr|mi|yd|ha)(?: [^\W\d_]+)*|[\u3040-\ud7af]+)"
    r"| +\((?P<bracketed>[^\W\d_]{2,}[^()\d]*|[$%gm])\))$"
)
_CURRENCY_BEFORE_VALUE = re.compile(r"^(?:rs|usd|inr)\.? *(?=\d)", re.I)
_PRICE = re.compile(rf"\\?[$€] ?{NUMBER}")
_HALF_OF_DAY = re.compile(r"(?<=:\d\d) ?\\text ?\{ ?([ap]m) ?\}", re.I)


def expected_answer(answer: Any) -> Answer:
    """`answer` is a number or text, a list of them, or a mapping from unknowns to values."""
    if isinstance(answer, str):
        return _read(answer)
    if isinstance(answer, Mapping):
        answer = [f"{name} = {_as_text(value)}" for name, value in answer.items()]
    if not isinstance(answer, list | tuple | set):
        return _read(_as_text(answer))
    return _read_list(tuple(map(_as_text, answer)))


@lru_cache(maxsize=1024)
def _read_list(values: tuple[str, ...]) -> Answer:
    members = [_read(value) for value in values]
    if len(members) == 1:
        return members[0]
    return Answer(
        text=", ".join(member.text for member in members),
        items=[item for member in members for item in member.items],
        formula=", ".join(member.formula for member in members),
        claim=None if members else Claim.NO_SOLUTION,
        letters="".join(sorted(member.letters for member in members)),
    )


def _as_text(value: Any) -> str:
    if isinstance(value, complex):
        return f"{_as_text(value.real)} + {_as_text(value.imag)}i"
    return f"{Decimal(str(value)):f}" if isinstance(value, float) else str(value)


@lru_cache(maxsize=1024)
def _read(stated: str) -> Answer:
    """A bare value, LaTeX, or a worked solution with a box."""
    if _PLAIN_NUMBER.fullmatch(stated):
        return Answer(stated, items=read_items(stated), formula=stated)
    text = prepare(stated, read_question("")).strip()
    reader = Reader(text, read_question(""))
    if found := boxes(text):
        return _read_boxes(reader, _last_boxes(text, found))
    bare = _CURRENCY_BEFORE_VALUE.sub("", _DELIMITERS.sub("", text).strip())
    bare = _HALF_OF_DAY.sub(r" \1", bare)
    bare = _UNIT_AFTER_VALUE.sub(lambda unit: "\\text{ " + (unit["bare"] or unit["bracketed"]) + "}", bare)
    answer = read_formula(reader, bare, Place.MARKED)
    answer.in_full = text
    if len(answer.items) == 1 and _PRICE.fullmatch(stated):
        answer.items[0].unit = DOLLAR
    return answer
