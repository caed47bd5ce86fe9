"""Whether each variant passes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from harness.names import VariantKey
from harness.results import Result
from harness.stats.compare import Comparison, Comparisons, Verdict
from harness.stats.groups import ByProblem, Groups, episodes_of, mean_of, mean_of_known, scored_only, share
from harness.stats.summary import RATES

# Unlike a rate, which some problems lack by nature, these must be known for every episode.
_AMOUNTS = ("turns", "calls", "input_tokens", "output_tokens", "reasoning_tokens", "latency_s", "cost_usd")
SCORES_WITH_A_MEAN = (*RATES, "repeated_calls", "unused_calls", *_AMOUNTS)


@dataclass(frozen=True)
class Limit:
    """The bound that `key` of the gate sets on the mean of `figure`."""

    key: str
    figure: str
    bound: float
    is_floor: bool

    @property
    def is_on_accuracy(self) -> bool:
        return self.key == "min_accuracy"

    def allows(self, mean: float) -> bool:
        return round(mean, 12) >= self.bound if self.is_floor else mean <= self.bound


@dataclass(frozen=True)
class Gate:
    """The suite's [gate] table, with its defaults. `accept` has a reason for each comparison's code."""

    margin: float = 0.02
    min_accuracy: float | None = None
    max_mean_turns: float | None = None
    max_mean_cost_usd: float | None = None
    strict: bool = False
    min_paired: float = 0.5
    max_certain_breaks: int | None = None
    min_means: Mapping[str, float] = field(default_factory=dict)
    accept: Mapping[str, str] = field(default_factory=dict)

    @property
    def limits(self) -> list[Limit]:
        limits = []
        if self.min_accuracy is not None:
            limits.append(Limit("min_accuracy", "accuracy", self.min_accuracy, is_floor=True))
        if self.max_mean_turns is not None:
            limits.append(Limit("max_mean_turns", "turns", self.max_mean_turns, is_floor=False))
        if self.max_mean_cost_usd is not None:
            limits.append(Limit("max_mean_cost_usd", "cost_usd", self.max_mean_cost_usd, is_floor=False))
        for name, least in self.min_means.items():
            limits.append(Limit(f"min_means.{name}", name, least, is_floor=True))
        return limits

    def for_shard(self) -> "Gate":
        """A shard is too small a sample to hold to the suite's limits: the merged run is."""
        return Gate(margin=self.margin, strict=self.strict, min_paired=0, accept=self.accept)


class Breach(StrEnum):
    TOO_FEW_PAIRED = "too_few_paired"
    REGRESSED = "regressed"
    STRICT = "strict"
    CERTAIN_BREAKS = "certain_breaks"
    LOW_ACCURACY = "low_accuracy"
    LOW_MEAN = "low_mean"
    HIGH_MEAN = "high_mean"
    UNKNOWN_MEAN = "unknown_mean"


@dataclass
class Failure:
    """`value` of `figure` broke the `limit` that `key` sets. For an unknown mean, `value` counts episodes.

    A failure against the baseline has its `comparison`.
    """

    breach: Breach
    comparison: Comparison | None = None
    figure: str = ""
    value: float = 0
    key: str = ""
    limit: float = 0


@dataclass
class Acceptance:
    """A failure that the suite accepts on purpose."""

    failure: Failure
    why: str


@dataclass
class Judgement:
    variant: VariantKey
    failures: list[Failure]
    accepted: list[Acceptance]


def judge(groups: Groups, compared: Comparisons | None, gate: Gate) -> list[Judgement]:
    """Empty where there is neither a baseline nor a limit."""
    if compared is None and not gate.limits:
        return []
    against_baseline: dict[VariantKey, list[Failure]] = defaultdict(list)
    accepted: dict[VariantKey, list[Acceptance]] = defaultdict(list)
    for comparison in compared.comparisons if compared else []:
        for failure in _against_baseline(comparison, gate):
            if why := gate.accept.get(comparison.code):
                accepted[comparison.new].append(Acceptance(failure, why))
            else:
                against_baseline[comparison.new].append(failure)
    return [
        Judgement(variant, [*against_baseline[variant], *_against_limits(problems, gate.limits)], accepted[variant])
        for variant, problems in groups.items()
    ]


def _against_baseline(comparison: Comparison, gate: Gate) -> Iterator[Failure]:
    paired_share = comparison.pairable / comparison.baseline_problems
    if paired_share < gate.min_paired:
        yield Failure(Breach.TOO_FEW_PAIRED, comparison, value=paired_share, key="min_paired", limit=gate.min_paired)
    if comparison.verdict is Verdict.REGRESSED:
        yield Failure(Breach.REGRESSED, comparison)
    elif gate.strict and comparison.broke:
        yield Failure(Breach.STRICT, comparison)
    if gate.max_certain_breaks is not None and len(comparison.certainly_broke) > gate.max_certain_breaks:
        yield Failure(Breach.CERTAIN_BREAKS, comparison, key="max_certain_breaks", limit=gate.max_certain_breaks)


def _against_limits(everything: ByProblem, limits: Sequence[Limit]) -> Iterator[Failure]:
    problems = scored_only(everything) if limits else {}
    if not problems:
        return  # its unscored episodes already fail the run
    for limit in limits:
        if failure := against_limit(problems, limit):
            yield failure


def against_limit(problems: ByProblem, limit: Limit) -> Failure | None:
    """`problems` are scored."""
    episodes = episodes_of(problems.values())
    if limit.is_on_accuracy:
        mean, breach = mean_of([share(repeats) for repeats in problems.values()]), Breach.LOW_ACCURACY
    else:
        mean, breach = _mean(episodes, limit.figure), Breach.LOW_MEAN if limit.is_floor else Breach.HIGH_MEAN
    if mean is None:
        unknown = sum(not isinstance(result.score(limit.figure), int | float) for result in episodes)
        return Failure(Breach.UNKNOWN_MEAN, None, limit.figure, unknown, limit.key, limit.bound)
    return None if limit.allows(mean) else Failure(breach, None, limit.figure, mean, limit.key, limit.bound)


def _mean(episodes: Sequence[Result], figure: str) -> float | None:
    """A score is passed over where it does not apply, and unknown where its scorer failed."""
    values = [result.score(figure) for result in episodes]
    if figure in _AMOUNTS:
        return mean_of(values)
    lacking = [result for result, value in zip(episodes, values, strict=True) if value is None]
    if figure not in SCORES_WITH_A_MEAN and any(result.scorer_errors for result in lacking):
        return None
    return mean_of_known(values)
