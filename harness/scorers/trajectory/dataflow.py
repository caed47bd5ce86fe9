"""Data flow: linking each number to its source, and each step to the step of the solution whose value it gives."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from harness.datasets.problem import Problem
from harness.datasets.solution import Node, Solution
from harness.mathtext.expressions import Exact, Real
from harness.mathtext.notation import normalise
from harness.mathtext.numbers import NUMBER
from harness.mathtext.words import spell_in_digits
from harness.scorers.trajectory.programs import Memory
from harness.scorers.trajectory.reference import Reference
from harness.scorers.trajectory.steps import Operand, Source, Step, TracedCall
from harness.scorers.trajectory.tool_calls import read_call
from harness.scorers.trajectory.values import exact_of, exact_result, is_rounding, numbers_in, size_of, with_sign_of
from harness.transcript import Call

_HOSTED_TOOLS = ("code_interpreter",)  # the server runs these within a turn, one after another

_PERCENTAGE = re.compile(rf"(?<![\d.]){NUMBER}(?= ?(?:%|percent))")
_LIST_MARK = re.compile(r" |,(?!\d{3})")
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
# What a model may know of the units that a question names.
_UNIT_CONSTANTS = {
    r"month|annual|year": (12,),
    r"week|annual|year": (52,),
    r"\bdays?\b|daily|week": (7, 24, 30, 365),
    r"hour|minute|second": (24, 60, 3600),
    r"\bcent|\bcm\b": (100,),
    r"kilo|milli|\b(?:km|kg|ml|mm)\b|gram|lit(?:er|re)": (1000,),
    r"inch|\bfeet|\bfoot|yard": (3, 12, 36),
    r"ounce|pound": (16,),
}


@dataclass(slots=True)
class Trajectory:
    """`extracted` is the reply's answer, and `stated` holds its real numbers."""

    problem: Problem
    outcome: str
    is_wrong: bool
    extracted: str | None
    stated: list[Real]
    reference: Reference | None
    calls: list[TracedCall]
    steps: list[Step] = field(init=False)

    def __post_init__(self) -> None:
        self.steps = [step for call in self.calls for step in call.steps]

    @property
    def has_whole_solution(self) -> bool:
        return self.reference is not None and self.reference.reaches_answer

    def call_of(self, step: Step) -> TracedCall:
        return next(call for call in self.calls if call.number == step.call_number)


class Flow:
    """The calls of one episode. In a conversation, a question's calls may use all that came before."""

    def __init__(self) -> None:
        self.calls: list[TracedCall] = []
        self._sources = Sources()
        self._memory = Memory()
        self._unseen: list[TracedCall] = []

    def trace(self, question: str, calls: list[Call], reference: Reference | None) -> list[TracedCall]:
        """The calls that were made for the next question."""
        self._sources.add_question(question, reference)
        first = len(self.calls)
        done: set[Node] = set()
        for call in calls:
            self._reveal_results_before(call)
            traced = read_call(call, self._memory)
            traced.number = len(self.calls) + 1
            traced.repeats = self._first_like(call)
            for step in traced.steps:
                step.call_number, step.turn = traced.number, call.turn
                self._link(step)
                if reference and step.size in reference.steps and step.correct_value is None:
                    _match(step, reference.steps[step.size], done)
            self.calls.append(traced)
            self._unseen.append(traced)
        return self.calls[first:]

    def add_reply(self, reply: str) -> None:
        """Before a follow-up question."""
        self._sources.add_reply(reply)

    def _reveal_results_before(self, call: Call) -> None:
        """The calls of one turn cannot see each other's results."""
        if not self._unseen:
            return
        previous = self._unseen[-1].call
        if previous.turn == call.turn and previous.name not in _HOSTED_TOOLS:
            return
        for traced in self._unseen:
            if not _is_plain_repeat(traced):
                for step in traced.steps:
                    if step.is_shown:
                        self._sources.add_result(step)
        self._unseen.clear()

    def _first_like(self, call: Call) -> TracedCall | None:
        for earlier in self.calls:
            if earlier.call.arguments == call.arguments and earlier.call.name == call.name:
                return earlier
        return None

    def _link(self, step: Step) -> None:
        for operand in step.operands:
            if operand.origin:
                take_from(operand.origin, operand)
            else:
                self._sources.trace(operand)
            step.has_strayed = step.has_strayed or _is_stray(operand)
        for operand in step.operands:
            if operand.origin:
                operand.origin.is_used = True

        meant = None
        if step.correct_value is None and step.operator:
            meant = exact_result(step.operator, step.operands[0].meant, step.operands[-1].meant)
        elif step.correct_value is None and _only_changes_sign(step):
            meant = with_sign_of(step.value, step.operands[0].meant)
        step.meant = exact_of(step.value) if meant is None else meant
        step.size = size_of(step.meant)


def _is_plain_repeat(traced: TracedCall) -> bool:
    return traced.repeats is not None and traced.repeats.call.result == traced.call.result


