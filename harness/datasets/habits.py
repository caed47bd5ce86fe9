"""What only a whole file shows: one row cannot tell whether `2,125` has a decimal comma, or `1` is a place."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from harness.datasets.answers import Mark, decimal_mark, is_ledger
from harness.datasets.cells import BadValue, decoded, text_of
from harness.datasets.choices import Choices, Naming, is_unrelated, naming_of, read_choices
from harness.datasets.layout import Row
from harness.datasets.notes import Notes
from harness.datasets.worked import has_box, is_prose

_ROWS_SAMPLED = 200
_NAMINGS = {
    Naming.TEXT: "the text of a choice",
    Naming.FROM_ZERO: "a choice's place, counted from 0",
    Naming.FROM_ONE: "a choice's place, counted from 1",
}


@dataclass(frozen=True, slots=True)
class Habits:
    mark: Mark
    is_ledger: bool
    naming: Naming
    choices_are_unrelated: bool
    solutions_are_prose: bool
    solutions_are_answers: bool


def habits_of(rows: list[Row], notes: Notes) -> Habits:
    solutions = [row.fields["solution"] for row in rows[:_ROWS_SAMPLED] if "solution" in row.fields]
    solutions_are_answers = _solutions_are_answers(rows)
    answer_field = "solution" if solutions_are_answers else "answer"
    answers = [row.fields.get(answer_field) for row in rows]
    with_choices = _answers_with_choices(rows, answer_field)
    unrelated = sum(is_unrelated(answer, choices) for answer, choices in with_choices)
    return Habits(
        mark=decimal_mark(answers),
        is_ledger=is_ledger(answers),
        naming=_naming(with_choices, notes),
        choices_are_unrelated=2 * unrelated > len(with_choices),
        solutions_are_prose=2 * sum(map(is_prose, solutions)) > len(solutions),
        solutions_are_answers=solutions_are_answers,
    )


def _solutions_are_answers(rows: list[Row]) -> bool:
    """Some copies of AIME call their one column of numbers `solution`."""
    if any("answer" in row.columns for row in rows):
        return False
    solutions = [text_of(row.fields.get("solution")) for row in rows[:_ROWS_SAMPLED]]
    if any(map(has_box, solutions)):
        return False
    return 2 * sum(bool(re.fullmatch(r"-?\d+(?:\.\d+)?", text)) for text in solutions) > len(solutions)


def _answers_with_choices(rows: list[Row], answer_field: str) -> list[tuple[Any, Choices]]:
    answers = []
    for row in rows:
        if "choices" in row.fields and answer_field in row.fields:
            with suppress(BadValue):  # reported when its row is read
                answers.append((decoded(row.fields[answer_field]), read_choices(row.fields["choices"])))
    return answers


def _naming(answers: list[tuple[Any, Choices]], notes: Notes) -> Naming:
    naming, rival = naming_of(answers)
    if rival:
        notes.add(
            f"each answer is read as {_NAMINGS[naming]}, but could be {_NAMINGS[rival]}. Write letters to be sure"
        )
    return naming
