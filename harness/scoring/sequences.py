"""Comparing the calls made with the calls expected. Calls within one turn have no order."""

import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from harness.problems.solution import Node, Real
from harness.scoring.flow import Traced
from harness.transcript import Call

Expectation = str | dict[str, Any]
FIELDS = (
    "match_exact",
    "match_in_order",
    "match_any_order",
    "match_subset",
    "match_superset",
    "precision",
    "recall",
    "first_difference",
)
_COMMUTATIVE = ("sum_numbers", "multiply_numbers")


def sequence_of(calls: list[Call]) -> str:
    """As in "multiply_numbers + power > sum_numbers": `+` within a turn, `>` between turns."""
    return " > ".join([" + ".join(sorted([call.name for call in turn])) for turn in _turns(calls)])


def against_expected(calls: list[Call], expected: Sequence[Expectation]) -> dict[str, Any]:
    matched = len(_pair_up(expected, calls))
    reached, difference, seen = 0, None, 0
    for turn in _turns(calls):
        wanted = expected[seen : seen + len(turn)]
        pairs = _pair_up(wanted, turn)
        if difference is None and len(pairs) < len(turn):
            odd = next(index for index in range(len(turn)) if index not in pairs)
            unmet = next((e for index, e in enumerate(wanted) if index not in pairs.values()), None)
            difference = f"call {seen + odd + 1}: expected {_describe(unmet)}, got {describe_call(turn[odd])}"
        seen += len(turn)
        # Taking as many of the next expectations as this turn can meet is never worse than taking fewer.
        count = 0
        while count < len(_pair_up(expected[reached : reached + count + 1], turn)):
            count += 1
        reached += count
    if difference is None and seen < len(expected):
        difference = f"call {seen + 1}: expected {_describe(expected[seen])}, got no more calls"
    return _scores(matched, len(calls), len(expected), reached == len(expected), difference)


def against_solution(traced: list[Traced], steps: list[Node], by_tool: set[Node]) -> dict[str, Any]:
    """Steps that do not depend on each other may come in any order, and another route may stand in."""
    doers: dict[Node, Traced] = {}
    for node in traced:
        if node.step:
            doers.setdefault(node.step, node)
    stand_ins = len(by_tool - doers.keys())
    matched, difference, ordered = len(doers), None, True
    for node in traced:
        problem = None
        if node.step and doers[node.step] is node:
            before = [doers[operand] for operand in node.step.operands if operand in doers]
            if node.is_step_as_written and any(other.call.turn > node.call.turn for other in before):
                problem, ordered = "comes before a step that it needs", False
        elif node.status == "other_route" and not node.repeats and stand_ins:
            matched, stand_ins = matched + 1, stand_ins - 1
        else:
            problem = "is a repeat" if node.repeats else "is no step of the solution"
        if problem and difference is None:
            difference = f"call {node.number}: {describe_call(node.call)} {problem}"
    if difference is None and matched < len(steps):
        missing = next((step for step in steps if step not in by_tool), None) or next(
            s for s in steps if s not in doers
        )
        difference = f"no call for {describe_step(missing)}"
    return _scores(matched, len(traced), len(steps), ordered and matched == len(steps), difference)


def describe_step(step: Node) -> str:
    operands = [show(operand.value) for operand in step.operands]
    if step.operator == "sqrt":
        return f"sqrt({operands[0]}) = {show(step.value)}"
    left, right = (f"({text})" if text.startswith("-") else text for text in operands)
    return f"{left} {step.operator} {right} = {show(step.value)}"


def show(number: Real) -> str:
    return str(number) if isinstance(number, int) else f"{number:.12g}"


def _scores(matched: int, made: int, expected: int, in_order: bool, difference: str | None) -> dict[str, Any]:
    return {
        "match_exact": in_order and matched == made == expected and difference is None,
        "match_in_order": in_order,
        "match_any_order": matched == made == expected,
        "match_subset": matched == made,
        "match_superset": matched == expected,
        "precision": round(matched / made, 6) if made else None if expected else 1.0,
        "recall": round(matched / expected, 6) if expected else 1.0,
        "first_difference": difference,
    }


def _turns(calls: list[Call]) -> list[list[Call]]:
    return [list(turn) for _, turn in groupby(calls, lambda call: call.turn)]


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
    given = call.arguments if isinstance(call.arguments, dict) else {}
    orders = [given, {"a": given.get("b"), "b": given.get("a")}] if call.name in _COMMUTATIVE else [given]
    wanted = expected.get("arguments", {}).items()
    return any(all(name in order and order[name] == value for name, value in wanted) for order in orders)


def _describe(expected: Expectation | None) -> str:
    if isinstance(expected, dict):
        return describe_call(Call(0, expected["name"], expected.get("arguments", {})))
    return expected or "no more calls"


def describe_call(call: Call) -> str:
    values = call.arguments.values() if isinstance(call.arguments, dict) else [call.arguments]
    return f"{call.name[:60]}({', '.join(json.dumps(value)[:40] for value in values)})"
