"""Which of several variants to use: the cheapest that is as good as the best."""

import math
from dataclasses import dataclass, field

from harness.names import VariantKey
from harness.outcomes import Outcome
from harness.stats.clusters import Clusters
from harness.stats.compare import cost_of_more, more_problems
from harness.stats.contest import Contest, Figures, Measure
from harness.stats.groups import Groups, episodes_of, scored_only
from harness.stats.intervals import Paired
from harness.stats.matchup import Doubt

_RIVALS_ESTIMATED = 6  # an estimate of more problems meets only the best few, and so stays linear


@dataclass
class Choice:
    """`variant` is the one to use for now, and `at_most_behind` the most that it could cost in accuracy.

    It `is_good` if it is shown to be within the margin of every other, and `decided` if each cheaper one
    is also shown to be worse. `unscored` counts the episodes that alone keep it from being decided.
    `ranking` is the cheapest first. It is empty where the variants have no scored problem in common.
    """

    variant: VariantKey
    figures: Figures | None = None
    problems: int = 0
    is_good: bool = False
    decided: bool = False
    at_most_behind: float | None = None
    unscored: int = 0
    unsure_could_change: bool = False
    more_problems: int | None = None
    more_cost_usd: float | None = None
    measure: Measure | None = None
    ranking: list[Figures] = field(default_factory=list)


def contest_of(groups: Groups, margin: float, clusters: Clusters, at_a_look: bool = False) -> Contest:
    """Variants with no scored episode take no part."""
    entries = {variant: problems for variant, problems in groups.items() if scored_only(problems)}
    return Contest(entries, margin, clusters, at_a_look)


def choose(groups: Groups, contest: Contest, clusters: Clusters) -> Choice:
    """`contest` is that of `groups`."""
    if not contest.has_common_ground:
        return _with_nothing_in_common(groups, clusters)
    good = next(filter(contest.is_good, contest.cheapest_first), None)
    variant = good or _likeliest(contest)
    decided_on_scored = good is not None and _stands(contest, good, None)
    absent = _episodes_of_absent_variants(groups, contest)
    decided = decided_on_scored and not absent and _stands(contest, variant, Doubt.UNSCORED)
    more = None if decided_on_scored else more_problems(_problems_to_decide(contest), len(contest.keys))
    return Choice(
        variant=variant,
        figures=contest.figures[variant],
        problems=len(contest.keys),
        is_good=good is not None,
        decided=decided,
        at_most_behind=None if absent else _at_most_behind(contest, variant),
        unscored=contest.unscored_episodes + absent if decided_on_scored and not decided else 0,
        unsure_could_change=_unsure_could_change(contest, variant, decided),
        more_problems=more,
        more_cost_usd=cost_of_more(more, contest.scored.values()),
        measure=contest.measure,
        ranking=[contest.figures[each] for each in contest.cheapest_first],
    )


def _with_nothing_in_common(groups: Groups, clusters: Clusters) -> Choice:
    """The most accurate on its own problems is all that can be offered."""
    contests = [contest_of({variant: problems}, 0, clusters) for variant, problems in groups.items()]
    figures = [each for contest in contests for each in contest.figures.values()]
    best = max(figures, key=lambda each: each.accuracy or 0, default=None)
    return Choice(best.variant if best else next(iter(groups)), best)


def _episodes_of_absent_variants(groups: Groups, contest: Contest) -> int:
    """Such a variant might be the best, unless its server refuses it."""
    absent = [problems for variant, problems in groups.items() if variant not in contest.scored]
    episodes = [result for problems in absent for result in episodes_of(problems.values())]
    return sum(result.is_unscored and result.outcome != Outcome.UNSUPPORTED for result in episodes)


def _stands(contest: Contest, variant: VariantKey, doubt: Doubt | None) -> bool:
    cheaper = contest.cheaper_than(variant)
    return contest.is_good(variant, doubt) and all(contest.is_worse(other, doubt) for other in cheaper)


def _likeliest(contest: Contest) -> VariantKey:
    """The cheapest that has scored within the margin of every rival, and is not shown to be worse."""
    for variant in contest.cheapest_first:
        leads = (contest.against(variant, rival).worst.mean for rival in contest.rivals(variant))
        if all(lead >= -contest.margin for lead in leads) and not contest.is_worse(variant):
            return variant
    return contest.best_first[0]


def _at_most_behind(contest: Contest, variant: VariantKey) -> float:
    tests = [contest.against(variant, rival, Doubt.UNSCORED).worst for rival in contest.rivals(variant)]
    return round(max([0, *(-test.difference().low for test in tests)]), 8)


def _unsure_could_change(contest: Contest, variant: VariantKey, decided: bool) -> bool:
    if not any(result.unsure for problems in contest.scored.values() for result in episodes_of(problems.values())):
        return False
    if decided:
        return not _stands(contest, variant, Doubt.UNSURE)
    for rival in contest.rivals(variant):
        as_graded = contest.against(variant, rival).worst.mean
        worst = contest.against(variant, rival, Doubt.UNSURE).worst.mean
        may_fall_behind = worst < -contest.margin <= as_graded
        may_be_caught_up = worst <= contest.margin < as_graded and rival in contest.cheaper_than(variant)
        if may_fall_behind or may_be_caught_up:
            return True
    return False


def _problems_to_decide(contest: Contest) -> int | None:
    """The fewest that would show some variant good and each cheaper one worse, if results went on like this."""
    fewest, to_rule_out_cheaper = math.inf, 0.0
    for variant in contest.cheapest_first:
        tests = [contest.against(variant, rival).worst for rival in contest.rivals(variant)[:_RIVALS_ESTIMATED]]
        to_be_good = max((_problems_to_exceed(test, -contest.margin) for test in tests), default=0)
        to_be_worse = min((_problems_to_trail(test) for test in tests), default=math.inf)
        fewest = min(fewest, max(to_be_good, to_rule_out_cheaper))
        to_rule_out_cheaper = max(to_rule_out_cheaper, to_be_worse)
        if to_rule_out_cheaper >= fewest:
            break
    return None if fewest == math.inf else int(fewest)


def _problems_to_exceed(test: Paired, bound: float) -> float:
    return (test.problems_to_show(bound) or math.inf) if test.mean > bound else math.inf


def _problems_to_trail(test: Paired) -> float:
    return (test.problems_to_show(0) or math.inf) if test.mean < 0 else math.inf
