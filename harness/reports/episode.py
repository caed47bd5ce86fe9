"""An episode as plain text."""

from collections.abc import Iterator
from typing import Any

from harness.reports.wording import as_json, dollars, percent
from harness.results import Result
from harness.transcript import Call


def episode_text(sealed: Result) -> str:
    result = sealed.whole()
    lines = [
        f"{result.dataset}/{result.problem}, repeat {result.repeat}: {result.variant.name}",
        f"\nQuestion: {result.question or '(not in this run)'}",
        *_transcript(result),
        *_judgement(result),
    ]
    return "\n".join(lines)


def call_text(name: str, arguments: Any) -> str:
    if not isinstance(arguments, dict):
        return f"{name}({arguments})"
    return f"{name}({', '.join(f'{key}={as_json(value)}' for key, value in arguments.items())})"


def _transcript(result: Result) -> Iterator[str]:
    for turn in range(1, int(result.turns or 0) + 1):
        yield f"\nTurn {turn}"
        if text := (result.turn_texts or {}).get(str(turn)):
            yield f"  says: {text}"
        for number, call in enumerate(result.tool_calls or [], 1):
            if call.turn == turn:
                yield from _call(result, number, call)
    if result.reply:
        yield f"  reply: {result.reply}"


def _call(result: Result, number: int, call: Call) -> Iterator[str]:
    returned = "(no result was sent)" if call.result is None else as_json(call.result)
    mark = "   <-- first fault" if number == result.cause_call else ""
    yield f"  call {number}: {call_text(call.name, call.arguments)} = {returned}{mark}"
    if len(result.trace or []) < number or not result.trace:
        return
    trace = result.trace[number - 1]
    if known := [f"{name}: {source}" for name, source in trace.sources.items() if source]:
        yield f"          {'; '.join(known)}"


def _judgement(result: Result) -> Iterator[str]:
    if result.correct is None:
        yield f"\nNot scored ({result.outcome}): {result.error}"
        return
    yield f"\n{'Correct' if result.correct else 'Wrong'} ({result.outcome})"
    for label, value in _facts(result):
        if value:
            yield f"  {label}: {value}"


def _facts(result: Result) -> Iterator[tuple[str, object]]:
    yield "extracted", result.extracted
    yield "expected", ", ".join(map(str, result.expected)) if isinstance(result.expected, list) else result.expected
    yield "grading", result.grade_reason
    if result.cause:
        yield "cause", f"{result.cause}: {result.cause_detail}"
    if result.min_turns:
        yield "turns", f"{result.turns} (the fewest with tools is {result.min_turns})"
    if result.tool_step_share is not None:
        yield "steps with tools", percent(result.tool_step_share)
    yield "without tools", "; ".join(result.steps_without_tools or [])
    yield "sequence", "as expected" if result.match_exact else result.first_difference
    yield "wasted calls", result.wasted_calls
    if result.input_tokens:
        yield "tokens", f"{result.input_tokens} in, {result.output_tokens} out"
    if result.cost_usd:
        yield "cost", dollars(result.cost_usd)
