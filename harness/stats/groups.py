"""Results grouped by variant and by problem, and plain figures over a group."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from harness.results import ProblemKey, Row, VariantKey
from harness.stats.intervals import accuracy_interval

ByProblem = dict[ProblemKey, list[Row]]
_EFFORT_ORDER = (None, "none", "minimal", "low", "medium", "high", "xhigh", "max")  # for display alone


def group(rows: Iterable[Row]) -> dict[VariantKey, ByProblem]:
    groups: dict[VariantKey, ByProblem] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        groups[row["prompt"], row["model"], row["effort"]][row["dataset"], row["problem"]].append(row)
    return {variant: dict(groups[variant]) for variant in sorted(groups, key=_display_order)}


def _display_order(variant: VariantKey) -> tuple[str, str, int, str]:
    prompt, model, effort = variant
    return (model, prompt, _EFFORT_ORDER.index(effort) if effort in _EFFORT_ORDER else len(_EFFORT_ORDER), effort or "")


def scored_only(problems: ByProblem) -> ByProblem:
    kept = ((key, [row for row in rows if row["correct"] is not None]) for key, rows in problems.items())
    return {key: rows for key, rows in kept if rows}


def share(rows: Sequence[Row]) -> float:
    return float(sum([row["correct"] for row in rows]) / len(rows))


def accuracy(problems: Sequence[Sequence[Row]]) -> dict[str, Any]:
    """Each problem weighs the same, however many of its repeats were scored."""
    if not problems:
        return {"problems": 0, "accuracy": None, "low": None, "high": None}
    mean, low, high = accuracy_interval([share(rows) for rows in problems], sum(map(len, problems)))
    return {"problems": len(problems), "accuracy": mean, "low": round(low, 8), "high": round(high, 8)}


def mean_of(rows: Iterable[Row], name: str) -> float | None:
    """None if any value is unknown: a mean of the rest would pass for the whole."""
    values: list[Any] = [row.get(name) for row in rows]
    return None if not values or None in values else round(math.fsum(values) / len(values), 10)


def mean_of_known(rows: Iterable[Row], name: str) -> float | None:
    values = [value for row in rows if isinstance(value := row.get(name), int | float)]
    return round(math.fsum(values) / len(values), 6) if values else None


def spread(rows: Sequence[Row], name: str) -> dict[str, float | None]:
    """The median and p95 are of the episodes where the value is known."""
    values = sorted([value for row in rows if (value := row.get(name)) is not None])

    def quantile(part: float) -> float | None:
        if not values:
            return None
        index, rest = divmod(part * (len(values) - 1), 1)
        below, above = values[int(index)], values[min(int(index) + 1, len(values) - 1)]
        return float(round(below + rest * (above - below), 10))

    mean = round(math.fsum(values) / len(values), 10) if values and len(values) == len(rows) else None
    return {"mean": mean, "median": quantile(0.5), "p95": quantile(0.95), "unknown": len(rows) - len(values)}


def tally(rows: Iterable[Row], name: str) -> dict[Any, int]:
    counts = Counter([row.get(name) for row in rows])
    counts.pop(None, None)
    return dict(counts.most_common())


def level_order(level: Any) -> tuple[bool, Any]:
    return (True, level) if isinstance(level, str) else (False, level)
