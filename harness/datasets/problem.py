"""A problem, as every dataset format is read."""

import hashlib
from dataclasses import dataclass, field, fields
from typing import Any

SPLITS = ("tune", "holdout")


@dataclass(frozen=True, slots=True)
class Problem:
    """`question` is the whole text that the model sees, with any passage, table and lettered choices.

    `answer` is text, or a list that means all of these values, in any order. With `choices` it is a
    letter. It is None with `declines`, where a right reply says that there is no answer, and in a
    turn that is not graded.

    `solution` is an arithmetic expression, or a list of them. Each of `expected_tools` is a tool's
    name, or a dict of its `name` and `arguments`; an empty list means that no tool may be called.
    `tolerance` is absolute. Problems of one `group` are not independent, as those of one template.
    A `required` problem must be right for the gate to pass. `split` is the one that the dataset gives: see `split_of`.

    A conversation has `turns`. Its own `question` is their questions, joined by a blank line, and its
    `answer` is the last one that they give.
    """

    id: str
    question: str
    answer: str | list[str] | None
    solution: str | list[str] | None = None
    expected_tools: list[str | dict[str, Any]] | None = None
    tags: list[str] = field(default_factory=list)
    difficulty: int | float | str | None = None
    tolerance: float | None = None
    choices: list[str] | None = None
    group: str | None = None
    declines: bool = False
    turns: list["Problem"] | None = None
    required: bool = False
    split: str | None = None

    @property
    def parts(self) -> list["Problem"]:
        """What the user asks, in order: the turns of a conversation, or else the problem itself."""
        return self.turns or [self]

    @property
    def is_graded(self) -> bool:
        return self.answer is not None or self.declines

    def to_dict(self) -> dict[str, Any]:
        """The problem as a line of a JSON Lines dataset."""
        line = {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) is not None}
        for name in ("tags", "declines", "required"):
            if not line[name]:
                del line[name]
        if self.turns:
            del line["question"]
            line.pop("answer", None)
            line["turns"] = [turn._as_turn() for turn in self.turns]
        return line

    def _as_turn(self) -> dict[str, Any]:
        return {name: value for name, value in self.to_dict().items() if name != "id"}


def split_of(problem: Problem) -> str:
    """`tune` or `holdout`: the problem's own `split`, or else the one that it hashes to."""
    return problem.split or hashed_split(problem.question, problem.group)


def hashed_split(question: str, group: str | None) -> str:
    """Half are held out. Only the group counts, or without one the question, so other problems never move it."""
    key = f"group {group}" if group else f"question {' '.join(question.casefold().split())}"
    return SPLITS[hashlib.sha256(key.encode(errors="replace")).digest()[0] % 2]
