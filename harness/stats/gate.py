"""Whether each variant passes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from harness.names import VariantKey
from harness.stats.compare import Comparison, Comparisons, Verdict
from harness.stats.groups import Spread
from harness.stats.summary import VariantSummary


@dataclass(frozen=True)
class Gate:
    """The suite's [gate] table, with its defaults."""

    margin: float = 0.02
    min_accuracy: float | None = None
    max_mean_turns: float | None = None
    max_mean_cost_usd: float | None = None
    strict: bool = False

    @property
    def has_limits(self) -> bool:
        return any(limit is not None for limit in (self.min_accuracy, self.max_mean_turns, self.max_mean_cost_usd))

    def for_shard(self) -> "Gate":
        """A shard is too small a sample to hold to the suite's limits: the merged run is."""
        return Gate(margin=self.margin, strict=self.strict)


class Breach(StrEnum):
    REGRESSED = "regressed"
    STRICT = "strict"
    LOW_ACCURACY = "low_accuracy"
    HIGH_MEAN = "high_mean"
    UNKNOWN_MEAN = "unknown_mean"


@dataclass
class Failure:
    """`value` of `figure` broke the `limit` that `key` sets. For an unknown mean, `value` counts episodes."""

    breach: Breach
    problems: Sequence[str] = ()
    figure: str = ""
    value: float = 0
    key: str = ""
    limit: float = 0


@dataclass
class Judgement:
    variant: VariantKey
    failures: list[Failure]


def judge(variants: Sequence[VariantSummary], compared: Comparisons | None, gate: Gate) -> list[Judgement]:
    """Empty where there is neither a baseline nor a limit."""
    if compared is None and not gate.has_limits:
        return []
    against_baseline: dict[VariantKey, list[Failure]] = defaultdict(list)
    for comparison in compared.comparisons if compared else []:
        against_baseline[comparison.new] += _against_baseline(comparison, gate)
    return [
        Judgement(each.variant, [*against_baseline[each.variant], *_against_limits(each, gate)]) for each in variants
    ]


def _against_baseline(comparison: Comparison, gate: Gate) -> Iterator[Failure]:
    if comparison.verdict is Verdict.REGRESSED:
        yield Failure(Breach.REGRESSED, comparison.broke)
    elif gate.strict and comparison.broke:
        yield Failure(Breach.STRICT, comparison.broke)


def _against_limits(summary: VariantSummary, gate: Gate) -> Iterator[Failure]:
    if summary.accuracy is None:
        return  # its unscored episodes already fail the run
    if gate.min_accuracy is not None and round(summary.accuracy, 12) < gate.min_accuracy:
        yield Failure(Breach.LOW_ACCURACY, value=summary.accuracy, key="min_accuracy", limit=gate.min_accuracy)
    yield from _against_maximum("turns", summary.turns, gate.max_mean_turns)
    yield from _against_maximum("cost_usd", summary.cost_usd, gate.max_mean_cost_usd)


def _against_maximum(figure: str, spread: Spread, most: float | None) -> Iterator[Failure]:
    if most is None:
        return
    key = f"max_mean_{figure}"
    if spread.mean is None:
        yield Failure(Breach.UNKNOWN_MEAN, figure=figure, value=spread.unknown, key=key, limit=most)
    elif spread.mean > most:
        yield Failure(Breach.HIGH_MEAN, figure=figure, value=spread.mean, key=key, limit=most)


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")
