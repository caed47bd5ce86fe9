"""Why a wrong episode went wrong."""

import json
import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from harness.problems.solution import Exact, Real, to_real
from harness.scoring.flow import MATH_TOOLS, Operand, Traced, is_rounding
from harness.scoring.route import Route, size_of
from harness.scoring.sequences import describe_call, describe_step, show

_NOUNS = {"+": "sum", "-": "difference", "*": "product", "/": "quotient", "^": "power", "sqrt": "root"}
_ENDINGS = {
    "no_answer": "the reply gives no answer",
    "refused": "the model refused",
    "truncated": "the reply was cut off",
    "turn_limit": "the turn limit came first",
}


class Cause(NamedTuple):
    name: str
    call: int | None
    sentence: str


@dataclass(slots=True)
class Evidence:
    """`wanted` and `stated` are the real numbers in the right answer and in the reply's."""

    outcome: str
    traced: list[Traced]
    route: Route | None
    wanted: list[Real]
    stated: list[Real]
    extracted: str | None
    tolerance: float | None


def find_cause(evidence: Evidence) -> Cause:
    for rule in (_no_tools, _looped, _after_the_answer, _first_faulty_call, _stopped_early):
        if cause := rule(evidence):
            return cause
    if evidence.outcome in _ENDINGS:
        return Cause("other", None, _ENDINGS[evidence.outcome])
    if all(node.status for node in evidence.traced) and evidence.route:
        return Cause("other", None, f"the calls were sound, but none led to the reply's {evidence.extracted}")
    return Cause("other", None, "these calls cannot be checked against a reference solution")


def same_number(a: Exact, b: Exact) -> bool:
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-9)
    return size_of(a) == size_of(b) and (a < 0) == (b < 0)


def is_stated(value: Real | None, stated: list[Real]) -> bool:
    return value is not None and any(size_of(s) == size_of(value) or is_rounding(s, value) for s in stated)


def _no_tools(evidence: Evidence) -> Cause | None:
    if evidence.traced or evidence.outcome not in ("answered", "no_answer"):
        return None
    ending = f"answered {evidence.extracted}" if evidence.outcome == "answered" else "gave no answer, and replied"
    return Cause("no_tools", None, f"it {ending} without calling a tool")


def _looped(evidence: Evidence) -> Cause | None:
    if evidence.outcome != "turn_limit" or not evidence.traced:
        return None
    # One repeat as the limit strikes is chance, unless there was room for no more.
    last = evidence.traced[-1]
    repeats = [node for node in evidence.traced if node.repeats and node.repeats is last.repeats]
    if not repeats or len(repeats) < min(2, last.call.turn - 1):
        return None
    first = repeats[0]
    return Cause(
        "looped", first.number, f"from call {first.number} it repeated {describe_call(first.call)} until the turn limit"
    )


def _after_the_answer(evidence: Evidence) -> Cause | None:
    found = [_first_to_return(value, evidence) for value in evidence.wanted]
    holders = [node for node in found if node]
    if not holders or len(holders) < len(found):
        return None
    last = max(holders, key=lambda node: node.number)
    part = "the last part of " if len(set(holders)) > 1 else ""
    had = f"call {last.number} returned {part}the right answer, {last.call.result}"
    if later := next((node for node in evidence.traced if node.call.turn > last.call.turn), None):
        return Cause("ran_past", later.number, f"{had}; call {later.number} went on with {describe_call(later.call)}")
    if evidence.outcome != "answered":
        return Cause("other", None, f"{had}, but {_ENDINGS[evidence.outcome]}")
    rounded = any(node.meant is not None and size_of(node.meant) != size_of(node.result or 0) for node in holders)
    if rounded and all(is_stated(node.result, evidence.stated) for node in holders):
        return Cause("other", None, f"the steps were right, but rounding along the way gave {evidence.extracted}")
    return Cause("miscopied", None, f"{had}; the reply states {evidence.extracted}")


def _first_to_return(value: Real, evidence: Evidence) -> Traced | None:
    route = evidence.route
    for node in evidence.traced:
        if node.result is None or node.meant is None:
            continue
        # A step on the way can equal a root by chance.
        by_chance = route and (node.step not in route.finals if node.step else size_of(value) in route.steps)
        by_chance = by_chance or (node.strayed and not node.step and node.result != value)
        close = (
            evidence.tolerance is not None
            and isinstance(node.result, float)
            and abs(node.result - value) <= evidence.tolerance
        )
        if close or (not by_chance and (same_number(node.meant, value) or same_number(node.result, value))):
            return node
    return None


def _first_faulty_call(evidence: Evidence) -> Cause | None:
    causes = [cause for node in evidence.traced if (cause := _fault_of(node, evidence))]
    # Every step can be right but for its sign.
    for node in evidence.traced:
        mirrored = node.result and any(same_number(-node.result, value) for value in evidence.wanted)
        if mirrored and _has_wrong_sign(node) and any(same_number(node.result or 0, s) for s in evidence.stated):
            causes.append(_wrong_sign(node))
    return min(causes, key=lambda cause: cause.call or 0, default=None)


