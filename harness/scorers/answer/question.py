"""What a question gives and what it asks for. This helps to tell a reply's result from its other numbers."""

import re
from functools import cached_property, lru_cache

from harness.mathtext.languages import european_language
from harness.mathtext.notation import normalise
from harness.mathtext.numbers import find_numbers
from harness.mathtext.units import DOLLAR, Unit, unit_at, units_in
from harness.mathtext.words import spell_in_digits, word_set
from harness.scorers.answer.answer_format import SPEAKS_OF_THE_ANSWER, answer_formats

_SMALL_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_IN_WORDS = {str(value): word for value, word in enumerate(_SMALL_NUMBERS)}
_DIAGRAM = re.compile(r"\[asy\].*?\[/asy\]", re.S)
_ASKS = re.compile(
    r"\b(?:how (?:many|much|long|far|old|fast|tall)|what|which|who|find|compute|calculate|determine|evaluate|solve)\b"
)
_COUNTED_THINGS = re.compile(r"(?:how many|number of) ((?:[a-z-]+ ?){1,4})")
PERIOD = re.compile(r"\b(?:per|an?|each|every) (second|minute|hour|day|week|month|year)\b")
_UNIT_ASKED = re.compile(r"\bin ([a-z]+s|feet)\b")
# What stands before the name of the unit that is asked for, from the surest.
_ASKS_FOR_UNIT = (
    re.compile(r"\b(?:answer|result|express|give|state|report)\b[^.?]{0,60}?\bin (?:units of )?"),
    re.compile(r"\b(?:how many|number of) (?:(?:more|fewer|less|total|extra|additional|whole|full) )*"),
    re.compile(r"\bin(?:to)? |\bconvert\b[^?]{1,40}? to "),
)
_SINGULAR_BEFORE_NOUN = re.compile(
    r"(?:second|minute|hour|day|week|month|year|inch|foot|cup|gallon|pound|dollar|cent)\b"
)
_PLACES = {"cent": 2, "penny": 2, "tenth": 1, "hundredth": 2, "thousandth": 3, "whole": 0, "integer": 0, "dollar": 0}
_ROUNDING = re.compile(rf"\bnearest ({'|'.join(_PLACES)})\b|\b(\d) (?:decimal|d\.?p\b)")
_FILLERS = word_set(
    "how many much what which who find compute calculate determine the a an of in on at to for and or if is are was "
    "were will would be do does did can could should has have had he she it they his her their there that this with "
    "more less fewer value all by from as we you i"
)
_WANTS_NUMBER = re.compile(
    r"how (?:many|much|long|far|old)|\b(?:number of|sum of|product of|remainder|residue|probability|area|percent)"
    r"|\b(?:perimeter|largest|smallest|greatest|least|minimum|maximum)\b"
)
_WANTS_RANK = re.compile(r"\b(?:what|which) (?:\w+ )?(?:place|position|rank|grade|floor|term|day|date|row|century)\b")
_WANTS_WORD = re.compile(r"who\b|which (?!values?|numbers?)|what (?:day|month|colou?r|shape|kind|type)\b")
_EVEN_OR_ODD = re.compile(r"\b(?:even|odd),? or\b|even, odd")
_WANTS_YES_OR_NO = re.compile(
    r"(?:^|[.?!:,\n]\s+)(?:is|are|was|were|does|do|did|can(?! you)|will|has|would(?! you)|should)\b"
    r"(?:(?!\. [a-z]|, (?:what|how) )[^?\n])*\?"
    r"|yes or no|true or false|yes/no|\bwhether\b|吗|是否"
)
_UNKNOWN_ASKED = re.compile(r"(?:find|what is|compute|solve for|values? (?:of|for)) \$?([a-z])\b\$?(?! ?[-+*/^(_a-z])")
_SOLVE = re.compile(
    r"\b(?:solve\b|(?<!are )(?<!be )(?:all|the) (?:solutions|roots) (?:of|to)|which values of|find x\b)"
)
_MADE_OF_ROOTS = re.compile(r"\b(?:sum|product|how many|number of|largest|smallest|greatest|least|positive|what is)\b")

