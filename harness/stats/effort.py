"""Which reasoning effort is worth paying for."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise

from harness.names import ProblemKey
from harness.stats.clusters import Clusters
from harness.stats.compare import more_problems
from harness.stats.groups import (
    MOST_LEVELS,
    Accuracy,
    ByProblem,
    Groups,
    Level,
    accuracy,
    episodes_of,
    level_order,
    mean_of,
    scored_only,
)
from harness.stats.intervals import PLAIN, Paired
from harness.stats.matchup import Matchup

Effort = str | None
Efforts = dict[Effort, ByProblem]


class Measure(StrEnum):
    """What efforts are ranked by."""

    COST = "cost_usd"
    TOKENS = "output_tokens"


@dataclass
class EffortFigures(Accuracy):
    effort: Effort
    cost_usd: float | None
    output_tokens: float | None
    latency_s: float | None
    cost_per_correct_usd: float | None


@dataclass
class Step:
    """What going from one effort to the next dearer one buys and costs."""

    from_: Effort
    to: Effort
    gain: float
    low: float
    high: float
    extra_cost_usd: float | None
    extra_output_tokens: float | None


@dataclass
class Advice:
    """`efforts` are the cheapest first, and empty where no two can be compared.

    `good` are shown to be within the margin of every other, and `worse` to be behind some other.
    """

    problems: int
    recommended: Effort = None
    decided: bool = False
    more_problems: int | None = None
    measure: Measure | None = None
    efforts: list[EffortFigures] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    good: list[Effort] = field(default_factory=list)
    worse: list[Effort] = field(default_factory=list)


@dataclass
class EffortAdvice:
    """For one model and prompt. The efforts in `left_out` have no scored episode."""

    prompt: str
    model: str
    overall: Advice
    by_difficulty: dict[Level, Advice]
    left_out: list[Effort]


def effort_advice(groups: Groups, margin: float, clusters: Clusters) -> list[EffortAdvice]:
    """Advice for each model and prompt that has two efforts or more."""
    families: dict[tuple[str, str], Efforts] = defaultdict(dict)
    for variant, problems in groups.items():
        families[variant.prompt, variant.model][variant.effort] = problems
    return [
        _advise_family(prompt, model, efforts, margin, clusters)
        for (prompt, model), efforts in families.items()
        if len(efforts) > 1
    ]


def _advise_family(prompt: str, model: str, all_efforts: Efforts, margin: float, clusters: Clusters) -> EffortAdvice:
    """On the problems that all of the efforts scored."""
    efforts = {effort: scored for effort, problems in all_efforts.items() if (scored := scored_only(problems))}
    first = next(iter(efforts.values()), {})
    keys = [key for key in first if all(key in problems for problems in efforts.values())]
    levels = defaultdict(list)
    for key in keys:
        if (level := first[key][0].difficulty) is not None:
            levels[level].append(key)
    shown = sorted(levels, key=level_order) if 1 < len(levels) <= MOST_LEVELS else []
    return EffortAdvice(
        prompt,
        model,
        overall=_advise(efforts, keys, margin, clusters),
        by_difficulty={level: _advise(efforts, levels[level], margin, clusters) for level in shown},
        left_out=[effort for effort in all_efforts if effort not in efforts],
    )


def _advise(efforts: Efforts, keys: list[ProblemKey], margin: float, clusters: Clusters) -> Advice:
    if len(efforts) < 2 or not keys:
        return Advice(len(keys))
    measure, figures = _cheapest_first(
        [_figures(effort, problems, keys, clusters) for effort, problems in efforts.items()]
    )
    ranked = [each.effort for each in figures]

    def paired(a: Effort, b: Effort, comparisons: int) -> Paired:
        return Matchup(efforts[b], efforts[a], keys, clusters, PLAIN.shared_by(comparisons)).test

    # The best in this sample may not be the best in truth, so each effort is set against every other.
    tests = {a: [paired(a, b, len(ranked) - 1) for b in ranked if b != a] for a in ranked}
    gaps = {effort: [test.difference() for test in tests[effort]] for effort in ranked}
    good = [effort for effort in ranked if all(gap.low > -margin for gap in gaps[effort])]
    worse = [effort for effort in ranked if any(gap.high < 0 for gap in gaps[effort])]
    decided = bool(good) and all(effort in worse for effort in ranked[: ranked.index(good[0])])
    return Advice(
        problems=len(keys),
        recommended=good[0] if good else None,
        decided=decided,
        more_problems=None if decided else more_problems(_problems_to_decide(tests, margin), len(keys)),
        measure=measure,
        efforts=figures,
        steps=[_step(lower, higher, paired(higher.effort, lower.effort, 1)) for lower, higher in pairwise(figures)],
        good=good,
        worse=worse,
    )


def _cheapest_first(figures: list[EffortFigures]) -> tuple[Measure | None, list[EffortFigures]]:
    if all(each.cost_usd is not None for each in figures):
        return Measure.COST, sorted(figures, key=lambda each: each.cost_usd or 0)
    if all(each.output_tokens is not None for each in figures):
        return Measure.TOKENS, sorted(figures, key=lambda each: each.output_tokens or 0)
    return None, figures


def _problems_to_decide(tests: dict[Effort, list[Paired]], margin: float) -> int | None:
    """The fewest that would show some effort good enough and each cheaper one worse, if results went on like this."""
    fewest, to_rule_out_cheaper = math.inf, 0.0
    for effort in tests:  # cheapest first
        to_be_good = max(_problems_to_exceed(test, -margin) for test in tests[effort])
        to_be_worse = min(_problems_to_trail(test) for test in tests[effort])
        fewest = min(fewest, max(to_be_good, to_rule_out_cheaper))
        to_rule_out_cheaper = max(to_rule_out_cheaper, to_be_worse)
    return None if fewest == math.inf else int(fewest)


def _problems_to_exceed(test: Paired, bound: float) -> float:
    return (test.problems_to_show(bound) or math.inf) if test.mean > bound else math.inf


def _problems_to_trail(test: Paired) -> float:
    return (test.problems_to_show(0) or math.inf) if test.mean < 0 else math.inf


def _figures(effort: Effort, problems: ByProblem, keys: list[ProblemKey], clusters: Clusters) -> EffortFigures:
    episodes = episodes_of(problems[key] for key in keys)
    found = accuracy({key: problems[key] for key in keys}, clusters)
    cost = mean_of([result.cost_usd for result in episodes])
    return EffortFigures(
        **vars(found),
        effort=effort,
        cost_usd=cost,
        output_tokens=mean_of([result.output_tokens for result in episodes]),
        latency_s=mean_of([result.latency_s for result in episodes]),
        cost_per_correct_usd=round(cost / found.accuracy, 10) if cost is not None and found.accuracy else None,
    )


def _step(lower: EffortFigures, higher: EffortFigures, test: Paired) -> Step:
    gain = test.difference()
    return Step(
        from_=lower.effort,
        to=higher.effort,
        gain=gain.mean,
        low=round(gain.low, 8),
        high=round(gain.high, 8),
        extra_cost_usd=_extra(lower.cost_usd, higher.cost_usd),
        extra_output_tokens=_extra(lower.output_tokens, higher.output_tokens),
    )


def _extra(lower: float | None, higher: float | None) -> float | None:
    return None if lower is None or higher is None else round(higher - lower, 10)
