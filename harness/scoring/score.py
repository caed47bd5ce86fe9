"""All the scores of one episode."""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from typing import Any

from harness.grading.grade import expected_answer
from harness.grading.items import Item
from harness.grading.verdict import Verdict
from harness.problems.problem import Problem
from harness.problems.solution import Node, Real, parse_solution, to_real
from harness.results import CallTrace, Result
from harness.scoring import sequences
from harness.scoring.causes import Evidence, find_cause, is_stated, same_number
from harness.scoring.flow import MATH_TOOLS, Traced, is_rounding, trace
from harness.scoring.route import Route, size_of
from harness.transcript import Transcript

_TOTALS = ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens", "cost_usd", "latency_s")


def measure(result: Result, transcript: Transcript) -> None:
    """Fill in the fields that need no judgement. An unscored episode has only these."""
    turns = transcript.turns
    result.tool_calls = transcript.calls
    if not turns:
        return
    result.turns, result.calls = len(turns), len(transcript.calls)
    result.turn_texts = {
        str(n): turn.text for n, turn in enumerate(turns, 1) if turn.text not in ("", transcript.reply)
    }
    for name in _TOTALS:
        values = [getattr(turn, name) for turn in turns]
        setattr(result, name, None if None in values else round(sum(values), 10))


def score(result: Result, problem: Problem, transcript: Transcript, verdict: Verdict) -> None:
    """Fill in the data flow, the sequence scores and the cause of a result that has its grade."""
    outcome = str(result.outcome)
    wanted = _real_parts(expected_answer(problem.answer).items)
    stated = _real_parts(verdict.items)
    route = route_of(problem)
    traced = trace(problem.question, transcript.calls, route)
    scores: dict[str, Any] = {
        "sequence": sequences.sequence_of(transcript.calls),
        "parallel_turns": sum(count > 1 for count in Counter([call.turn for call in transcript.calls]).values()),
        "failed_calls": sum([node.failed for node in traced]),
        "repeated_calls": sum([node.repeats is not None for node in traced]),
        "trace": [CallTrace(n.status, {o.name: o.source for o in n.operands}) for n in traced],
    }
    if stated:
        scores["answer_from_tool"] = all(any(is_stated(node.result, [value]) for node in traced) for value in stated)
    if route and all(node.operator or node.failed or node.call.result is None for node in traced):
        steps, by_tool = route.solution.steps, _steps_by_tool(traced)
        in_head = {operand.step for node in traced for operand in node.operands}
        unused = sum([not (n.users or n.failed or n.repeats or _serves(n, stated)) for n in traced])
        scores |= {
            "min_turns": route.solution.depth + 1,
            "tool_step_share": round(len(by_tool) / len(steps), 6) if steps else None,
            "steps_without_tools": [
                sequences.describe_step(s) for s in steps if s not in by_tool and (verdict.correct or s in in_head)
            ],
            "unused_calls": unused,
            "wasted_calls": unused + scores["repeated_calls"],
        }
        if problem.expected_tools is None and (traced or MATH_TOOLS.keys() >= set(transcript.tools_offered)):
            scores |= sequences.against_solution(traced, steps, by_tool)
    if problem.expected_tools is not None:
        scores |= sequences.against_expected(transcript.calls, problem.expected_tools)
    if result.correct is False:
        cause = find_cause(Evidence(outcome, traced, route, wanted, stated, verdict.extracted, problem.tolerance))
        scores |= {"cause": cause.name, "cause_call": cause.call, "cause_detail": cause.sentence}
    for name, value in scores.items():
        setattr(result, name, value)


def route_of(problem: Problem) -> Route | None:
    """None where there is no solution, or it does not reach the answer and so cannot show a fault."""
    if not problem.solution:
        return None
    solution, answer = (v if isinstance(v, str) else tuple(v) for v in (problem.solution, problem.answer or ()))
    return _route(solution, answer, problem.tolerance)


@lru_cache(maxsize=64)
def _route(solution: str | tuple[str, ...], answer: str | tuple[str, ...], tolerance: float | None) -> Route | None:
    route = Route(parse_solution(solution))
    reached = [node.value for node in route.finals] + [step.value for step in route.solution.steps]
    sizes = set(map(size_of, reached))

    def is_reached(value: Real) -> bool:
        return size_of(value) in sizes or any(
            same_number(value, r)
            or is_rounding(value, r)
            or (tolerance and isinstance(r, float) and abs(value - r) <= tolerance)
            for r in reached
        )

    return route if all(map(is_reached, _real_parts(expected_answer(answer).items))) else None


def _real_parts(items: Iterable[Item]) -> list[Real]:
    """The numbers that a tool could return for these values: a complex one has two."""
    parts: list[Real] = []
    for item in items:
        value = item.readings[0].value if item.readings else None
        if value is None:
            parts += _real_parts(item.parts)
        elif isinstance(value, Fraction):
            parts += [to_real(value)] if value.denominator == 1 or abs(value) < 10**300 else []
        else:
            parts += [part for part in (value.real, abs(value.imag)) if abs(part) > 1e-12]
    return list(dict.fromkeys(parts))


def _steps_by_tool(traced: list[Traced]) -> set[Node]:
    """Steps that a call did, and those that another route through the tools made needless."""
    in_head = {operand.step for node in traced for operand in node.operands}
    done = {node.step for node in traced if node.step}
    waiting = [
        node.step
        for node in traced
        if node.step and not node.is_step_as_written and any(o.call and not o.call.step for o in node.operands)
    ]
    while waiting:
        for operand in waiting.pop().operands:
            if operand.operator and operand not in done and operand not in in_head:
                waiting.append(operand)
                if operand.operator != "neg":
                    done.add(operand)
    return done


def _serves(node: Traced, stated: list[Real]) -> bool:
    """A result that no call took up may still have been used: in the reply, or in a step done without a tool."""
    return node.status in ("step", "other_route") or node.call.result is None or is_stated(node.result, stated)
