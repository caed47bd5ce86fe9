"""Which reasoning effort is worth paying for."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from harness.names import ProblemKey, VariantKey
from harness.stats.choice import Choice, choose, contest_of
from harness.stats.clusters import Clusters
from harness.stats.contest import Contest, Figures, Measure
from harness.stats.groups import MOST_LEVELS, ByProblem, Groups, Level, level_order

Effort = str | None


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
    """For one model and prompt. The efforts in `left_out` have no scored episode."""

    prompt: str
    model: str
    overall: Advice
    by_difficulty: dict[Level, Advice]
    left_out: list[Effort]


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
    return EffortAdvice(prompt, model, _advise(efforts, contest, clusters), by_difficulty, left_out)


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
