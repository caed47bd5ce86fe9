"""Cutting a reply into sentences, and reading the values and the claim that each one states."""

import re
from dataclasses import dataclass
from functools import cached_property

from harness.mathtext.languages import cjk_in_digits, european_in_digits, european_language, has_cjk
from harness.mathtext.words import english_in_digits, words_in
from harness.scorers.answer.claims import Claimed, find_claim
from harness.scorers.answer.question import Question, singular
from harness.scorers.answer.values import DELIMITED, Mention, find_mentions, is_denied

MAX_SENTENCE = 2_000  # characters
_MOST_LINES_IN_A_LIST = 8

BULLET = re.compile(r"\n[ \t]*(?:[-*•] +|\d{1,2}[.)] +(?=\S)|#+ +|\**Step \d+\**[:.]?)")
EMPHASIS = re.compile(r"(?=\*)(?<![\w)])\*\*(?=\S)([^\n]{1,200}?)\*\*(?![\d(])")
_SENTENCE_END = re.compile(r"[.!?\n](?:(?<=\n)\n*|(?<!\d!)\**(?:\s+|$|(?=[A-Z][a-z]))|(?<=\d!)\**(?:\n|$| +(?=[A-Z])))")
_OPENING_NUMBER = re.compile(r"\s*+(\d\d?)\. ")
_MODULUS = re.compile(r" ?(?:\\pmod ?(?:\{\w+\}|\w+)|\((?:\\text ?\{)?mod[ }]+\w+\))")
_RATIO_IN_WORDS = re.compile(r"(?<!of )(?<!from )\b(\d+) to (?=\d+\**(?:[.,]|$| or ))")
_OUT_OF = re.compile(r"(?<=\d) out of (?=\d+\W*$)")
_NONE_LEFT = re.compile(r"\b(?:none|nothing)(?= (?:is |are )?(?:left|remain\w*)\W*$)", re.I)
_NO_THINGS = re.compile(r"\bno ([a-z]+)")
_AFTER_DISPLAY = re.compile(r"(?<=\$\$|\\\]) (?=[A-Z][a-z])")
_HAS_MARK_IN_NUMBER = re.compile(r"\d[.,]\d")
_GROUPED_BY_COMMA = re.compile(r"\d,\d{3}\b")

_MAY_CONTINUE_LIST = re.compile(
    r"[\s*$\\(\[•]*(?:(?:and|or)\b|it \w+ also be|(?:the )?(?:other|second|root|solution)\b"
    r"|[a-z](?:_?\{?\d\}?)? ?[=≈]|[-\d\\])",
    re.I,
)
_NAMES_NEXT_MEMBER = re.compile(
    r"\W*(?:(?:and )?the )?(?:other|second) (?:root|solution|one|is)|\W*(?:root|solution) \d|\W*or\b"
    r"|it (?:could|might|may) also be",
    re.I,
)


@dataclass(slots=True)
class Statement:
    """A sentence, with its number words put into digits, and what it states. `written` is the original."""

    text: str
    written: str
    lowered: str
    mentions: list[Mention]
    claimed: Claimed | None = None


def split_sentences(text: str) -> list[str]:
    """Sentences and lines. A formula is never cut, and stays with the words that lead to it."""
    text = BULLET.sub("\n• ", text.lstrip() if _opens_with_value(text) else f"\n{text}")
    if "$$" in text or "\\]" in text:
        text = _AFTER_DISPLAY.sub("\n", text)
    formulas = []
    if "$" in text or "\\" in text:
        formulas = [match.span() for match in DELIMITED.finditer(text)]
    sentences = []
    start = 0
    for end in _SENTENCE_END.finditer(text):
        position = end.start()
        if formulas and _is_inside(position, formulas):
            continue
        sentences.append(text[start : end.end()].strip())
        start = end.end()
    sentences.append(text[start:].strip())
    return [sentence[-MAX_SENTENCE:] for sentence in sentences if sentence.strip("•*_:# .-`")]


def _opens_with_value(text: str) -> bool:
    """The 18 of "18. Check: ..." is a value. It would number a list only if a 19 followed."""
    opening = _OPENING_NUMBER.match(text)
    return opening is not None and not re.search(rf"\n\s*{int(opening[1]) + 1}\. ", text)


def _is_inside(position: int, spans: list[tuple[int, int]]) -> bool:
    """Positions come in order, so the spans that lie behind are dropped."""
    for passed, (start, end) in enumerate(spans):
        if position < end:
            del spans[:passed]
            return start < position
    spans.clear()
    return False


