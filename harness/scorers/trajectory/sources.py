"""Where a number that the model wrote came from."""

import re
from functools import lru_cache

from harness.datasets.solution import Exact, Node, Real
from harness.mathtext.notation import normalise
from harness.mathtext.words import spell_in_digits
from harness.scorers.trajectory.numbers import exact_of, is_rounding, size_of, with_sign_of
from harness.scorers.trajectory.route import Route
from harness.scorers.trajectory.steps import Operand, Source, Step

_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?|\.\d+")
_PERCENTAGE = re.compile(r"(?<![\d.])[\d.]+(?= ?(?:%|percent))")
_LONGEST_NUMBER = 300
_IMPLIED = {
    "half": (2, 0.5),
    "twice": (2,),
    "double": (2,),
    "triple": (3,),
    "thrice": (3,),
    "third": (3,),
    "quarter": (4, 0.25),
    "dozen": (12,),
    "%": (100, 1),
    "percent": (100, 1),
}


class Sources:
    """The numbers that the model has seen so far in an episode."""

    def __init__(self) -> None:
        self._route: Route | None = None
        self._questions = ""
        self._given: set[Real] = set()
        self._answered: set[Real] = set()
        self._results: dict[Real, Step] = {}

    def add_question(self, question: str, route: Route | None) -> None:
        self._route = route
        self._questions += question + "\n"
        self._given |= numbers_in(question)

    def add_reply(self, reply: str) -> None:
        self._answered |= numbers_in(reply)

    def add_result(self, step: Step) -> None:
        self._results[size_of(step.value)] = step

    def trace(self, operand: Operand) -> None:
        """Fill in the operand's source. An exact match comes before a rounded one."""
        size = size_of(operand.value)
        route = self._route
        result = self._results.get(size)
        # A number that is both given and a result is the result the first time that it is used.
        if result and not (result.is_used and size in self._given):
            take_from(result, operand)
        elif size in self._given:
            _take_as_written("question", operand, size)
        elif size in self._answered:
            _take_as_written("earlier answer", operand, size)
        elif route and size in route.constants:
            _take_as_written("constant", operand, size)
        elif route and size in route.steps:
            _take_unaided(route.steps[size][0], operand)
        else:
            self._trace_loosely(operand, size)

    def _trace_loosely(self, operand: Operand, size: Real) -> None:
        for result in reversed(self._results.values()):
            if is_rounding(operand.value, result.value):
                return take_from(result, operand)
        if size in numbers_implied_by(self._questions):
            return _take_as_written("question", operand, size)
        if self._route is None:
            return _take_as_written(None, operand, size)
        for step in self._route.solution.steps:
            if is_rounding(operand.value, step.value):
                return _take_unaided(step, operand)
        for constant in self._route.solution.constants:
            if is_rounding(operand.value, constant):
                return _take("constant", operand, exact_of(constant))
        return _take_as_written("nowhere", operand, size)


def take_from(origin: Step, operand: Operand) -> None:
    operand.source = "call"
    operand.origin = origin
    operand.meant = with_sign_of(operand.value, origin.meant)
    operand.size = origin.size


def _take_as_written(source: Source | None, operand: Operand, size: Real) -> None:
    operand.source = source
    operand.meant = exact_of(operand.value)
    operand.size = size


def _take_unaided(step: Node, operand: Operand) -> None:
    operand.unaided = step
    _take("without a tool", operand, step.exact)


def _take(source: Source, operand: Operand, meant: Exact) -> None:
    operand.source = source
    operand.meant = with_sign_of(operand.value, meant)
    operand.size = size_of(meant)


def numbers_in(text: str) -> set[Real]:
    sizes: set[Real] = set()
    for number in _NUMBER.findall(text):
        if len(number) < _LONGEST_NUMBER:
            digits = number.replace(",", "")
            sizes.add(size_of(float(digits)) if "." in digits else int(digits))
    return sizes


def percentages_in(question: str) -> set[Real]:
    return numbers_in(" ".join(_PERCENTAGE.findall(question)))


@lru_cache(maxsize=64)
def numbers_implied_by(question: str) -> set[Real]:
    """With those that it gives in words or signs: "three", "twice", x², and 0.15 for 15%."""
    text = spell_in_digits(normalise(question)).lower()
    in_words = {number for word, numbers in _IMPLIED.items() if word in text for number in numbers}
    shares = {size_of(percentage / 100) for percentage in percentages_in(text)}
    return numbers_in(text) | in_words | shares
