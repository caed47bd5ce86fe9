"""Finding the problems that a conversation asks, by their questions alone."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from harness.datasets.problem import Problem
from harness.errors import HarnessError
from harness.importers.history import Kind
from harness.importers.threads import Step

PLACEHOLDER = "{question}"


@dataclass(slots=True)
class Question:
    """A user's message, and the calls that work on it."""

    text: str
    steps: list[Step]


@dataclass(slots=True)
class Match:
    """`questions` are the problem's turns, as far as the log goes. `goes_on` marks a follow-up that is none of them."""

    problem: Problem
    questions: list[Question]
    goes_on: bool = False

    @property
    def steps(self) -> list[Step]:
        return [step for question in self.questions for step in question.steps]


class Why(StrEnum):
    NO_PROBLEM = "no_problem"
    SEVERAL_PROBLEMS = "several_problems"
    OTHER_FOLLOW_UP = "other_follow_up"


@dataclass(slots=True)
class Miss:
    question: Question
    why: Why
    problems: list[Problem]


class Finder:
    """Questions are equal if only white space differs. A part of a message never counts: the rest may change it."""

    def __init__(self, problems: Sequence[Problem], template: str = PLACEHOLDER) -> None:
        if PLACEHOLDER not in template:
            raise HarnessError(f"the template must hold {PLACEHOLDER}, as in 'Solve this: {PLACEHOLDER}'")
        self._template = template
        self._by_opening: dict[str, list[Problem]] = defaultdict(list)
        for problem in problems:
            for form in self._forms(problem.parts[0]):
                self._by_opening[form].append(problem)

    def find(self, conversation: list[Step]) -> Iterator[Match | Miss]:
        """One history may ask several problems, one after another."""
        questions = self._questions(conversation)
        while questions:
            found = self._first(questions)
            yield found
            questions = questions[len(found.questions) if isinstance(found, Match) else 1 :]

    def _first(self, questions: list[Question]) -> Match | Miss:
        opened = self._opened_by(questions[0].text)
        if not opened:
            return Miss(questions[0], Why.NO_PROBLEM, [])
        agreeing = [problem for problem in opened if self._agrees(problem, questions)]
        if not agreeing:
            return Miss(questions[0], Why.OTHER_FOLLOW_UP, opened)
        lengths = [len(problem.parts) for problem in agreeing if len(problem.parts) <= len(questions)]
        if lengths:
            agreeing = [problem for problem in agreeing if len(problem.parts) == max(lengths)]
        if len(agreeing) > 1:
            return Miss(questions[0], Why.SEVERAL_PROBLEMS, agreeing)
        return self._match(agreeing[0], questions)

    def _match(self, problem: Problem, questions: list[Question]) -> Match:
        own, rest = questions[: len(problem.parts)], questions[len(problem.parts) :]
        return Match(problem, own, goes_on=bool(rest) and not self._opened_by(rest[0].text))

    def _questions(self, conversation: list[Step]) -> list[Question]:
        """A message that comes while the model is still at work only urges it on, unless it is a problem."""
        first, *later = conversation
        messages = first.call.history.texts(Kind.USER)
        questions = [Question(messages[-1] if messages else "", [first])]
        for step in later:
            follows_reply = questions[-1].steps[-1].call.is_reply
            if step.asked is not None and (follows_reply or self._opens_another(step.asked, questions[-1])):
                questions.append(Question(step.asked, []))
            questions[-1].steps.append(step)
        return questions

    def _opens_another(self, text: str, present: Question) -> bool:
        return bool(self._opened_by(text)) and _plain(text) != _plain(present.text)

    def _opened_by(self, text: str) -> list[Problem]:
        return self._by_opening.get(_plain(text), [])

    def _agrees(self, problem: Problem, questions: list[Question]) -> bool:
        pairs = zip(problem.parts, questions, strict=False)
        return all(_plain(question.text) in self._forms(part) for part, question in pairs)

    def _forms(self, part: Problem) -> set[str]:
        return {_plain(part.question), _plain(self._template.replace(PLACEHOLDER, part.question))}


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
