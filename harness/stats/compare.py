"""Paired comparison of two sets of results."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, TypeVar

from harness.errors import HarnessError
from harness.names import ProblemKey, VariantKey
from harness.results import Result
from harness.stats.clusters import Clusters
from harness.stats.groups import ByProblem, Groups, Repeats, episodes_of, mean_of, scored_only, share, tally
from harness.stats.intervals import PLAIN, Difference, Paired
from harness.stats.matchup import Matchup
from harness.stats.pairing import Pair, Pairing

_Figure = TypeVar("_Figure")


class Verdict(StrEnum):
    UNCHANGED = "unchanged"
    REGRESSED = "regressed"
    IMPROVED = "improved"
    EQUIVALENT = "equivalent"
    INCONCLUSIVE = "inconclusive"


@dataclass
class Shift(Generic[_Figure]):
    """A figure on both sides."""

    base: _Figure
    new: _Figure


@dataclass
class Comparison:
    """One variant against another. Figures are of the problems that pair, and the lists name problems."""

    base: VariantKey
    new: VariantKey
    verdict: Verdict
    problems: int
    groups: int
    accuracy: Shift[float]
    difference: float
    low: float
    high: float
    p_value: float
    broke: list[str]
    fixed: list[str]
    added: list[str]
    removed: list[str]
    edited: list[str]
    unscored: list[str]
    unscored_episodes: Shift[int]
    causes: Shift[dict[str, int]]
    turns: Shift[float | None]
    output_tokens: Shift[float | None]
    cost_usd: Shift[float | None]
    more_problems: int | None


@dataclass
class Comparisons:
    """A run against its baseline. The variants in `empty` share no scored problem with it, and have no verdict."""

    margin: float
    comparisons: list[Comparison]
    empty: list[VariantKey]
    baseline_unscored: int
    variants_added: list[VariantKey]
    variants_removed: list[VariantKey]


def compare(base: Groups, new: Groups, pairing: Pairing, margin: float, clusters: Clusters) -> Comparisons:
    pairs = pairing.pairs(base, new)
    if base is new:
        pairs = [pair for pair in pairs if pair.base != pair.new]
    if not pairs:
        raise HarnessError("within one run, say what to compare, as in --from prompt=OLD --to prompt=NEW")
    count = max(len(pairs), pairing.comparisons)
    found = Comparisons(margin, [], [], 0, [], [])
    for pair in pairs:
        before, after = base[pair.base], new[pair.new]
        if comparison := _compare_pair(pair, before, after, margin, count, clusters):
            found.comparisons.append(comparison)
        else:
            found.empty.append(pair.new)
        found.baseline_unscored += _count_unscored(repeats for key, repeats in before.items() if key in after)
    if pairing.is_by_name:
        found.variants_added = [variant for variant in new if variant not in base]
        found.variants_removed = [variant for variant in base if variant not in new]
    return found


def _compare_pair(
    pair: Pair, base: ByProblem, new: ByProblem, margin: float, comparisons: int, clusters: Clusters
) -> Comparison | None:
    before, after = scored_only(base), scored_only(new)
    common = [key for key in new if key in base]
    edited = {key for key in common if _was_edited(base[key][0], new[key][0])}
    matchup = Matchup(base, new, [key for key in common if key not in edited], clusters, PLAIN.shared_by(comparisons))
    changes = matchup.changes
    paired = list(changes)
    if not paired:
        return None

    test = matchup.test
    difference = test.difference()
    if pair.base == pair.new and all(_marks(before[key]) == _marks(after[key]) for key in paired):
        verdict = Verdict.UNCHANGED
    else:
        verdict = verdict_of(difference, margin)

    old_episodes = episodes_of(before[key] for key in paired)
    new_episodes = episodes_of(after[key] for key in paired)
    name_of = _problem_namer(base, new)

    def shift_in_mean(figure: Callable[[Result], float | None]) -> Shift[float | None]:
        return Shift(mean_of(list(map(figure, old_episodes))), mean_of(list(map(figure, new_episodes))))

    return Comparison(
        base=pair.base,
        new=pair.new,
        verdict=verdict,
        problems=len(paired),
        groups=test.clusters,
        accuracy=Shift(_mean_share(before, paired), _mean_share(after, paired)),
        difference=difference.mean,
        low=round(difference.low, 8),
        high=round(difference.high, 8),
        p_value=float(f"{difference.p_value:.8g}"),
        broke=[name_of(key) for key, change in changes.items() if change < 0],
        fixed=[name_of(key) for key, change in changes.items() if change > 0],
        added=[name_of(key) for key in new if key not in base],
        removed=[name_of(key) for key in base if key not in new],
        edited=[name_of(key) for key in common if key in edited],
        unscored=[name_of(key) for key in common if key not in edited and key not in changes],
        unscored_episodes=Shift(_count_unscored(base.values()), _count_unscored(new.values())),
        causes=Shift(tally(r.cause for r in old_episodes), tally(r.cause for r in new_episodes)),
        turns=shift_in_mean(lambda result: result.turns),
        output_tokens=shift_in_mean(lambda result: result.output_tokens),
        cost_usd=shift_in_mean(lambda result: result.cost_usd),
        more_problems=_problems_to_settle(test, margin) if verdict is Verdict.INCONCLUSIVE else None,
    )


def verdict_of(difference: Difference, margin: float) -> Verdict:
    if difference.high < 0:
        return Verdict.REGRESSED
    if difference.low > 0:
        return Verdict.IMPROVED
    if -margin < difference.low and difference.high < margin:
        return Verdict.EQUIVALENT
    return Verdict.INCONCLUSIVE


def _problems_to_settle(test: Paired, margin: float) -> int | None:
    """Until either a change or its absence is shown, whichever comes first."""
    ways = [test.problems_to_show(0)]
    if abs(test.mean) < margin:
        ways.append(test.problems_to_show(-margin, margin))
    return more_problems(min(filter(None, ways), default=None), test.problems)


def more_problems(needed: int | None, present: int) -> int | None:
    """Rounded to two digits, since it is only an estimate."""
    if needed is None:
        return None
    # The score test may be content already. The exact one then needs a little more.
    more = needed - present if needed > present else max(present // 2, 1)
    return int(float(f"{more:.2g}"))


def _mean_share(problems: ByProblem, keys: list[ProblemKey]) -> float:
    return sum(share(problems[key]) for key in keys) / len(keys)


def _count_unscored(problems: Iterable[Repeats]) -> int:
    return sum(result.correct is None for result in episodes_of(problems))


def _was_edited(old: Result, new: Result) -> bool:
    """Results from other tools may not say what was asked."""
    versions = ((old.question, new.question), (old.expected, new.expected))
    return any(was is not None and now is not None and was != now for was, now in versions)


def _marks(repeats: Repeats) -> list[tuple[Any, ...]]:
    """What tells one recording from another."""
    return [(r.repeat, r.correct, r.reply, r.turns, r.input_tokens, r.output_tokens, r.latency_s) for r in repeats]


def _problem_namer(base: ByProblem, new: ByProblem) -> Callable[[ProblemKey], str]:
    """A problem goes by its id, with its dataset in front only where two datasets use that id."""
    uses = Counter(key.problem for key in base.keys() | new.keys())
    return lambda key: f"{key.dataset}/{key.problem}" if uses[key.problem] > 1 else key.problem