def _only_changes_sign(step: Step) -> bool:
    return len(step.operands) == 1 and step.value == -step.operands[0].value


def _is_stray(operand: Operand) -> bool:
    if operand.origin:
        return operand.origin.has_strayed and not operand.origin.reaches
    return operand.source == "nowhere" and isinstance(operand.value, int)


def _match(step: Step, candidates: list[Node], done: set[Node]) -> None:
    """Choose among the steps of the solution that have this step's value."""
    if step.has_strayed:  # a small slip in a large number looks like a float's noise
        candidates = [node for node in candidates if _is_exactly(step, node)]
    as_written = [node for node in candidates if _is_as_written(step, node)]
    options = as_written or candidates
    if not options:
        return
    if len(options) > 1:
        options = sorted(options, key=lambda node: (node in done, (node.value < 0) != (step.meant < 0)))
    step.reaches = options[0]
    step.is_as_written = bool(as_written)
    done.add(step.reaches)


def _is_exactly(step: Step, node: Node) -> bool:
    return isinstance(step.meant, float) or isinstance(node.exact, float) or abs(node.exact) == abs(step.meant)


def _is_as_written(step: Step, node: Node) -> bool:
    """Signs aside, so that a sum may stand for a difference."""
    if step.operator != node.operator and {step.operator, node.operator} != {"+", "-"}:
        return False
    taken = step.operands[0].size, step.operands[-1].size
    left, right = size_of(node.operands[0].value), size_of(node.operands[-1].value)
    return taken in ((left, right), (right, left))


class Sources:
    """The numbers that the model has seen so far in an episode."""

    def __init__(self) -> None:
        self._reference: Reference | None = None
        self._questions = ""
        self._given: set[Real] = set()
        self._answered: set[Real] = set()
        self._results: dict[Real, Step] = {}

    def add_question(self, question: str, reference: Reference | None) -> None:
        self._reference = reference
        self._questions += question + "\n"
        self._given |= numbers_in(question)

    def add_reply(self, reply: str) -> None:
        self._answered |= numbers_in(reply)

    def add_result(self, step: Step) -> None:
        self._results[size_of(step.value)] = step

    def trace(self, operand: Operand) -> None:
        """Fill in the operand's source. An exact match comes before a rounded one."""
        size = size_of(operand.value)
        reference = self._reference
        result = self._results.get(size)
        # A number that is both given and a result is the result the first time that it is used.
        if result and not (result.is_used and size in self._given):
            take_from(result, operand)
        elif size in self._given:
            _take_as_written("question", operand, size)
        elif size in self._answered:
            _take_as_written("earlier answer", operand, size)
        elif reference and size in reference.constants:
            _take_as_written("constant", operand, size)
        elif reference and size in reference.steps:
            _take_unaided(reference.steps[size][0], operand)
        else:
            self._trace_loosely(operand, size)

    def _trace_loosely(self, operand: Operand, size: Real) -> None:
        for result in reversed(self._results.values()):
            if is_rounding(operand.value, result.value):
                return take_from(result, operand)
        if size in numbers_implied_by(self._questions):
            return _take_as_written("question", operand, size)
        solution = self._reference.solution if self._reference else Solution([], [], [])
        for step in solution.steps:
            if is_rounding(operand.value, step.value):
                return _take_unaided(step, operand)
        for constant in solution.constants:
            if is_rounding(operand.value, constant):
                return _take("constant", operand, exact_of(constant))
        if size in _unit_constants(self._questions):
            return _take_as_written("constant", operand, size)
        for result in reversed(self._results.values()):
            if not result.is_used and _is_rounded_to_one_digit(size, size_of(result.value)):
                return take_from(result, operand)
        return _take_as_written("nowhere" if self._reference else None, operand, size)


def _is_rounded_to_one_digit(short: Real, full: Real) -> bool:
    """As 0.004 for 0.004458. That is weak evidence, so it is the last to be tried."""
    return isinstance(full, float) and short not in (0, 1) and float(f"{full:.1g}") == short < 10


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


def percentages_in(question: str) -> set[Real]:
    return numbers_in("; ".join(_PERCENTAGE.findall(question)))


@lru_cache(maxsize=64)
def numbers_implied_by(question: str) -> set[Real]:
    """With those that it gives in words or signs: "three", "twice", x², and 0.15 for 15%."""
    text = spell_in_digits(normalise(question)).lower()
    in_words = {number for word, numbers in _IMPLIED.items() if word in text for number in numbers}
    shares = {size_of(percentage / 100) for percentage in percentages_in(text)}
    listed = numbers_in(_LIST_MARK.sub("; ", text))  # `(3,4)` may be two numbers
    return numbers_in(text) | in_words | shares | listed


@lru_cache(maxsize=64)
def _unit_constants(question: str) -> set[int]:
    return {
        number for units, numbers in _UNIT_CONSTANTS.items() if re.search(units, question, re.I) for number in numbers
    }
