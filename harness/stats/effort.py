"""Which reasoning effort is worth paying for."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from harness.names import ProblemKey, VariantKey
from harness.stats.clusters import Clusters
from harness.stats.groups import MOST_LEVELS, ByProblem, Groups, Level, effort_rank, level_order, mean_of
from harness.stats.selection import Choice, Contest, Figures, Measure, choose, contest_of

Effort = str | None

_FEWEST_TO_COMPARE_LENGTHS = 8
_LEAST_REAL_STEP = math.log(1.3)  # an effort that works changes the tokens by more than this
_NO_STEP = math.log(1.03)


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
    """`efforts` are the cheapest first, and empty where no two can be compared. `worse` are behind some other."""

    choice: Choice
    efforts: list[Figures] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    worse: list[Effort] = field(default_factory=list)

    @property
    def provisional(self) -> Effort:
        """The effort to use for now."""
        return self.choice.variant.effort

    @property
    def recommended(self) -> Effort:
        """The cheapest that is shown to be good enough, if any is."""
        return self.provisional if self.efforts and self.choice.is_good else None

    @property
    def decided(self) -> bool:
        return bool(self.efforts) and self.choice.decided

    @property
    def measure(self) -> Measure | None:
        return self.choice.measure if self.efforts else None


@dataclass
class EffortAdvice:
    """For one model and prompt. The efforts in `left_out` have no scored episode.

    Each list in `alike` has efforts that the server seems to treat as one.
    """

    prompt: str
    model: str
    overall: Advice
    by_difficulty: dict[Level, Advice]
    left_out: list[Effort]
    alike: list[list[Effort]]


def effort_advice(groups: Groups, margin: float, clusters: Clusters) -> list[EffortAdvice]:
    """Advice for each model and prompt that has two efforts or more."""
    families: dict[tuple[str, str], dict[VariantKey, ByProblem]] = defaultdict(dict)
    for variant, problems in groups.items():
        families[variant.prompt, variant.model][variant] = problems
    return [_advise_family(efforts, margin, clusters) for efforts in families.values() if len(efforts) > 1]


def _advise_family(efforts: Groups, margin: float, clusters: Clusters) -> EffortAdvice:
    contest = contest_of(efforts, margin, clusters)
    by_difficulty = {}
    for level, keys in _levels(efforts, contest).items():
        part = {
            variant: {key: problems[key] for key in keys if key in problems} for variant, problems in efforts.items()
        }
        by_difficulty[level] = _advise(part, contest_of(part, margin, clusters), clusters)
    prompt, model, _ = next(iter(efforts))
    left_out = [variant.effort for variant in efforts if variant not in contest.scored]
    overall, alike = _advise(efforts, contest, clusters), _alike_efforts(contest)
    for advice in (overall, *by_difficulty.values()) if alike else ():
        advice.choice.more_problems = advice.choice.more_cost_usd = None  # none would tell a model from itself
    return EffortAdvice(prompt, model, overall, by_difficulty, left_out, alike)


def _alike_efforts(contest: Contest) -> list[list[Effort]]:
    sets: list[list[VariantKey]] = []
    # To send no effort is to get the default one, so it shows nothing if those two are alike.
    for variant in sorted((each for each in contest.scored if each.effort), key=lambda each: effort_rank(each.effort)):
        if sets and all(_are_alike(contest, variant, other) for other in sets[-1]):
            sets[-1].append(variant)
        else:
            sets.append([variant])
    return [[variant.effort for variant in each] for each in sets if len(each) > 1]


def _are_alike(contest: Contest, one: VariantKey, other: VariantKey) -> bool:
    """They are shown to write the same amount on the same problems, and nothing else tells them apart."""
    output, *others = (
        _log_ratios(contest.scored[one], contest.scored[other], name)
        for name in ("output_tokens", "reasoning_tokens", "cost_usd")
    )
    if len(output) < _FEWEST_TO_COMPARE_LENGTHS or any(map(_shows_a_step, (output, *others))):
        return False
    if abs(statistics.fmean(output)) + 2 * _standard_error(output) > _LEAST_REAL_STEP:
        return False
    return not (contest.alone(one, other).test.shows_fall() or contest.alone(other, one).test.shows_fall())


def _log_ratios(one: ByProblem, other: ByProblem, name: str) -> list[float]:
    """For each problem where both have some of the measure."""
    means = (
        [mean_of([getattr(result, name) for result in side[key]]) for side in (one, other)]
        for key in one.keys() & other.keys()
    )
    return sorted(math.log(first / second) for first, second in means if first and second and first / second > 0)


def _shows_a_step(ratios: list[float]) -> bool:
    return len(ratios) > 1 and abs(statistics.fmean(ratios)) > max(_NO_STEP, 3 * _standard_error(ratios))


def _standard_error(values: list[float]) -> float:
    return statistics.stdev(values) / math.sqrt(len(values))


def _levels(efforts: Groups, contest: Contest) -> dict[Level, list[ProblemKey]]:
    """The problems of each difficulty, where the contest has a few."""
    problems = efforts[next(iter(contest.scored))] if contest.scored else {}
    levels = defaultdict(list)
    for key, repeats in problems.items():
        if (level := repeats[0].difficulty) is not None:
            levels[level].append(key)
    contested = set(contest.keys)
    shown = [level for level, keys in levels.items() if not contested.isdisjoint(keys)]
    return {level: levels[level] for level in sorted(shown, key=level_order)} if 1 < len(shown) <= MOST_LEVELS else {}


def _advise(efforts: Groups, contest: Contest, clusters: Clusters) -> Advice:
    choice = choose(efforts, contest, clusters)
    if len(choice.ranking) < 2:
        return Advice(choice)
    steps = [_step(contest, lower, higher) for lower, higher in pairwise(choice.ranking)]
    worse = [variant.effort for variant in contest.cheapest_first if contest.is_worse(variant)]
    return Advice(choice, choice.ranking, steps, worse)


def _step(contest: Contest, lower: Figures, higher: Figures) -> Step:
    gain = contest.alone(higher.variant, lower.variant).test.difference()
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
