"""An answer, and what grading decides about it. The sentences for these codes are in `reasons.py`."""

from dataclasses import dataclass, field
from enum import Enum, auto

from harness.mathtext.items import Item


class Reason(Enum):
    """Why a reply is right or wrong."""

    # Right.
    MATCHES = auto()
    SYMBOLS_EQUAL = auto()
    NO_REAL_SOLUTION = auto()
    NONE_COUNTED = auto()
    DECLINED = auto()

    # Wrong.
    DIFFERS = auto()
    SYMBOLS_DIFFER = auto()
    LABELLED_VALUE_DIFFERS = auto()
    VALUE_MISSING = auto()
    VALUE_EXTRA = auto()
    NOT_A_NUMBER = auto()
    NOT_A_CHOICE = auto()
    TOO_LARGE = auto()
    ARITHMETIC_UNDONE = auto()
    REPEATS_QUESTION = auto()
    HAS_NO_SOLUTION = auto()
    DENIES_SOLUTION = auto()
    NOT_DECLINED = auto()
    ROUNDED = auto()  # one of the two is the other, rounded
    UNDECIDED = auto()  # math-verify could not read it, or ran out of time

    # There is no answer to compare.
    NO_ANSWER = auto()
    TOOL_CALL_LEFT = auto()
    REASONING_UNFINISHED = auto()
    TURN_LIMIT = auto()
    REFUSED = auto()
    CUT_OFF = auto()


class Doubt(Enum):
    """Why a grade is unsure."""

    NOT_FOUND = auto()  # no answer was found, and the reply does not say that it has none
    OTHER_READING = auto()
    UNREAD = auto()  # a part of the conclusion may change its meaning
    OTHER_UNIT = auto()  # the question does not say which unit the right answer is in
    ROUNDING = auto()


class Place(Enum):
    """Where in the reply an answer was found."""

    BOX = auto()
    MARKED = auto()
    OPENING = auto()
    CLOSING = auto()
    WORDS = auto()


@dataclass(frozen=True, slots=True)
class Finding:
    """The result of comparing one answer with the right one.

    `detail` is the value or label that the reason speaks of. `listed` holds the values that were
    counted along with the answer, where several are wanted.
    """

    reason: Reason
    detail: str = ""
    listed: tuple[str, ...] = ()

    @property
    def correct(self) -> bool:
        return self.reason in _RIGHT


_RIGHT = (Reason.MATCHES, Reason.SYMBOLS_EQUAL, Reason.NO_REAL_SOLUTION, Reason.NONE_COUNTED, Reason.DECLINED)


@dataclass(slots=True)
class Verdict:
    """`extracted` is None where the reply commits to no answer, and `items` are the values in it.

    The rules give each `unsure` verdict a `doubt`, and `doubted` holds the other reading or the unread words.
    `detail` and `listed` are those of a `Finding`.
    """

    correct: bool
    extracted: str | None
    reason: Reason
    unsure: bool = False
    items: list[Item] = field(default_factory=list)
    place: Place | None = None
    detail: str = ""
    listed: tuple[str, ...] = ()
    doubt: Doubt | None = None
    doubted: str = ""


class Claim(Enum):
    """An answer that is no value."""

    YES = auto()
    NO = auto()
    NO_SOLUTION = auto()
    UNDEFINED = auto()
    INFINITELY_MANY = auto()
    UNANSWERABLE = auto()  # something is missing, or the question makes no sense


@dataclass(slots=True)
class Answer:
    """`text` is the answer as it is shown, `items` are its values, and `formula` is their LaTeX.

    `letters` are the choices that it names: "C) 45" has both a letter and a value. `sentence` is the
    prose that it was found in, and `in_full` all that was written after "Answer:".
    """

    text: str
    place: Place | None = None
    items: list[Item] = field(default_factory=list)
    formula: str = ""
    claim: Claim | None = None
    letters: str = ""
    sentence: str = ""
    in_full: str = ""

    @property
    def is_declared(self) -> bool:
        return self.place in (Place.BOX, Place.MARKED)

    @property
    def is_numeric(self) -> bool:
        return bool(self.items) and all(item.is_numeric for item in self.items)
