"""Each variant's figures."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from harness.results import VARIANT_PARTS, Row, VariantKey, variant_name, variant_of
from harness.stats.groups import ByProblem, accuracy, level_order, mean_of_known, scored_only, share, spread, tally

SPREADS = ("turns", "calls", "input_tokens", "output_tokens", "reasoning_tokens", "latency_s", "cost_usd")
RATES = (
    *("tool_step_share", "answer_from_tool", "min_turns", "parallel_turns", "wasted_calls", "failed_calls"),
    *("match_exact", "match_in_order", "match_any_order", "match_subset", "match_superset", "precision", "recall"),
)
_SEQUENCES_KEPT = 5


def summarise_variant(variant: VariantKey, everything: ByProblem, own_columns: Sequence[str]) -> dict[str, Any]:
    problems = scored_only(everything)
    rows = [row for repeats in problems.values() for row in repeats]
    all_rows = [row for repeats in everything.values() for row in repeats]
    # Problems with the same record count alike, and there are few distinct records.
    records = Counter([(len(repeats), sum([row["correct"] for row in repeats])) for repeats in problems.values()])
    ks = range(1, max((tries for tries, _ in records), default=0) + 1)
    spreads = {name: spread(rows, name) for name in SPREADS}
    cost, right = spreads["cost_usd"]["mean"], sum([row["correct"] for row in rows])
    return {
        **dict(zip(VARIANT_PARTS, variant, strict=True)),
        "episodes": len(all_rows),
        "unscored": len(all_rows) - len(rows),
        **accuracy(list(problems.values())),
        "pass_at_k": [1 - _all_of_k(records, k, lambda tries, right: tries - right) for k in ks],
        "pass_all_k": [_all_of_k(records, k, lambda tries, right: right) for k in ks],
        "flaky": [{"dataset": d, "problem": p} for (d, p), repeats in problems.items() if 0 < share(repeats) < 1],
        "outcomes": tally(all_rows, "outcome"),
        "causes": tally(rows, "cause"),
        **spreads,
        "cost_per_correct_usd": round(cost * len(rows) / right, 10) if cost is not None and right else None,
        "means": {name: mean_of_known(rows, name) for name in (*RATES, *own_columns)},
        "turn_counts": {str(turns): count for turns, count in sorted(tally(rows, "turns").items())},
        "sequences": _commonest_sequences(rows),
        "by_dataset": _breakdown(problems, lambda row: [row["dataset"]]),
        "by_tag": _breakdown(problems, lambda row: row.get("tags") or []),
        "by_difficulty": _breakdown(problems, lambda row: [] if row.get("difficulty") is None else [row["difficulty"]]),
    }


def _all_of_k(records: Counter[tuple[int, int]], k: int, counted: Callable[[int, int], int]) -> float:
    """The chance that k repeats, drawn without replacement, are all among those counted."""
    usable = [(tries, right, times) for (tries, right), times in records.items() if tries >= k]
    total = math.fsum(
        times * math.comb(counted(tries, right), k) / math.comb(tries, k) for tries, right, times in usable
    )
    return total / sum(times for _, _, times in usable)


def _commonest_sequences(rows: Sequence[Row]) -> list[dict[str, Any]]:
    right = tally((row for row in rows if row["correct"]), "sequence")
    return [
        {
            "sequence": sequence,
            "episodes": count,
            "share": count / len(rows),
            "accuracy": right.get(sequence, 0) / count,
        }
        for sequence, count in list(tally(rows, "sequence").items())[:_SEQUENCES_KEPT]
    ]


def _breakdown(problems: ByProblem, labels: Callable[[Row], Iterable[Any]]) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for repeats in problems.values():
        for label in labels(repeats[0]):
            groups[label].append(repeats)
    return [{"name": label, **accuracy(groups[label])} for label in sorted(groups, key=level_order)]


def unscored_groups(rows: Iterable[Row]) -> list[dict[str, Any]]:
    """Episodes that could not be scored, once for each cause, the commonest first."""
    groups: dict[tuple[str, str], dict[str, Any]] = {}
    for row in rows:
        if row["correct"] is None:
            key = row["outcome"], row.get("fault") or row.get("error") or "no reason was given"
            entry = {"outcome": key[0], "fault": key[1], "episodes": 0, "example": row.get("error") or key[1]}
            groups.setdefault(key, entry)["episodes"] += 1
    return sorted(groups.values(), key=lambda entry: -entry["episodes"])


def warnings_of(rows: Iterable[Row], variants: Iterable[dict[str, Any]]) -> list[str]:
    counts = Counter((variant_of(row), warning) for row in rows if row.get("warnings") for warning in row["warnings"])
    found = [
        f"{variant_name(variant)}: {warning} (in {count} of its episodes)."
        for (variant, warning), count in counts.items()
    ]
    return found + [
        f"{variant_name(variant_of(variant))} never called a tool. Check that tools reach this model."
        for variant in variants
        if variant["calls"]["mean"] == 0
    ]
