"""A short cut for the replies, about half of all, that end so plainly that there is nothing to rank.

It must choose what the ranking would, so any sign of doubt leaves a reply to the ranking.
"""

import re

from harness.mathtext.items import read_item
from harness.mathtext.languages import european_language
from harness.mathtext.words import NUMBER_WORDS, word_set, words_in
from harness.scorers.answer.answer import Answer
from harness.scorers.answer.asides import OPENS_ASIDE
from harness.scorers.answer.claims import CLAIM_WORDS
from harness.scorers.answer.closing import CONCLUDES, last_result
from harness.scorers.answer.declared import may_declare
from harness.scorers.answer.opening import may_open_with_result
from harness.scorers.answer.question import Question
from harness.scorers.answer.verdict import Place

_LONGEST_SENTENCE = 300  # characters

# 1.234 and 1,234 depend on the language, so the first is left out here and the second is checked below.
_NUMBER = r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3}){1,9}|[0-9]{1,30})(?:\.(?![0-9]{3}\b)[0-9]{1,30})?"
_BARE_REPLY = re.compile(
    r"(?:(?P<marker>(?:The (?:final )?answer is|(?:Final )?[Aa]nswer:|ANSWER:) )|The (?:result|total) is )?"
    rf"(?P<bold>\*\*|)(?P<number>-?{_NUMBER})(?P=bold)\.?\s*"
)
_ENDS_IN_RESULT = re.compile(rf" (?:\*\*)?\$?({_NUMBER})\$?((?: [a-z]{{2,}})*+)(?:\*\*)?\.?(?:\*\*)?")
_IN_PROSE = re.compile(rf"(?<= )(?:\*\*)?\$?({_NUMBER})(?:\*\*)?(?= [a-z]{{2}}| a |\.?(?:\*\*)?$)")
_NAMED_VALUE = re.compile(r"([xyz]) = (-?[0-9]{1,30}(?:/[1-9][0-9]{0,30}|\.(?![0-9]{3}\b)[0-9]{1,30})?)")
_SOLUTIONS = re.compile(
    r"(?:(?:Solutions|Roots):|The (?:solutions|roots) are|The solution is) "
    rf"{_NAMED_VALUE.pattern}(?:(?:,| and| or) {_NAMED_VALUE.pattern})+\.?"
)
_ONLY_PROSE = re.compile(r"[A-Z](?:[a-zA-Z ,'$*]++|\.(?:\*\*)?$)*+")
_PLAIN_WORKING = re.compile(r"[\w ,.:'$%*+/()=×÷-]*+")
_TIMES = re.compile(r" x (?=[\d$(])")
_OPENING_REASON = re.compile(r"^(?:Since|If|Because) (?=[^=]*, )")

_UNKNOWNS = word_set("b c d e f g h i j k l m n o p q r t u v w x y z")
# After any of these, a sentence may be a check, an aside or a hedge, or its number may not be the value.
_DOUBTS = word_set(
    "note indeed proof confidence confirm confirms matches satisfies works correct incorrect wrong back both "
    "let hope feel want expected required because since when if where given assuming instead rather compared "
    "such their whose other solution mil mille or but maybe perhaps possibly yes true false option choice than twice "
    "reciprocal opposite square cube log ln sin cos tan sine tangent logarithm factorial sqrt pi mod base binary "
    "octal percent pct lakh lakhs crore crores trillion am pm decimal significant tool tools discriminant "
    "should without backward backwards ternary hex hexadecimal neither nor under above double triple inverse"
)
_NOT_PLAIN = _DOUBTS | CLAIM_WORDS | NUMBER_WORDS | _UNKNOWNS
# Before the last "=", a number in words or a comparison cannot change the result.
_NOT_PLAIN_IN_WORKING = (_NOT_PLAIN - NUMBER_WORDS - word_set("than twice square both")) | word_set("which")


def plain_answer(reply: str, question: Question) -> Answer | None:
    """The answer of a bare reply, or of one that ends in "... = 42 eggs", "So she has 42" or "Roots: x = 1, x = 2"."""
    if bare := _BARE_REPLY.fullmatch(reply):
        place = Place.MARKED if bare["marker"] else Place.CLOSING
        return _answer(bare["number"], place, "", question)

    reply = reply.rstrip()
    start = max(reply.rfind("\n"), reply.rfind(". ") + 1 or -1) + 1
    earlier, sentence = reply[:start], reply[start:].lstrip()
    if len(sentence) > _LONGEST_SENTENCE:
        return None
    if _SOLUTIONS.fullmatch(sentence):
        is_plain = question.wants_roots and not question.choices and not _may_answer_elsewhere(reply, earlier)
        return _solutions(sentence) if is_plain else None
    if "=" in sentence:
        number = _calculated(sentence)
    else:
        number = _stated(sentence, earlier, question)
    if (
        number is None
        or OPENS_ASIDE.match(sentence.lower())
        or _may_answer_elsewhere(reply, earlier)
        or not question.wants_value
    ):
        return None
    if european_language(reply) not in ("en", None):
        return None
    return _answer(number, Place.CLOSING, sentence, question)


def _answer(number: str, place: Place, sentence: str, question: Question) -> Answer | None:
    if "," in number and question.language not in ("en", None):
        return None
    return Answer(number, place, [read_item(number)], number, sentence=sentence)


def _solutions(sentence: str) -> Answer:
    named = _NAMED_VALUE.findall(sentence)
    items = [read_item(value, name) for name, value in named]
    formula = ", ".join(f"{name} = {value}" for name, value in named)
    return Answer(formula, Place.CLOSING, items, formula, sentence=sentence)


def _calculated(sentence: str) -> str | None:
    """The number after the last "="."""
    working, _, rest = sentence.rpartition("=")
    result = _ENDS_IN_RESULT.fullmatch(rest)
    if result is None or not _PLAIN_WORKING.fullmatch(working) or working.count("(") != working.count(")"):
        return None
    working_words = words_in(_TIMES.sub(" * ", _OPENING_REASON.sub("", working)).lower())
    return result[1] if _NOT_PLAIN_IN_WORKING.isdisjoint(working_words) and _has_plain_words(rest) else None


def _stated(sentence: str, earlier: str, question: Question) -> str | None:
    """The only number of a sentence, if that is the whole reply, a conclusion, or the last result again."""
    numbers = _IN_PROSE.findall(sentence)
    if len(numbers) != 1 or not _ONLY_PROSE.fullmatch(sentence.replace(numbers[0], "", 1)):
        return None
    number: str = numbers[0]
    if earlier and number.replace(",", "") != last_result(earlier):
        is_conclusion = CONCLUDES.match(sentence.lower()) and not question.gives(number.replace(",", ""))
        if not is_conclusion:
            return None
    return number if _has_plain_words(sentence) else None


def _has_plain_words(sentence: str) -> bool:
    return _NOT_PLAIN.isdisjoint(words_in(sentence.lower()))


def _may_answer_elsewhere(reply: str, earlier: str) -> bool:
    if may_declare(reply.lower()) or "heck" in reply or "erif" in reply:
        return True
    return bool(earlier) and may_open_with_result(reply)