class Reader:
    """Reads the sentences of one reply. `other_notation` takes the decimal mark that is the less likely one."""

    def __init__(self, reply: str, question: Question, other_notation: bool = False) -> None:
        self.reply = reply
        self.question = question
        self._other_notation = other_notation
        self._statements: dict[str, Statement] = {}

    @cached_property
    def _own_language(self) -> str | None:
        return european_language(self.reply)

    @property
    def language(self) -> str:
        return self._own_language or self.question.language or "en"

    @property
    def is_surely_english(self) -> bool:
        return (self._own_language or self.question.language) == "en"

    def has_decimal_commas(self, text: str) -> bool:
        if not _HAS_MARK_IN_NUMBER.search(text):
            return False
        # In a bare reply to a German question, both 2.125 and 2,125 are most likely thousands.
        is_bare_and_grouped = self._own_language is None and _GROUPED_BY_COMMA.search(text)
        likely = self.language != "en" and not is_bare_and_grouped
        return likely != self._other_notation

    def mentions(self, text: str) -> list[Mention]:
        # Emphasis marks become spaces of the same length, so that `**73**` is no power.
        plain = EMPHASIS.sub(r"  \1  ", text) if "**" in text else text
        mentions = find_mentions(plain, self.has_decimal_commas(text), self.question.text)
        return [mention for mention in mentions if _is_stated(mention, plain)]

    @property
    def statements(self) -> list[Statement]:
        """Those that have been read."""
        return list(self._statements.values())

    def read(self, sentence: str) -> Statement:
        if sentence not in self._statements:
            self._statements[sentence] = self._read(sentence)
        return self._statements[sentence]

    def _read(self, sentence: str) -> Statement:
        lowered = sentence.lower()
        words = words_in(lowered)
        text = self._as_asked(self._in_digits(sentence, words), words)
        if text != sentence:
            lowered = text.lower()
        return Statement(text, sentence, lowered, self.mentions(text), find_claim(lowered, words))

    def _in_digits(self, sentence: str, words: set[str]) -> str:
        if has_cjk(sentence):
            return cjk_in_digits(sentence)
        if self.language != "en":
            sentence = european_in_digits(sentence, self.language)
        return english_in_digits(sentence, words)

    def _as_asked(self, sentence: str, words: set[str]) -> str:
        """Phrases that are values only to a question that asks for them."""
        question = self.question
        if ("mod" in words or "pmod" in words) and question.wants_number:
            sentence = _MODULUS.sub("", sentence.replace("\\equiv", "="))
        if "to" in words and ("ratio" in words or "ratio " in question.ask):
            sentence = _RATIO_IN_WORDS.sub(r"\1:", sentence)
        if "out" in words and ("probability" in question.ask or "fraction" in question.ask):
            sentence = _OUT_OF.sub("/", sentence)
        if ("none" in words or "nothing" in words) and question.wants_number:
            sentence = _NONE_LEFT.sub("0", sentence)
        if "no" in words and question.wants_count:
            sentence = _NO_THINGS.sub(lambda no: f"0 {no[1]}" if singular(no[1]) in question.nouns else no[0], sentence)
        return sentence

    def read_with_list(self, sentences: list[str], index: int, step: int) -> tuple[Statement, int]:
        """A sentence with the lines after it (`step` 1) or before it (-1) that continue its list of values.

        Also returns the index of the next sentence that is left.
        """
        statement = self.read(sentences[index])
        for _ in range(_MOST_LINES_IN_A_LIST):
            if not (statement.mentions and 0 <= index + step < len(sentences)):
                break
            later_text = sentences[index + step] if step > 0 else statement.text
            if len(later_text) >= 200 or not _MAY_CONTINUE_LIST.match(later_text):
                break
            neighbour = self.read(sentences[index + step])
            earlier, later = (statement, neighbour) if step > 0 else (neighbour, statement)
            if not _continues_list(earlier, later):
                break
            statement = _joined(earlier, later)
            index += step
        return statement, index + step


def _is_stated(mention: Mention, text: str) -> bool:
    return "=" in mention.sources[0] or not is_denied(text, mention.start, mention.end)


def _continues_list(earlier: Statement, later: Statement) -> bool:
    """Lines such as `x₁ = 3` and `x₂ = 1/2`, or bullets that each hold one value."""
    if not (earlier.mentions and later.mentions):
        return False
    head, tail = earlier.mentions[-1], later.mentions[0]
    if not (head.is_numeric and tail.is_numeric) or any(item.is_unfinished for item in head.items):
        return False
    if _NAMES_NEXT_MEMBER.match(later.written):
        return True
    head_name, tail_name = head.items[-1].name, tail.items[0].name
    if head_name and tail_name:
        rest_of_line = earlier.text[head.end :]
        ends_line = len(rest_of_line.strip(" *$.,\\)]")) <= 3 or rest_of_line.lstrip().startswith("(")
        same_family = (head_name[0] in "xyzw") == (tail_name[0] in "xyzw")
        # `x = 1 ± √2` followed by the two roots spelled out is the same answer twice, and compares as one.
        return same_family and ends_line
    without_commands = re.sub(r"\\[a-z]+|sqrt", "", earlier.text + later.text)
    are_bare_values = not re.search(r"[a-zA-Z]{2}|=", without_commands)
    return are_bare_values and earlier.text.startswith("•") and later.text.startswith("•")


def _joined(earlier: Statement, later: Statement) -> Statement:
    """One statement, in which the last value of `earlier` and the first of `later` are one list."""
    text = f"{earlier.text}, {later.text}"
    *before, head = earlier.mentions
    tail, *after = [mention.shifted(len(earlier.text) + 2) for mention in later.mentions]
    written = f"{earlier.written}, {later.written}"
    return Statement(text, written, text.lower(), [*before, head.joined(tail), *after], earlier.claimed)
