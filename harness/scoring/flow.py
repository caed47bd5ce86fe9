"""Tracing each argument to its source, and each call to a step of the solution."""

import re
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from harness.grading.notation import normalise
from harness.grading.words import spell_in_digits
from harness.problems.solution import Exact, Node, Real, apply, to_real
from harness.scoring.route import Route, size_of
from harness.transcript import Call

MATH_TOOLS = {
    "sum_numbers": ("+", ("a", "b")),
    "subtract_numbers": ("-", ("a", "b")),
    "multiply_numbers": ("*", ("a", "b")),
    "divide_numbers": ("/", ("a", "b")),
    "power": ("^", ("base", "exponent")),
    "square_root": ("sqrt", ("number",)),
}
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?|\.\d+")
_IMPLIED = {"half": (2, 0.5), "twice": (2,), "double": (2,), "triple": (3,), "dozen": (12,), "%": (100, 1)}
_LARGEST = 10**300


@dataclass(slots=True)
class Operand:
    """`meant` is the number before any rounding. `source` is None where it cannot be known."""

    name: str
    value: Real
    meant: Exact
    source: str | None
    call: "Traced | None" = None
    step: Node | None = None


@dataclass(slots=True, eq=False)
class Traced:
    """A call in the graph. `operator` is None for a tool that is not one step of arithmetic.

    `strayed` marks a value built on a whole number from nowhere, which no rounding excuses.
    `status` is `step`, `other_route`, `failed`, `wrong_operand`, `wrong_step`, `follows_fault`, or None.
    """

    number: int
    call: Call
    operator: str | None
    operands: list[Operand]
    failed: bool
    result: Real | None
    meant: Exact | None = None
    step: Node | None = None
    is_step_as_written: bool = False
    strayed: bool = False
    repeats: "Traced | None" = None
    users: list["Traced"] = field(default_factory=list)
    status: str | None = None


def trace(question: str, calls: list[Call], route: Route | None) -> list[Traced]:
    sources = _Sources(question, route)
    traced: list[Traced] = []
    first_of: dict[tuple[str, str], Traced] = {}
    done: set[Node] = set()
    for call in calls:
        if traced and call.turn != traced[-1].call.turn:  # a turn's calls cannot see each other's results
            sources.add_results(traced)
        failed = call.failed
        result = None if failed else as_number(call.result)
        operator, arguments = _operation(call, result)
        node = Traced(len(traced) + 1, call, operator, [sources.find(*pair) for pair in arguments], failed, result)
        signature = sorted(call.arguments.items()) if isinstance(call.arguments, dict) else call.arguments
        if (first := first_of.setdefault((call.name, repr(signature)), node)) is not node:
            node.repeats = first
        for operand in node.operands:
            if operand.call:
                operand.call.users.append(node)
        if not failed:
            _work_out(node)
            if route and node.meant is not None:
                _find_step(node, route, done)
        traced.append(node)
    _judge(traced, route)
    return traced


def as_number(value: Any) -> Real | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value


def is_rounding(short: Real, full: Real) -> bool:
    """Whether `short` is `full` rounded or cut off, with two digits or more left. Signs are ignored."""
    if isinstance(full, int):
        return isinstance(short, float) and full < _LARGEST and abs(abs(short) - abs(full)) <= 1e-14 * abs(full)
    text = f"{abs(short):.17f}".rstrip("0") if "e" in repr(short) else repr(abs(short))
    unit = 10.0 ** -len(text.partition(".")[2])
    if not 10 * unit <= abs(short) < _LARGEST:
        return False
    return bool(-0.5000001 * unit <= abs(full) - abs(short) < unit or size_of(short) == size_of(full))


