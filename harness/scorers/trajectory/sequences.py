"""Comparing the calls made with the calls expected. Calls within one turn have no order."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from harness.datasets.solution import Node
from harness.scorers.trajectory.steps import Step, TracedCall, describe_operation, describe_step
from harness.transcript import Call, describe_call

Expectation = str | dict[str, Any]
_COMMUTATIVE = ("sum_numbers", "multiply_numbers")


@dataclass(slots=True)
class Match:
    """Of the calls or steps `made`, `matched` met one of those `expected`. `in_order` says that all did, in order.

    With `forbidden`, a call was made where none was allowed, which meets no kind of match.
    """

    matched: int
    made: int
    expected: int
    in_order: bool
    difference: str | None
    forbidden: bool = False

    @property
    def exact(self) -> bool:
        return self.in_order and self.any_order and self.difference is None

    @property
    def any_order(self) -> bool:
        return self.subset and self.superset

    @property
    def subset(self) -> bool:
        return self.matched == self.made

    @property
    def superset(self) -> bool:
        return self.matched == self.expected and not self.forbidden

    @property
    def precision(self) -> float | None:
        if self.made:
            return round(self.matched / self.made, 6)
        return None if self.expected else 1.0

    @property
    def recall(self) -> float:
        return round(self.matched / self.expected, 6) if self.expected else 1.0

    def then(self, later: "Match") -> "Match":
        """With that of a conversation's next question."""
        return Match(
            self.matched + later.matched,
            self.made + later.made,
            self.expected + later.expected,
            self.in_order and later.in_order,
            self.difference or later.difference,
            self.forbidden or later.forbidden,
        )


def sequence_of(calls: list[Call]) -> str:
    """As in "multiply_numbers + power > sum_numbers": `+` within a turn, `>` between turns."""
    names: dict[int, list[str]] = {}
    for call in calls:
        names.setdefault(call.turn, []).append(call.name)
    return " > ".join([" + ".join(sorted(turn)) for turn in names.values()])


def against_expected(traced: list[TracedCall], expected: Sequence[Expectation]) -> Match:
    calls = [each.call for each in traced]
    first_number = traced[0].number if traced else 1
    if calls and not expected:
        difference = f"call {first_number}: expected no calls, got {describe_call(calls[0])}"
        return Match(0, len(calls), 0, False, difference, forbidden=True)
    turns = [list(turn) for _, turn in groupby(calls, lambda call: call.turn)]
    matched = len(_pair_up(expected, calls))
    in_order = _met_in_order(turns, expected) == len(expected)
    return Match(matched, len(calls), len(expected), in_order, _first_difference(turns, expected, first_number))


def _met_in_order(turns: list[list[Call]], expected: Sequence[Expectation]) -> int:
    """Taking as many of the next expectations as a turn can meet is never worse than taking fewer."""
    met = 0
    for turn in turns:
        count = 0
        while count < len(_pair_up(expected[met : met + count + 1], turn)):
            count += 1
        met += count
    return met


def _first_difference(turns: list[list[Call]], expected: Sequence[Expectation], first_number: int) -> str | None:
    seen = 0
    for turn in turns:
        wanted = expected[seen : seen + len(turn)]
        pairs = _pair_up(wanted, turn)
        if len(pairs) < len(turn):
            odd = next(index for index in range(len(turn)) if index not in pairs)
            unmet = next((each for index, each in enumerate(wanted) if index not in pairs.values()), None)
            return f"call {first_number + seen + odd}: expected {_describe(unmet)}, got {describe_call(turn[odd])}"
        seen += len(turn)
    if seen < len(expected):
        return f"call {first_number + seen}: expected {_describe(expected[seen])}, got no more calls"
    return None


def against_solution(calls: list[TracedCall], expected: list[Node], by_tool: set[Node]) -> Match:
    """Step by step. Steps that do not depend on each other may come in any order, and another route may stand in."""
    doers: dict[Node, Step] = {}
    for call in calls:
        for step in call.steps:
            if step.reaches and step.operator:
                doers.setdefault(step.reaches, step)
    stand_ins = len(by_tool) - len(doers)  # so many steps of another route count as the ones that it spared
    matched, made, in_order = len(doers), 0, True
    differences = []
    for call in calls:
        steps = call.arithmetic
        made += len(steps) or 1
        if not steps:
            differences.append(_difference(call, None))
        for step in steps:
            if step.reaches and doers[step.reaches] is step:
                if _comes_too_soon(step, step.reaches, doers):
                    in_order = False
                    differences.append(f"{_name(call, step)} comes before a step that it needs")
            elif step.status == "other_route" and not call.repeats and stand_ins:
                matched += 1
                stand_ins -= 1
            elif not differences:
                differences.append(_difference(call, step))
    if not differences and matched < len(expected):
        undone = [node for node in expected if node not in by_tool] or [node for node in expected if node not in doers]
        differences.append(f"no call for {describe_step(undone[0])}")
    first_difference = differences[0] if differences else None
    return Match(matched, made, len(expected), in_order and matched == len(expected), first_difference)


def _comes_too_soon(step: Step, node: Node, doers: dict[Node, Step]) -> bool:
    if step.is_as_written:
        for operand in node.operands:
            if operand in doers and doers[operand].turn > step.turn:
                return True
    return False


def _difference(call: TracedCall, step: Step | None) -> str:
    return f"{_name(call, step)} {'is a repeat' if call.repeats else 'is no step of the solution'}"


def _name(call: TracedCall, step: Step | None) -> str:
    is_one_of_several = step and len(call.steps) > 1
    return f"call {call.number}: {describe_operation(step) if step and is_one_of_several else describe_call(call.call)}"


def _pair_up(expected: Sequence[Expectation], calls: list[Call]) -> dict[int, int]:
    """The largest pairing of calls with expectations, so that a bare name cannot take a needed call."""
    fits = [[index for index, call in enumerate(calls) if _satisfies(call, wanted)] for wanted in expected]
    pairs: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        for index in sorted(fits[wanted], key=pairs.__contains__):
            if index not in tried:
                tried.add(index)
                if index not in pairs or place(pairs[index], tried):
                    pairs[index] = wanted
                    return True
        return False

    for wanted in range(len(expected)):
        place(wanted, set())
    return pairs


def _satisfies(call: Call, expected: Expectation) -> bool:
    if isinstance(expected, str):
        return call.name == expected
    if call.name != expected["name"]:
        return False
    wanted = expected.get("arguments")
    if wanted is None:
        return True
    if not wanted or not isinstance(call.arguments, dict):
        return bool(call.arguments == wanted)
    orders = [call.arguments]
    if call.name in _COMMUTATIVE:
        orders.append({"a": call.arguments.get("b"), "b": call.arguments.get("a")})
    return any(all(name in order and _is_equal(order[name], wanted[name]) for name in wanted) for order in orders)


def _is_equal(given: Any, wanted: Any) -> bool:
    """As JSON values: 1 is 1.0, and is not true."""
    if isinstance(given, dict) and isinstance(wanted, dict):
        return given.keys() == wanted.keys() and all(_is_equal(given[key], wanted[key]) for key in wanted)
    if isinstance(given, list) and isinstance(wanted, list):
        return len(given) == len(wanted) and all(map(_is_equal, given, wanted))
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)


def _describe(expected: Expectation | None) -> str:
    if isinstance(expected, dict):
        return describe_call(Call(0, expected["name"], expected.get("arguments") or {}))
    return expected or "no more calls"