# "A) ", "(A) ", "A. ", "A: " and the `\textbf{(A)}` of contest papers.
_SECOND_LABELS = ("B)", "B. ", "B: ", "b)", "b )")
_CHOICE_LABEL = re.compile(r"\\text ?\{ ?\(([A-Z])\) ?\}|(?<![\w\\])(?:\(([A-Za-z])\)|([A-Z])(?:\)|[.:] )|([a-z]) ?\))")


class Question:
    """Each property is worked out when it is first needed, since most replies need few."""

    def __init__(self, text: str, choices: tuple[str, ...] | None) -> None:
        self.text = text
        self._listed_choices = choices

    @cached_property
    def _stem_and_choices(self) -> tuple[str, list[str]]:
        return _split_choices(normalise(self.text))

    @cached_property
    def choices(self) -> dict[str, str]:
        """Each choice's text, by its letter."""
        _, in_text = self._stem_and_choices
        texts = self._listed_choices or in_text
        return {chr(ord("A") + index): text for index, text in enumerate(texts)}

    @cached_property
    def stem(self) -> str:
        """The question without its choices and diagrams, in lower case."""
        stem, _ = self._stem_and_choices
        return _DIAGRAM.sub("", stem).lower() if "[asy]" in stem else stem.lower()

    @cached_property
    def formats(self) -> list[re.Pattern[str]]:
        return answer_formats(normalise(self.text)) if SPEAKS_OF_THE_ANSWER.search(self.text) else []

    @cached_property
    def without_spaces(self) -> str:
        return self.stem.replace(" ", "")

    @cached_property
    def language(self) -> str | None:
        return european_language(self.text)

    @cached_property
    def numbers(self) -> set[str]:
        return numbers_in(self.stem)

    def gives(self, number: str) -> bool:
        if number in self.numbers:
            return True
        word = _IN_WORDS.get(number)
        return word is not None and (f" {word} " in self.stem or f" {word}-" in self.stem)

    def says(self, number: str, noun: str) -> bool:
        """Whether the question has this number before this noun, as in "8 stalls" or "eight-hour"."""
        spellings = (number, _IN_WORDS.get(number, number))
        return any(f"{spelling}{gap}{noun}" in self.stem for spelling in spellings for gap in " -")

    @cached_property
    def ask(self) -> str:
        """From the word that asks, such as "how many", to the end of its sentence."""
        rest = self.stem.replace("? ", ". ").replace("! ", ". ").replace(".\n", ". ").replace("?\n", ". ")
        while rest:
            rest, _, sentence = rest.rpartition(". ")
            if asks := _ASKS.search(sentence):
                return sentence[asks.start() :]
        return ""

    @cached_property
    def topic(self) -> set[str]:
        """The first few telling words of what is asked."""
        words = [word for word in re.findall("[a-z]+", self.ask) if word not in _FILLERS and len(word) > 2]
        return {singular(word) for word in words[:4]}

    @cached_property
    def nouns(self) -> set[str]:
        """What the answer is counted in: the "eggs" of "how many eggs", or "$"."""
        units = _UNIT_ASKED.findall(self.ask)
        if counted := _COUNTED_THINGS.search(self.ask):
            for word in counted[1].split():
                if word not in _FILLERS:
                    units.append(word)
                elif units:
                    break
        elif self.ask.startswith("how long") and not units:
            units += ["second", "minute", "hour", "day", "week", "month", "year"]
        elif "percent" in self.ask:
            units.append("%")
        elif "$" in self.stem and "cents" not in units and re.search("how much|cost|price", self.ask):
            units.append("$")
        if "dollars" in units:
            units.append("$")
        return set(map(singular, units))

    @cached_property
    def unit(self) -> Unit | None:
        """The unit of measure that is asked for in so many words."""
        asking = self.stem[self.stem.rfind(". ", 0, self.stem.rfind(self.ask[:20])) + 1 :]
        for lead in _ASKS_FOR_UNIT:
            for words in lead.finditer(asking):
                found = unit_at(asking, words.end())
                # "How many gallon jugs" counts jugs.
                if found and not _SINGULAR_BEFORE_NOUN.match(asking, words.end()):
                    return found[0]
        return None

    @cached_property
    def units(self) -> list[Unit]:
        """All the units of measure that it names."""
        return units_in(self.stem) + [DOLLAR] * bool(re.search("[$€£]", self.text))

    @cached_property
    def places(self) -> int | None:
        """The decimal places that it asks the answer to be rounded to."""
        asked = _ROUNDING.search(spell_in_digits(self.stem) if "decimal" in self.stem else self.stem)
        if asked is None:
            return None
        return _PLACES[asked[1]] if asked[1] else int(asked[2])

    @cached_property
    def asked_words(self) -> set[str]:
        """The telling words of what is asked."""
        return {singular(word) for word in re.findall("[a-z]{3,}", self.ask) if word not in _FILLERS}

    @cached_property
    def unknown(self) -> str | None:
        """The letter whose value is asked for."""
        asked = _UNKNOWN_ASKED.search(self.ask)
        return asked[1] if asked else None

    @cached_property
    def wants_count(self) -> bool:
        return "how many" in self.ask or "number of" in self.ask

    @cached_property
    def wants_number(self) -> bool:
        return bool(_WANTS_NUMBER.search(self.ask)) and "in terms of" not in self.stem

    @cached_property
    def wants_rank(self) -> bool:
        return bool(_WANTS_RANK.search(self.ask))

    @cached_property
    def wants_word(self) -> bool:
        return bool(_WANTS_WORD.match(self.ask) or ("odd" in self.stem and _EVEN_OR_ODD.search(self.stem)))

    @cached_property
    def wants_yes_or_no(self) -> bool:
        return not self.wants_number and not self.wants_word and bool(_WANTS_YES_OR_NO.search(self.stem))

    @cached_property
    def wants_roots(self) -> bool:
        return "=" in self.stem and bool(_SOLVE.search(self.stem)) and not _MADE_OF_ROOTS.search(self.stem)


