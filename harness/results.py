"""One episode's results, as every later stage holds them."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

Row = dict[str, Any]
VariantKey = tuple[str, str, str | None]  # prompt, model, effort
ProblemKey = tuple[str, str]  # dataset, problem

VARIANT_PARTS = ("prompt", "model", "effort")
IDENTITY = ("dataset", "problem", *VARIANT_PARTS, "repeat")
_BULKY = ("tool_calls", "trace", "turn_texts", "steps_without_tools")
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Result(NamedTuple):
    """`line` is the line of results.jsonl. `row` lacks the transcript, which is far smaller as text."""

    line: str
    row: Row

    @classmethod
    def of(cls, row: Row) -> "Result":
        return cls(_encode(row), without_transcript(row))

    def whole(self) -> Row:
        return dict(json.loads(self.line))


def without_transcript(row: Row) -> Row:
    for name in _BULKY:
        row.pop(name, None)
    return row


def identity_of(row: Row) -> tuple[Any, ...]:
    return tuple(row[name] for name in IDENTITY)


def variant_of(row: Mapping[str, Any]) -> VariantKey:
    return row["prompt"], row["model"], row["effort"]


def problem_of(row: Row) -> ProblemKey:
    return row["dataset"], row["problem"]


def variant_name(variant: VariantKey) -> str:
    prompt, model, effort = variant
    return f"{model} / {prompt}" + (f" / {effort}" if effort is not None else "")


def place_of(result: Result) -> tuple[Any, ...]:
    """The order of results.jsonl. It comes from names alone, so that shards merge into the same file."""
    row = result.row
    return (row["dataset"], _natural(row["problem"]), row["model"], row["prompt"], row["effort"] or "", row["repeat"])


@lru_cache(maxsize=64)
def _natural(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name