def _fault_of(node: Traced, evidence: Evidence) -> Cause | None:
    if node.failed and not _recovered(node, evidence.traced):
        words = node.call.result if isinstance(node.call.result, str) else json.dumps(node.call.result)
        return Cause("bad_call", node.number, f"call {node.number}, {describe_call(node.call)}, failed: {words[:120]}")
    if node.status == "wrong_operand":
        operand = next(operand for operand in node.operands if operand.source == "nowhere")
        sentence = f"call {node.number} used {show(operand.value)}{_instead_of(operand, node, evidence)}"
        return Cause("wrong_operand", node.number, sentence)
    if node.status == "wrong_step":
        if flipped := next((o.call for o in node.operands if o.call and _passes_wrong_sign(o)), None):
            return _wrong_sign(flipped)
        return Cause(
            "wrong_step", node.number, f"call {node.number}, {describe_call(node.call)}, {_due(node, evidence)}"
        )
    return None


def _recovered(failed: Traced, traced: list[Traced]) -> bool:
    """Whether a later call did what this one tried: with the same numbers, or soundly with the same tool."""
    arguments = failed.call.arguments
    text = " ".join(map(str, arguments.values())) if isinstance(arguments, dict) else str(arguments)
    tried = {size_of(float(number)) for number in re.findall(r"\d{1,200}(?:\.\d+)?", text)}
    for node in traced[failed.number :]:
        if node.call.turn == failed.call.turn or node.failed or node.call.result is None:
            continue
        used = {size_of(float(operand.value)) for operand in node.operands if abs(operand.value) < 1e300}
        same_tool = failed.call.name not in MATH_TOOLS or node.call.name == failed.call.name
        sound = node.status in ("step", "other_route", None)
        if (tried and used == tried) or (same_tool and sound and (tried <= used or node.status is None)):
            return True
        if same_tool and sound and node.call.turn == failed.call.turn + 1 and tried & used:
            return True
    return False


def _has_wrong_sign(node: Traced) -> bool:
    return node.step is not None and node.meant is not None and (node.meant < 0) != (node.step.value < 0)


def _passes_wrong_sign(operand: Operand) -> bool:
    return bool(operand.call and _has_wrong_sign(operand.call) and "negated" not in (operand.source or ""))


def _wrong_sign(node: Traced) -> Cause:
    while earlier := next((o.call for o in node.operands if _passes_wrong_sign(o)), None):
        node = earlier
    assert node.step
    sentence = (
        f"call {node.number}, {describe_call(node.call)}, has the wrong sign; the step is {describe_step(node.step)}"
    )
    return Cause("wrong_step", node.number, sentence)


def _instead_of(operand: Operand, node: Traced, evidence: Evidence) -> str:
    assert evidence.route
    kept = {size_of(other.meant) for other in node.operands if other.source != "nowhere"}
    done = {earlier.step for earlier in evidence.traced[: node.number]}
    for step in evidence.route.solution.steps:
        others = [part for part in step.operands if size_of(part.value) not in kept]
        if step not in done and step.operator == node.operator and len(others) == 1:
            noun = _NOUNS.get(others[0].operator)
            return f"; {f'the {noun} was' if noun else 'the solution has'} {show(others[0].value)}"
    return ", which is neither in the question nor the result of a step"


def _due(node: Traced, evidence: Evidence) -> str:
    assert evidence.route
    used = {size_of(operand.meant) for operand in node.operands}
    done = {earlier.step for earlier in evidence.traced[: node.number]}
    waiting = [step for step in evidence.route.solution.steps if step not in done]
    nearest = max(waiting, key=lambda step: sum(size_of(o.value) in used for o in step.operands), default=None)
    return "is no part of a solution" + (f"; the solution has {describe_step(nearest)}" if nearest else "")


def _stopped_early(evidence: Evidence) -> Cause | None:
    route = evidence.route
    on_track = route is not None and all(node.status for node in evidence.traced)
    if evidence.outcome == "no_answer" and on_track:
        return Cause("stopped_early", None, "the calls were sound, but it stopped with steps left and gave no answer")
    if evidence.outcome != "answered" or not evidence.stated:
        return None
    right = [
        v
        for v in evidence.wanted
        if any(same_number(s, v) or (is_rounding(s, v) and s * v > 0) for s in evidence.stated)
    ]
    if len(evidence.stated) <= len(right) < len(evidence.wanted):
        return Cause("stopped_early", None, f"the reply gives {evidence.extracted}, which is only part of the answer")
    if route is None or not on_track:
        return None
    on_the_way = [step.value for step in route.solution.steps if step not in route.finals]
    on_the_way += [
        to_real(node.meant) for node in evidence.traced if node.meant is not None and node.step not in route.finals
    ]
    if all(any(is_stated(value, [s]) for value in on_the_way + right) for s in evidence.stated) and len(right) < len(
        evidence.wanted
    ):
        return Cause("stopped_early", None, f"the reply gives {evidence.extracted}, a value on the way to the answer")
    return None