@lru_cache(maxsize=4096)
def read_question(text: str, choices: tuple[str, ...] | None = None) -> Question:
    return Question(text, choices)


def numbers_in(text: str) -> set[str]:
    return set(find_numbers(text))


def singular(word: str) -> str:
    if word.endswith(("xes", "sses", "ches", "shes")):
        return word.removesuffix("es")
    return word.removesuffix("s")


def _may_have_labels(text: str) -> bool:
    return any(map(text.__contains__, _SECOND_LABELS))


def _split_choices(text: str) -> tuple[str, list[str]]:
    """The text before the last run of labels A, B, ..., and the text after each label."""
    if not _may_have_labels(text):
        return text, []
    run: list[re.Match[str]] = []
    labels: list[re.Match[str]] = []
    for label in _CHOICE_LABEL.finditer(text):
        letter = label[label.lastindex or 0].upper()
        if letter == "A":
            run = [label]
        elif run and letter == chr(ord("A") + len(run)) and _look_alike(run[0], label):
            run.append(label)
            labels = run
    if not labels or not _is_a_list(labels):
        return text, []
    ends = [label.start() for label in labels[1:]] + [len(text)]
    texts = [text[label.end() : end].strip() for label, end in zip(labels, ends, strict=True)]
    return text[: labels[0].start()], [choice.split("\n")[0].strip(" ,;$") for choice in texts]


def _look_alike(first: re.Match[str], other: re.Match[str]) -> bool:
    return first.lastindex == other.lastindex


def _is_a_list(labels: list[re.Match[str]]) -> bool:
    """ "From A. Then to B. How far?" has two labels, but a list has more, or gives each its own line."""
    starts_lines = all(label.string[: label.start()].rstrip(" -*").endswith("\n") for label in labels)
    bracketed = labels[0][0].startswith(("(A", "\\", "A)"))
    asks_after_them = "?" in labels[0].string[labels[0].end() :]
    return starts_lines or ((bracketed or len(labels) > 2) and not asks_after_them)
