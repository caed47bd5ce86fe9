"""Reading one question with its answer from a row: a whole problem, or a turn of a conversation."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from harness.datasets.answers import Mark, decimal_mark, from_ledger, is_ledger, is_no_value, read_answer
from harness.datasets.cells import MAX_TEXT, BadValue, decoded, text_of
from harness.datasets.choices import Choices, Naming, is_unrelated, letters_named, naming_of, read_choices, with_choices
from harness.datasets.columns import VAGUE_NAMES, is_core_column
from harness.datasets.fields import read_declines, read_tolerance
from harness.datasets.problem import Problem
from harness.datasets.published import from_assertion, from_spans, is_worked_out
from harness.datasets.questions import NOT_A_DATASET, is_a_name, read_chat, with_material
from harness.datasets.rows import DOUBTFUL_ANSWER_NAMES, Notes, Row
from harness.datasets.solution import UnreadableSolution, parse_solution
from harness.datasets.worked_solutions import (
    has_box,
    is_prose,
    marked_answer,
    solution_from_equations,
    solution_from_notes,
)
from harness.mathtext.numbers import plain_number

_ROWS_SAMPLED = 200
_NAMINGS = {
    Naming.TEXT: "the text of a choice",
    Naming.FROM_ZERO: "a choice's place, counted from 0",
    Naming.FROM_ONE: "a choice's place, counted from 1",
}
_ANY_OF_COLUMNS = ("ideal", "targets")  # their lists hold spellings of one answer
_NOT_MEANT_AS_ARITHMETIC = re.compile(r"[=\\$\n]|[^\W\d_]{2,}(?:\s|[.:,]|$)|[^\W\d_a-zA-Z²³]")
_NO_CHOICES: tuple[object, ...] = ([], {}, "[]", "None")
_NO_ANSWER_WORDS = ("proof", "notfound")


@dataclass(frozen=True, slots=True)
class Conventions:
    """What only a whole file shows: one row cannot tell whether `2,125` has a decimal comma, or `1` is a place."""

    mark: Mark
    is_ledger: bool
    naming: Naming
    choices_are_unrelated: bool
    solutions_are_prose: bool
    solutions_are_answers: bool


def conventions_of(rows: list[Row], notes: Notes) -> Conventions:
    solutions = [row.fields["solution"] for row in rows[:_ROWS_SAMPLED] if "solution" in row.fields]
    solutions_are_answers = _solutions_are_answers(rows)
    answer_field = "solution" if solutions_are_answers else "answer"
    answers = [row.fields.get(answer_field) for row in rows]
    with_choices = _answers_with_choices(rows, answer_field)
    unrelated = sum(is_unrelated(answer, choices) for answer, choices in with_choices)
    return Conventions(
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
    return 2 * sum(plain_number(text) is not None for text in solutions) > len(solutions)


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


@dataclass(slots=True)
class RowParser:
    """`is_turn` makes every fault an error. Elsewhere a column such as `options` may be about something else."""

    row: Row
    conventions: Conventions
    notes: Notes
    mapped: Mapping[str, str]
    is_turn: bool = False

    def read(self) -> Problem:
        """The problem has no id yet, and no answer if the row gives none."""
        self._unpack_chat()
        self._unpack_scores()
        self._check_lengths()
        question = self._question()
        stated = self._stated_answer()
        declines = self._declines(stated)
        choices = self._choices()
        letters = self._letters(stated, choices) if choices and not declines else None
        answer = None
        if stated is not None and not declines:
            answer = letters or self._value(stated, question)
        return Problem(
            id="",
            question=with_choices(question, choices) if choices else question,
            answer=answer,
            solution=self._solution(question),
            tolerance=read_tolerance(self._get("tolerance")),
            choices=choices.texts if choices and letters else None,
            declines=declines,
        )

    def _get(self, field: str) -> Any:
        return self.row.fields.get(field)

    def _note(self, note: str) -> None:
        self.notes.add(note, self.row.line)

    def _pass_over(self, field: str, fault: str, instead: str = "") -> None:
        """A fault in an optional column is an error only where the user surely meant the column to be read."""
        if self.is_turn or field in self.mapped:
            raise BadValue(fault)
        instead = instead or f"`{self.row.columns.get(field, field)}` is not used"
        self._note(f"{fault}, so {instead}")

    def _unpack_chat(self) -> None:
        if not (chat := read_chat(self._get("question"))):
            return
        self.row.fields["question"] = chat.question
        if chat.has_more:
            self._note("only the user's last message is sent. Put what the model needs of the others in the prompt")
        if chat.reply is None or "answer" in self.mapped:
            return
        is_copy = self.row.column_key("answer") in VAGUE_NAMES["answer"] and text_of(self._get("answer")) == chat.reply
        if is_copy or not ("answer" in self.row.columns or self.row.fields.keys() & {"solution", "declines"}):
            raise BadValue(
                f"this conversation has a reply, and no right answer. {NOT_A_DATASET}. {self._reply_mapping()}"
            )

    def _reply_mapping(self) -> str:
        column = self.row.columns["question"]
        last = decoded(self.row.values[column])[-1]
        key = "value" if "value" in last else "content"
        part = ".0.text" if isinstance(last.get(key), list) else ""
        return f'If every reply is right, say so in the suite: columns = {{ answer = "{column}.-1.{key}{part}" }}'

    def _unpack_scores(self) -> None:
        """BIG-bench gives each choice a score."""
        scores = decoded(self._get("answer")) if self.row.column_key("answer") == "targetscores" else None
        if isinstance(scores, dict) and scores:
            best = max(scores, key=lambda choice: text_of(scores[choice]))
            self.row.fields |= {"choices": list(scores), "answer": best}

    def _check_lengths(self) -> None:
        for field, value in self.row.fields.items():
            if not isinstance(value, str) or len(value) <= MAX_TEXT:
                continue
            if field != "solution" and is_core_column(field, field):
                raise BadValue(f"the {field} is longer than {MAX_TEXT:,} characters")

    def _question(self) -> str:
        question = self._get("question")
        if not isinstance(question, str) or not question:
            raise BadValue(
                'the question is missing, or is not text. A suite can name its column: columns = { question = "..." }'
            )
        if "context" in self.row.fields:
            question = f"{self._get('context')} {question}"
        material = dict(self.row.fields)
        for field in ("passage", "table", "after_table"):
            if field in material and field not in self.mapped and is_a_name(material[field]):
                self._note(f"`{self.row.columns[field]}` holds only a name or a number, and is not sent to the model")
                del material[field]
        return with_material(question, material)

    def _stated_answer(self) -> Any:
        """From the answer's column, or else from the end of a worked solution."""
        answer = from_spans(self._get("answer"))
        if self.conventions.solutions_are_answers:
            return self._get("solution")
        if self.row.columns.get("answer", "").startswith("__expected"):
            answer = from_assertion(answer)
        if self.row.column_key("answer") in _ANY_OF_COLUMNS:
            answer = self._first_spelling(answer)
        if isinstance(answer, str) and ("####" in answer.strip("#") or has_box(answer)):
            return marked_answer(answer)
        if answer in (None, [], {}):
            return marked_answer(self._working())
        if self.row.column_key("answer") in DOUBTFUL_ANSWER_NAMES and "answer" not in self.mapped:
            is_multiple_choice = "choices" in self.row.fields
            return answer if is_multiple_choice else marked_answer(self._working()) or answer
        return answer

    def _first_spelling(self, answer: Any) -> Any:
        spellings = decoded(answer) if text_of(answer).startswith(('["', "['")) else answer
        if not isinstance(spellings, list) or not spellings:
            return answer
        if len(spellings) > 1:
            self._note(f"`{self.row.columns['answer']}` lists several right answers, and only the first is used")
        return spellings[0]

    def _working(self) -> str:
        """The worked solution. Of several, the first."""
        solution = decoded(self._get("solution"))
        return text_of(solution[0] if isinstance(solution, list) and solution else self._get("solution"))

    def _declines(self, stated: Any) -> bool:
        try:
            declines = read_declines(self._get("declines"))
        except BadValue as error:
            if stated is None:
                raise
            self._pass_over("declines", str(error))
            return False
        states_a_value = bool(re.search(r"\d", text_of(stated))) or "choices" in self.row.fields
        if declines and stated is not None and states_a_value:
            self._pass_over("declines", "a problem that declines cannot have an answer")
            return False
        return declines

    def _choices(self) -> Choices | None:
        value = self._get("choices")
        if value is None or value in _NO_CHOICES or is_no_value(value):
            return None
        if self.conventions.choices_are_unrelated and not (self.is_turn or "choices" in self.mapped):
            self._note("the answer is none of the choices in most rows, so the choices are not sent to the model")
            return None
        try:
            return read_choices(value)
        except BadValue as error:
            self._pass_over("choices", str(error))
            return None

    def _letters(self, stated: Any, choices: Choices) -> str | list[str] | None:
        if stated is None:
            return None
        is_scored = self.row.column_key("answer") == "targetscores"
        namings = [Naming.TEXT] if is_scored else [self.conventions.naming, Naming.LABEL, Naming.TEXT]
        for naming in namings:
            letters = letters_named(stated, choices, naming) or letters_named(decoded(stated), choices, naming)
            if letters:
                return letters[0] if len(letters) == 1 else letters
        self._pass_over("choices", "the answer is none of the choices", "a reply is graded against it as it is written")
        return None

    def _value(self, stated: Any, question: str) -> str | list[str]:
        if negative := from_ledger(stated, question, in_ledger=self.conventions.is_ledger):
            self._note("an answer such as (7) or 7- is read as a ledger's negative number")
            stated = negative
        if stated in _NO_ANSWER_WORDS:
            self._note(f"the answer is the word `{stated}`, which no right reply will state")
        if is_worked_out(stated):
            self._note(
                "an answer is a long text that marks no value with \\boxed or ####, and few replies will match it"
            )
        try:
            return read_answer(stated, self.conventions.mark)
        except BadValue as error:
            raise BadValue(f"the answer {error}") from None

    def _solution(self, question: str) -> str | list[str] | None:
        if self.conventions.solutions_are_answers:
            return None
        return self._written_solution(question) or self._noted_solution(question)

    def _noted_solution(self, question: str) -> str | list[str] | None:
        working = self._get("answer") if "answer" in self.row.fields else self._working()
        if not isinstance(working, str) or "####" not in working:
            return None
        return _if_readable(solution_from_notes(working, question))

    def _written_solution(self, question: str) -> str | list[str] | None:
        value = decoded(self._get("solution"))
        if value in (None, []) or is_no_value(value) or self.conventions.solutions_are_prose or is_prose(value):
            return None
        texts = [str(text) for text in value] if isinstance(value, list) else [str(value)]
        try:
            parse_solution(texts)
        except UnreadableSolution as error:
            is_our_column = self.row.column_key("solution") == "solution" or "solution" in self.mapped
            if is_our_column and not any(map(_NOT_MEANT_AS_ARITHMETIC.search, texts)):
                raise BadValue(
                    f"the solution `{', '.join(texts)[:60]}` is unreadable: {error}. "
                    'To ignore the column: columns = { solution = "" }'
                ) from None
            solution = _if_readable(solution_from_equations(texts, question))
            if solution is None:
                self._note("a solution that is not plain arithmetic is passed over")
            return solution
        return texts if isinstance(value, list) else texts[0]


def _if_readable(solution: str | list[str] | None) -> str | list[str] | None:
    try:
        parse_solution(solution or [])
    except UnreadableSolution:
        return None
    return solution
