"""An episode as plain text."""

from collections.abc import Iterator
from typing import Any

from harness.reports.wording import answer_text, as_json, dollars, percent
from harness.results import QuestionGrade, Result
from harness.transcript import Call


def episode_text(sealed: Result) -> str:
    result = sealed.whole()
    lines = [
        f"{result.dataset}/{result.problem}, repeat {result.repeat}: {result.variant.name}",
        *(_conversation(result, result.conversation) if result.conversation else _single_question(result)),
        *_judgement(result),
    ]
    return "\n".join(lines)


def call_text(name: str, arguments: Any) -> str:
    if not isinstance(arguments, dict):
        return f"{name}({arguments})"
    return f"{name}({', '.join(f'{key}={as_json(value)}' for key, value in arguments.items())})"


def _single_question(result: Result) -> Iterator[str]:
    yield f"\nQuestion: {result.question or '(not in this run)'}"
    yield from _turns(result, 1, int(result.turns or 0), result.reply)


def _conversation(result: Result, questions: list[QuestionGrade]) -> Iterator[str]:
    first_turn = 1
    for number, asked in enumerate(questions, 1):
        yield f"\nQuestion {number}: {asked.question}"
        if asked.last_turn is None:
            yield "  (never asked)"
            continue
        yield from _turns(result, first_turn, asked.last_turn, asked.reply)
        if asked.correct is not None:
            yield f"  {'right' if asked.correct else 'wrong'}: {asked.grade_reason}"
        first_turn = asked.last_turn + 1


def _turns(result: Result, first: int, last: int, reply: str | None) -> Iterator[str]:
    for turn in range(first, last + 1):
        yield f"\nTurn {turn}"
        text = (result.turn_texts or {}).get(str(turn))
        calls = [(number, call) for number, call in enumerate(result.tool_calls or [], 1) if call.turn == turn]
        if text and text != reply:
            yield f"  says: {text}"
        for number, call in calls:
            yield from _call(result, number, call)
        if turn == last and reply == "" and not (text or calls):
            yield "  (an empty reply)"
    if reply:
        yield f"  reply: {reply}"


def _call(result: Result, number: int, call: Call) -> Iterator[str]:
    returned = "(no result was sent)" if call.result is None else as_json(call.result)
    mark = "   <-- first fault" if number == result.cause_call else ""
    yield f"  call {number}: {call_text(call.name, call.arguments)} = {returned}{mark}"
    if len(result.trace or []) < number or not result.trace:
        return
    trace = result.trace[number - 1]
    if known := [f"{name}: {source}" for name, source in trace.sources.items() if source]:
        yield f"          {'; '.join(known)}"
    for index, step in enumerate(trace.steps or [], 1):
        place = f"line {step.line}" if step.line else f"step {index}"
        is_marked = (number, index) == (result.cause_call, result.cause_step)
        yield f"          {place}: {step.text}{'   <-- here' if is_marked else ''}"


def _judgement(result: Result) -> Iterator[str]:
    if result.is_spared:
        yield "\nSpared: the decision was made without it."
        return
    if result.correct is None:
        yield f"\nNot scored ({result.outcome}): {result.error}"
        return
    yield f"\n{'Correct' if result.correct else 'Wrong'} ({result.outcome})"
    for label, value in _facts(result):
        if value:
            yield f"  {label}: {value}"


def _expected(result: Result) -> str:
    graded = result.conversation[result.failed_turn - 1] if result.conversation and result.failed_turn else result
    return "a reply that declines" if graded.declines else answer_text(graded.expected)


def _facts(result: Result) -> Iterator[tuple[str, object]]:
    if result.failed_turn:
        yield "failed at", f"question {result.failed_turn}"
    yield "error", result.error
    if result.api_retries:
        yield "retried", f"{result.api_retries:,} after {'; '.join(result.retried_errors or [])}"
    yield "extracted", result.extracted
    yield "expected", _expected(result)
    yield "grading", result.grade_reason
    if result.unsure:
        yield "unsure", "another reading of the reply would change this grade; `harness override` overrules it"
    if result.cause:
        yield "cause", f"{result.cause}: {result.cause_detail}"
    yield "the judge's opinion", result.explanation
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
