"""Problems that ask follow-ups: a list of `turns`, each with a question and perhaps an answer."""

from dataclasses import replace
from typing import Any

from harness.datasets.cells import BadValue, decoded, is_empty
from harness.datasets.columns import VAGUE_NAMES, match_columns
from harness.datasets.problem import Problem
from harness.datasets.rows import Row, row_of
from harness.errors import suggest

_OF_THE_FIRST_TURN = ("context", "passage", "table_title", "table", "after_table")
_OF_THE_LAST_TURN = ("answer", "solution", "choices", "declines")
_OF_A_TURN = ("question", "tolerance", *_OF_THE_FIRST_TURN, *_OF_THE_LAST_TURN)
_EXAMPLE = '[{"question": "What is 6 times 7?", "answer": 42}, {"question": "Now double that.", "answer": 84}]'


def is_conversation(row: Row) -> bool:
    """A row with a question and an answer of its own is a plain problem, whatever its `turns` may be."""
    turns = decoded(row.fields.get("turns"))
    if turns is None:
        return False
    if "question" not in row.fields:
        return True
    if row.column_key("question") in VAGUE_NAMES["question"]:  # LiveBench's `task` is a category
        return isinstance(turns, list) and bool(turns)
    return isinstance(turns, list) and bool(turns) and not row.fields.keys() & {"answer", "solution", "declines"}


def turn_rows(row: Row) -> list[Row]:
    """A row for each turn. The conversation's own passage goes with the first, and its answer with the last."""
    if "question" in row.fields and row.column_key("question") not in VAGUE_NAMES["question"]:
        raise BadValue("a problem has a question or turns, and not both. Make the question the first turn")
    turns = decoded(row.fields["turns"])
    if not isinstance(turns, list) or not turns:
        raise BadValue(f"`turns` must be a list, such as {_EXAMPLE}")
    rows = [_turn_row(row.line, number, turn) for number, turn in enumerate(turns, 1)]
    _hand_down(row, rows[0], _OF_THE_FIRST_TURN)
    _hand_down(row, rows[-1], _OF_THE_LAST_TURN)
    if "tolerance" in row.fields:
        for turn in rows:
            turn.fields.setdefault("tolerance", row.fields["tolerance"])
    return rows


def _turn_row(line: int, number: int, turn: Any) -> Row:
    if isinstance(turn, str):
        turn = {"question": turn}
    if not isinstance(turn, dict):
        raise BadValue(f"turn {number} must be a question's text, or an object with a `question`")
    columns = match_columns(turn, {})
    row = row_of(line, turn, columns)
    if "question" not in row.fields:
        raise BadValue(f"turn {number}: the question is missing")
    for field in ("expected_tools", "turns"):
        if field in row.fields:
            raise BadValue(f"turn {number}: `{field}` belongs to the whole conversation, beside its `turns`")
    unknown = [name for name in turn if name not in columns.values() and not is_empty(turn[name])]
    if unknown and not row.fields.keys() & {"answer", "declines"}:  # a misspelt answer would go ungraded
        raise BadValue(f"turn {number} has no answer, and an unknown `{unknown[0]}`. {suggest(unknown[0], _OF_A_TURN)}")
    return row


def _hand_down(conversation: Row, turn: Row, fields: tuple[str, ...]) -> None:
    for field in fields:
        if field not in conversation.fields:
            continue
        value = conversation.fields[field]
        if str(turn.fields.setdefault(field, value)) != str(value):
            raise BadValue(f"the conversation and its turn each have their own `{field}`. Keep the turn's")
        turn.columns = {field: conversation.columns.get(field, field), **turn.columns}


def joined(turns: list[Problem]) -> Problem:
    """A conversation of one turn is a plain problem."""
    if not any(turn.is_graded for turn in turns):
        raise BadValue("no turn has an answer, so there is nothing to grade")
    if len(turns) == 1:
        return turns[0]
    answers = [turn.answer for turn in turns if turn.answer is not None]
    question = "\n\n".join(turn.question for turn in turns)
    return Problem(id="", question=question, answer=answers[-1] if answers else None, turns=turns)


def with_id(problem: Problem, problem_id: str, **fields: Any) -> Problem:
    """Turns share their conversation's id."""
    turns = [replace(turn, id=problem_id) for turn in problem.turns] if problem.turns else None
    return replace(problem, id=problem_id, turns=turns, **fields)
