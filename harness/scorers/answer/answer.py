"""An answer, as a reply gives it or a dataset states it."""

from dataclasses import dataclass, field
from enum import Enum, auto

from harness.mathtext.items import Item
from harness.scorers.answer.verdict import Place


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
    def is_numeric(self) -> bool:
        return bool(self.items) and all(item.is_numeric for item in self.items)
