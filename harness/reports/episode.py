"""An episode as plain text."""

from collections.abc import Iterator
from typing import Any

from harness.reports.wording import as_json, dollars, percent
from harness.results import Row, variant_name, variant_of


def episode_text(row: Row) -> str:
    return "\n".join(_episode_lines(row))


def call_text(name: str, arguments: Any) -> str:
    if not isinstance(arguments, dict):
        return f"{name}({arguments})"
    return f"{name}({', '.join(f'{key}={as_json(value)}' for key, value in arguments.items())})"


def _episode_lines(row: Row) -> Iterator[str]:
    yield f"{row['dataset']}/{row['problem']}, repeat {row['repeat']}: {variant_name(variant_of(row))}"
    yield f"\nQuestion: {row.get('question') or '(not in this run)'}"
    calls, trace = row.get("tool_calls") or [], row.get("trace") or []
    for turn in range(1, (row.get("turns") or 0) + 1):
        yield f"\nTurn {turn}"
        if text := (row.get("turn_texts") or {}).get(str(turn)):
            yield f"  says: {text}"
        for number, call in enumerate(calls, 1):
            if call["turn"] == turn:
                result = "(no result was sent)" if call["result"] is None else as_json(call["result"])
                mark = "   <-- first fault" if number == row.get("cause_call") else ""
                yield f"  call {number}: {call_text(call['name'], call['arguments'])} = {result}{mark}"
                sources = trace[number - 1]["sources"] if trace else {}
                if known := [f"{name}: {source}" for name, source in sources.items() if source]:
                    yield f"          {'; '.join(known)}"
    if row.get("reply"):
        yield f"  reply: {row['reply']}"
    if row["correct"] is None:
        yield f"\nNot scored ({row.get('outcome')}): {row.get('error')}"
        return
    expected = row.get("expected")
    yield f"\n{'Correct' if row['correct'] else 'Wrong'} ({row.get('outcome', 'answered')})"
    facts = {
        "extracted": row.get("extracted"),
        "expected": ", ".join(map(str, expected)) if isinstance(expected, list) else expected,
        "grading": row.get("grade_reason"),
        "cause": row.get("cause") and f"{row['cause']}: {row.get('cause_detail')}",
        "turns": row.get("min_turns") and f"{row['turns']} (the fewest with tools is {row['min_turns']})",
        "steps with tools": row.get("tool_step_share") is not None and percent(row["tool_step_share"]),
        "without tools": "; ".join(row.get("steps_without_tools") or []),
        "sequence": row.get("first_difference") or (row.get("match_exact") and "as expected"),
        "wasted calls": row.get("wasted_calls"),
        "tokens": row.get("input_tokens") and f"{row['input_tokens']} in, {row.get('output_tokens')} out",
        "cost": row.get("cost_usd") and dollars(row["cost_usd"]),
    }
    yield from (f"  {label}: {value}" for label, value in facts.items() if value)
