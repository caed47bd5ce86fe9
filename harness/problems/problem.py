"""A problem, as every dataset format is read."""

from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True, slots=True)
class Problem:
    """`answer` is text, or a list that means all of these values, in any order.

    `solution` is an arithmetic expression, or a list of them. Each of `expected_tools` is a tool's
    name, or a dict of its `name` and `arguments`. `tolerance` is absolute.
    """

    id: str
    question: str
    answer: str | list[str]
    solution: str | list[str] | None = None
    expected_tools: list[str | dict[str, Any]] | None = None
    tags: list[str] = field(default_factory=list)
    difficulty: int | float | str | None = None
    tolerance: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """The problem as a line of a JSON Lines dataset."""
        values = {f.name: getattr(self, f.name) for f in fields(self)}
        return {name: value for name, value in values.items() if value is not None and (value or name != "tags")}