def _operation(call: Call, result: Real | None) -> tuple[str | None, list[tuple[str, Real]]]:
    given = call.arguments if isinstance(call.arguments, dict) else {}
    numbers = {name: number for name, value in given.items() if (number := as_number(value)) is not None}
    operator, names = MATH_TOOLS.get(call.name, (None, ()))
    if operator and len(numbers) == len(names) and all(name in numbers for name in names):
        return operator, [(name, numbers[name]) for name in names]
    # A user's tool is known by what it did to its arguments.
    pairs = list(numbers.items())
    if result is not None and len(pairs) == len(given) and len(pairs) in (1, 2):
        for ordered in (pairs, pairs[::-1]):
            for operator in ("+", "*", "-", "/", "^") if len(pairs) == 2 else ("sqrt",):
                value = _attempt(operator, [_exact(number) for _, number in ordered])
                if value is not None and size_of(value) == size_of(result) and (value < 0) == (result < 0):
                    return operator, ordered
    return None, pairs


def _exact(number: Real) -> Exact:
    return number if isinstance(number, int) else Fraction(repr(number))


def _attempt(operator: str, values: list[Exact]) -> Exact | None:
    try:
        value = apply(operator, *values)
        real = to_real(value)
    except (ArithmeticError, ValueError):
        return None
    return real if isinstance(real, int) else value if abs(real) < _LARGEST else None


def _work_out(node: Traced) -> None:
    """What the call would have returned with nothing rounded, so that rounding hides no step."""
    if node.operator:
        node.meant = _attempt(node.operator, [operand.meant for operand in node.operands])
    if node.meant is None and node.result is not None:
        node.meant = _exact(node.result)
    node.strayed = any(
        o.call.strayed and not o.call.step if o.call else o.source == "nowhere" and isinstance(o.value, int)
        for o in node.operands
    )


def _find_step(node: Traced, route: Route, done: set[Node]) -> None:
    assert node.meant is not None
    candidates = route.steps.get(size_of(node.meant))
    if candidates and node.strayed:  # a small slip in a large number looks like a float's noise
        candidates = [
            step
            for step in candidates
            if float in (type(step.exact), type(node.meant)) or abs(step.exact) == abs(node.meant)
        ]
    if not candidates:
        return
    sizes = sorted([size_of(operand.meant) for operand in node.operands])
    same = [
        step
        for step in candidates
        if (step.operator == node.operator or {step.operator, node.operator} == {"+", "-"})
        and sorted([size_of(operand.value) for operand in step.operands]) == sizes
    ]
    options = same or [step for step in candidates if _could_be_another_way(node, step)]
    if options:
        value = node.meant
        node.step = min(options, key=lambda step: (step in done, (step.value < 0) != (value < 0)))
        node.is_step_as_written = bool(same)
        done.add(node.step)


def _could_be_another_way(node: Traced, step: Node) -> bool:
    """Small numbers coincide: `2 + 3` is no way to take the root of 25."""
    if step.operator == "sqrt" and node.operator in ("+", "-"):
        return False
    # A step that took several is not reached in one, from nothing but the question's numbers.
    return step.depth <= 2 or not node.operator or any(o.source not in ("question", "constant") for o in node.operands)


def _judge(traced: list[Traced], route: Route | None) -> None:
    arrives: set[Traced] = set()
    for node in reversed(traced):
        if node.step or any(user in arrives for user in node.users):
            arrives.add(node)
    for node in traced:
        if node.failed:
            node.status = "failed"
        elif node in arrives:
            node.status = "step" if node.step else "other_route"
        elif route is None or node.operator is None:
            node.status = None
        elif _is_harmless(node):
            node.status = "other_route"
        elif any(operand.source == "nowhere" for operand in node.operands):
            node.status = "wrong_operand"
        elif any(o.call and o.call.status in FAULTY for o in node.operands):
            node.status = "follows_fault"
        elif (
            node.meant is not None and route.is_piece(node.meant, node.operator) and not _stands_in(node, traced, route)
        ):
            node.status = "other_route"
        elif any(o.call and o.call.status is None for o in node.operands):
            node.status = None
        else:
            node.status = "wrong_step"


FAULTY = ("wrong_operand", "wrong_step", "follows_fault")


