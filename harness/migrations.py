"""Old file formats, converted as they are read. Plain data goes in and comes out, and no other code knows of them."""

from collections.abc import Set
from typing import Any

Data = dict[str, Any]

# Runs
#
# Format 1 was written by two releases, and its lines name no version. A user's scores stand beside the fields, so
# one of them may have a name that has since become a field. It gets the prefix `own_`.

_FIRST_RELEASE_FIELDS = frozenset(
    (
        *("dataset", "problem", "prompt", "model", "effort", "repeat", "question", "expected", "tags", "difficulty"),
        *("outcome", "correct", "extracted", "grade_reason", "reply", "cause", "cause_call", "cause_detail"),
        *("turns", "min_turns", "parallel_turns", "calls", "failed_calls", "wasted_calls", "repeated_calls"),
        *("unused_calls", "tool_step_share", "steps_without_tools", "answer_from_tool", "sequence", "match_exact"),
        *("match_in_order", "match_any_order", "match_subset", "match_superset", "precision", "recall"),
        *("first_difference", "input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens", "cost_usd"),
        *("latency_s", "tool_calls", "trace", "turn_texts", "fault", "error", "warnings"),
    )
)
_SECOND_RELEASE_FIELDS = _FIRST_RELEASE_FIELDS | {
    *("group", "tolerance", "choices", "declines", "unsure", "graded_by", "conversation", "failed_turn"),
    *("cause_step", "last_turn_tokens", "scorer_errors"),
}


def upgrade_result(line: Data, fields: Set[str]) -> Data:
    """A line of results.jsonl, given today's `fields`. One that needs no change is returned itself."""
    if isinstance(line.get("format_version"), int):
        return line
    for released in (_SECOND_RELEASE_FIELDS, _FIRST_RELEASE_FIELDS):
        if line.keys() >= released:
            taken = (line.keys() - released) & fields
            return {**_as_own(line, taken), "format_version": 2} if taken else line
    return line  # another tool wrote it


def upgrade_summary(summary: Data, fields: Set[str]) -> Data:
    """A summary.json. Its gate names scores as its results do."""
    if summary.get("format_version", 1) > 1:
        return summary
    match summary:
        case {"context": {"gate": {"min_means": dict(limits)} as gate} as context}:
            limits = _as_own(limits, fields - _SECOND_RELEASE_FIELDS)
            return {**summary, "context": {**context, "gate": {**gate, "min_means": limits}}}
    return summary


def _as_own(scores: Data, taken: Set[str]) -> Data:
    return {f"own_{name}" if name in taken else name: value for name, value in scores.items()}


# Cassettes
#
# Format 1 holds each request whole, which format 2 allows too. It has real encrypted reasoning, and may have secrets.
# Neither release noted a cassette's `server`, so only the address in its requests is known. Programs written for the
# first release record again on a loopback server whose port changes at each run, and expect no call.


def upgrade_cassette(metadata: Data) -> Data:
    """The `metadata` of a cassette. Its interactions never need a change."""
    if metadata.get("harness_format", 1) == 1:
        return {**metadata, "harness_format": 2, "redacted": False, "server": {"any_port": True}}
    return {"server": {}, **metadata}


def unfinished_turn_file(name_digest: str, turn: int | str) -> str:
    """The first release kept an unfinished recording in the cache's folder, as a cassette for each turn."""
    return f"{name_digest}.{turn}.partial"
