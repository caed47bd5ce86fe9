"""Paired comparison of two sets of results."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from harness.errors import HarnessError, suggest
from harness.results import VARIANT_PARTS, ProblemKey, Row, VariantKey, variant_name
from harness.stats.groups import ByProblem, mean_of, scored_only, share, tally
from harness.stats.intervals import Difference, Paired

DEFAULT_MARGIN = 0.02
_MARKS_OF_A_RECORDING = ("repeat", "correct", "reply", "turns", "input_tokens", "output_tokens", "latency_s")

Groups = Mapping[VariantKey, ByProblem]


@dataclass(frozen=True)
class Pairing:
    """Which variants to set against which, as in base={"prompt": "a"}, new={"prompt": "b"}.

    Variants pair by the parts of their names that neither side mentions. `comparisons` is the
    number to correct for, where these pairs are only some of those judged together.
    """

    base: Mapping[str, str] = field(default_factory=dict)
    new: Mapping[str, str] = field(default_factory=dict)
    comparisons: int = 1

    def pairs(self, base: list[VariantKey], new: list[VariantKey]) -> list[tuple[VariantKey, VariantKey]]:
        free = [index for index, part in enumerate(VARIANT_PARTS) if part not in self.base and part not in self.new]
        pairs = [
            (old, candidate)
            for candidate in _chosen(new, self.new, "new run")
            for old in _chosen(base, self.base, "baseline")
            if all(old[index] == candidate[index] for index in free)
        ]
        if not pairs:
            names = ["; ".join(map(variant_name, side[:6])) for side in (base, new)]
            raise HarnessError(
                "nothing to compare: no variant has the same name on both sides.\n"
                f"  baseline: {names[0]}\n  new: {names[1]}\n"
                "Set one against another with --from and --to, as in --from model=OLD --to model=NEW."
            )
        return pairs


def _chosen(variants: list[VariantKey], wanted: Mapping[str, str], side: str) -> list[VariantKey]:
    for part, name in wanted.items():
        names = [variant[VARIANT_PARTS.index(part)] or "unset" for variant in variants]
        if name not in names:
            raise HarnessError(f"the {side} has no {part} `{name}`. {suggest(name, names)}")
        variants = [variant for variant, own in zip(variants, names, strict=True) if own == name]
    return variants


def compare(base: Groups, new: Groups, pairing: Pairing, margin: float) -> dict[str, Any]:
    """A pair of variants that shares no scored problem is listed under `empty`, and has no verdict."""
    pairs = pairing.pairs(list(base), list(new))
    if base is new and not (pairs := [(old, candidate) for old, candidate in pairs if old != candidate]):
        raise HarnessError("within one run, say what to compare, as in --from prompt=OLD --to prompt=NEW")
    count = max(len(pairs), pairing.comparisons)
    outcomes = [(pair, _compare_pair(*pair, base[pair[0]], new[pair[1]], margin, count)) for pair in pairs]
    by_name = not (pairing.base or pairing.new)
    return {
        "margin": margin,
        "comparisons": [comparison for _, comparison in outcomes if comparison],
        "empty": [variant_name(pair[1]) for pair, comparison in outcomes if not comparison],
        "baseline_unscored": sum(
            row["correct"] is None
            for old, candidate in pairs
            for key in base[old].keys() & new[candidate].keys()
            for row in base[old][key]
        ),
        "variants_added": [variant_name(v) for v in new if by_name and v not in base],
        "variants_removed": [variant_name(v) for v in base if by_name and v not in new],
    }


def _compare_pair(
    old: VariantKey, candidate: VariantKey, base: ByProblem, new: ByProblem, margin: float, comparisons: int
) -> dict[str, Any] | None:
    before, after = scored_only(base), scored_only(new)
    common = [key for key in new if key in base]
    edited = {key for key in common if _was_edited(base[key][0], new[key][0])}
    paired = [key for key in common if key not in edited and key in before and key in after]
    if not paired:
        return None
    changes = {key: round(share(after[key]) - share(before[key]), 12) for key in paired}
    test = Paired(list(changes.values()), comparisons)
    difference = test.difference()
    same = old == candidate and all(_marks(before[key]) == _marks(after[key]) for key in paired)
    sides = [[row for key in paired for row in side[key]] for side in (before, after)]
    name_of = _problem_namer([*base, *new])
    comparison = {
        "base": dict(zip(VARIANT_PARTS, old, strict=True)),
        "new": dict(zip(VARIANT_PARTS, candidate, strict=True)),
        "verdict": "unchanged" if same else verdict_of(difference, margin),
        "problems": len(paired),
        "accuracy": _shift(sum(share(side[key]) for key in paired) / len(paired) for side in (before, after)),
        "difference": difference.mean,
        "low": round(difference.low, 8),
        "high": round(difference.high, 8),
        "p_value": float(f"{difference.p_value:.8g}"),
        "broke": [name_of(key) for key, change in changes.items() if change < 0],
        "fixed": [name_of(key) for key, change in changes.items() if change > 0],
        "added": [name_of(key) for key in new if key not in base],
        "removed": [name_of(key) for key in base if key not in new],
        "edited": [name_of(key) for key in common if key in edited],
        "unscored": [name_of(key) for key in common if key not in edited and key not in changes],
        "unscored_episodes": _shift(
            sum(r["correct"] is None for rows in s.values() for r in rows) for s in (base, new)
        ),
        "causes": _shift(tally(rows, "cause") for rows in sides),
        **{name: _shift(mean_of(rows, name) for rows in sides) for name in ("turns", "output_tokens", "cost_usd")},
        "more_problems": None,
    }
    if comparison["verdict"] == "inconclusive":
        ways = [
            test.problems_to_show(0),
            test.problems_to_show(-margin, margin) if abs(difference.mean) < margin else None,
        ]
        comparison["more_problems"] = more_problems(min(filter(None, ways), default=None), len(paired))
    return comparison | {"sentence": _sentence(comparison, margin)}


def verdict_of(difference: Difference, margin: float) -> str:
    if difference.high < 0 or difference.low > 0:
        return "regressed" if difference.high < 0 else "improved"
    return "equivalent" if -margin < difference.low and difference.high < margin else "inconclusive"


def more_problems(needed: int | None, present: int) -> int | None:
    """Rounded to two digits, since it is only an estimate. The exact test needs a little more than the score test."""
    return (
        None
        if needed is None
        else int(float(f"{max(needed - present, present // 2 if needed <= present else 1, 1):.2g}"))
    )


def would_settle(more: int) -> str:
    return f"About {more:,} more problem{'s' * (more != 1)} would settle it."


def _was_edited(old: Row, new: Row) -> bool:
    return any(old.get(n) != new.get(n) and None not in (old.get(n), new.get(n)) for n in ("question", "expected"))


def _marks(rows: list[Row]) -> list[list[Any]]:
    return [[row.get(name) for name in _MARKS_OF_A_RECORDING] for row in rows]


def _shift(values: Any) -> dict[str, Any]:
    return dict(zip(("base", "new"), values, strict=True))


def _problem_namer(keys: list[ProblemKey]) -> Any:
    """A problem goes by its id, with its dataset in front only where two datasets use that id."""
    datasets: dict[str, str] = {}
    shared = {problem for dataset, problem in keys if datasets.setdefault(problem, dataset) != dataset}
    return lambda key: f"{key[0]}/{key[1]}" if key[1] in shared else key[1]


def points(fraction: float) -> str:
    return f"{100 * fraction:+.1f}".replace("-0.0", "+0.0")


def pair_name(comparison: Mapping[str, Any]) -> str:
    old, new = (variant_name(tuple(comparison[side].values())) for side in ("base", "new"))
    return new if old == new else f"{new} against {old}"


def _sentence(comparison: Mapping[str, Any], margin: float) -> str:
    before, after = (f"{value:.1%}" for value in comparison["accuracy"].values())
    count = f"{comparison['problems']:,} problem{'s' * (comparison['problems'] != 1)}"
    figures = (
        f"{before} to {after} on {count} ({points(comparison['difference'])} points, interval "
        f"{points(comparison['low'])} to {points(comparison['high'])}, p = {comparison['p_value']:.2g})"
    )
    more = comparison["more_problems"]
    return (
        f"{pair_name(comparison)} "
        + {
            "unchanged": f"is unchanged: the same episodes, {after} on {count}.",
            "regressed": f"regressed: accuracy fell from {figures}.",
            "improved": f"improved: accuracy rose from {figures}.",
            "equivalent": f"is equivalent, within {100 * margin:g} points: accuracy went from {figures}.",
            "inconclusive": f"is inconclusive: accuracy went from {figures}. "
            + (would_settle(more) if more else "With a margin of zero, no number of problems would settle it."),
        }[comparison["verdict"]]
    )