def _stands_in(node: Traced, traced: list[Traced], route: Route) -> bool:
    """`a * c` made beside `a - b` is no way of distributing `(a - b) * c`: `a` stands in for a result not yet seen."""
    used = {size_of(operand.value) for operand in node.operands}
    return len(route.solution.results) == 1 and any(
        size_of(operand.value) in used and route.uses_of(operand.value) == 1
        for other in traced
        if other.call.turn == node.call.turn and other.is_step_as_written and other.operator in ("+", "-")
        for operand in other.operands
    )


def _is_harmless(node: Traced) -> bool:
    """A change of sign, as `-1 * b` or `0 - b`, of a number that was sound."""
    neutral = {"*": -1, "/": -1, "-": 0}.get(node.operator or "")
    others = [operand for operand in node.operands if operand.value != neutral]
    return (
        len(others) == 1 < len(node.operands)
        and node.meant == -others[0].meant
        and others[0].source != "nowhere"
        and not (others[0].call and others[0].call.status in FAULTY)
    )


class _Sources:
    def __init__(self, question: str, route: Route | None) -> None:
        self._route, self._question = route, question
        self._given = _numbers_in(question)
        self._results: dict[Real, Traced] = {}
        self._seen = 0

    def add_results(self, traced: list[Traced]) -> None:
        for node in traced[self._seen :]:
            if node.result is not None:
                earlier = self._results.get(size_of(node.result))
                if not (earlier and node.repeats is earlier):
                    self._results[size_of(node.result)] = node
        self._seen = len(traced)

    def find(self, name: str, value: Real) -> Operand:
        size, route = size_of(value), self._route
        given = size in self._given
        call = self._results.get(size)
        if call and not (call.users and given):
            return self._from_call(name, value, call)
        exact = _exact(value)
        if given:
            return Operand(name, value, exact, "question")
        if route and size in route.constants:
            return Operand(name, value, exact, "constant")
        if route and size in route.steps:
            return self._from_step(name, value, route.steps[size][0])
        for call in reversed(self._results.values()):
            if call.result is not None and is_rounding(value, call.result):
                return self._from_call(name, value, call)
        if size in _implied_by(self._question):
            return Operand(name, value, exact, "question")
        if route is None:
            return Operand(name, value, exact, None)
        for step in route.solution.steps:
            if is_rounding(value, step.value):
                return self._from_step(name, value, step)
        for constant in route.solution.constants:
            if is_rounding(value, constant):
                return Operand(name, value, _signed(_exact(constant), value), "constant")
        return Operand(name, value, exact, "without a tool" if value and route.is_piece(exact, "/") else "nowhere")

    @staticmethod
    def _from_call(name: str, value: Real, call: Traced) -> Operand:
        assert call.result is not None and call.meant is not None
        source = f"call {call.number}"
        if value != call.result:
            source += ", negated" * ((value < 0) != (call.result < 0)) + ", rounded" * (abs(value) != abs(call.result))
        return Operand(name, value, _signed(call.meant, value), source, call=call)

    @staticmethod
    def _from_step(name: str, value: Real, step: Node) -> Operand:
        return Operand(name, value, _signed(step.exact, value), "without a tool", step=step)


def _signed(number: Exact, like: Real) -> Exact:
    return number if (number < 0) == (like < 0) else -number


def _numbers_in(text: str) -> set[Real]:
    numbers = (number.replace(",", "") for number in _NUMBER.findall(text) if len(number) < 300)
    return {size_of(float(number)) if "." in number else int(number) for number in numbers}


def _implied_by(question: str) -> set[Real]:
    """Numbers that the question gives in words or signs: "three", "twice", x², and 0.15 for 15%."""
    text = spell_in_digits(normalise(question)).replace("percent", "%")
    implied = _numbers_in(text) | {n for word, numbers in _IMPLIED.items() if word in text.lower() for n in numbers}
    percents = _numbers_in(" ".join(re.findall(r"[\d.]+(?= ?%)", text)))
    return implied | {size_of(percent / 100) for percent in percents}
