"""Paired comparison of two sets of results."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from harness.names import ProblemKey, VariantKey
from harness.results import Result
from harness.stats.breaks import certain_breaks, could_show_a_break
from harness.stats.clusters import Clusters
from harness.stats.groups import ByProblem, Groups, Repeats, episodes_of, mean_of, played_only, scored_only, share
from harness.stats.intervals import ALPHA, PLAIN, Difference, Paired
from harness.stats.matchup import Doubt, Matchup
from harness.stats.pairing import Pair, Pairing
from harness.stats.shifts import Behaviour, Shift, behaviour
from harness.stats.stopping import AGAINST_BASELINE


class Verdict(StrEnum):
    UNCHANGED = "unchanged"
    REGRESSED = "regressed"
    IMPROVED = "improved"
    EQUIVALENT = "equivalent"
    INCONCLUSIVE = "inconclusive"


@dataclass
class Comparison(Behaviour):
    """One variant against another. Figures are of the problems that pair, and the lists name problems.

    `pairable` of the baseline's problems were played there, and are still asked, unedited. Where the new
    side stopped early without a regression, `ruled_out` is the size of the fall that it ruled out.
    `unsure_could_make` has the other verdicts that unsure grades could give. `code` names what went
    wrong here, for `accept` in the gate.
    """

    base: VariantKey
    new: VariantKey
    verdict: Verdict
    problems: int
    groups: int
    baseline_problems: int
    pairable: int
    accuracy: Shift[float]
    difference: float
    low: float
    high: float
    p_value: float
    broke: list[str]
    certainly_broke: list[str]
    could_show_a_break: bool
    fixed: list[str]
    added: list[str]
    removed: list[str]
    edited: list[str]
    unscored: list[str]
    unscored_episodes: Shift[int]
    spared_problems: Shift[int]
    ruled_out: float | None
    unsure_could_make: list[Verdict]
    more_problems: int | None
    more_cost_usd: float | None
    code: str


@dataclass
class Comparisons:
    """A run against its baseline. The variants in `empty` share no scored problem with it, and have no verdict."""

    margin: float
    comparisons: list[Comparison]
    empty: list[VariantKey]
    baseline_unscored: int
    variants_added: list[VariantKey]
    variants_removed: list[VariantKey]


@dataclass(frozen=True)
class _Terms:
    """What all the comparisons of a run share."""

    margin: float
    clusters: Clusters
    comparisons: int


def compare(base: Groups, new: Groups, pairing: Pairing, margin: float, clusters: Clusters) -> Comparisons:
    pairs = pairing.pairs(base, new)
    terms = _Terms(margin, clusters, max(len(pairs), pairing.comparisons))
    found = Comparisons(margin, [], [], 0, [], [])
    for pair in pairs:
        before, after = base[pair.base], new[pair.new]
        if comparison := _compare_pair(pair, before, after, terms):
            found.comparisons.append(comparison)
        else:
            found.empty.append(pair.new)
        found.baseline_unscored += _count_unscored(repeats for key, repeats in before.items() if key in after)
    if pairing.is_by_name:
        found.variants_added = [variant for variant in new if variant not in base]
        found.variants_removed = [variant for variant in base if variant not in new]
    return found


def _compare_pair(pair: Pair, base: ByProblem, new: ByProblem, terms: _Terms) -> Comparison | None:
    common = [key for key in new if key in base]
    edited = {key for key in common if was_edited(base[key][0], new[key][0])}
    pairable = [key for key in common if key not in edited and not base[key][0].is_spared]
    played = [key for key in pairable if not new[key][0].is_spared]
    spared = Shift(len(base) - len(played_only(base)), len(new) - len(played_only(new)))
    confidence = AGAINST_BASELINE if spared.new else PLAIN
    matchup = Matchup(base, new, played, terms.clusters, confidence.shared_by(terms.comparisons))
    paired = list(matchup.changes)
    if not paired:
        return None

    before = scored_only({key: base[key] for key in paired})
    after = scored_only({key: new[key] for key in paired})
    difference = matchup.test.difference()
    if pair.base == pair.new and all(_marks(before[key]) == _marks(after[key]) for key in paired):
        verdict = Verdict.UNCHANGED
    else:
        verdict = verdict_of(difference, terms.margin)
    broke = [key for key in paired if matchup.changes[key] < 0]
    names = _problem_namer(base, new)
    removed = names(key for key in base if key not in new)
    stopped_clear = spared.new > 0 and verdict is not Verdict.REGRESSED
    is_open = verdict is Verdict.INCONCLUSIVE and not stopped_clear
    more = _problems_to_settle(matchup.test, terms.margin) if is_open else None

    return Comparison(
        **vars(behaviour(episodes_of(before.values()), episodes_of(after.values()))),
        base=pair.base,
        new=pair.new,
        verdict=verdict,
        problems=len(paired),
        groups=matchup.test.clusters,
        baseline_problems=len(base),
        pairable=len(pairable),
        accuracy=Shift(_mean_share(before), _mean_share(after)),
        difference=difference.mean,
        low=round(difference.low, 8),
        high=round(difference.high, 8),
        p_value=float(f"{difference.p_value:.8g}"),
        broke=names(broke),
        certainly_broke=names(certain_breaks(before, after, paired, ALPHA / terms.comparisons)),
        could_show_a_break=could_show_a_break(before, after, paired, ALPHA / terms.comparisons),
        fixed=names(key for key in paired if matchup.changes[key] > 0),
        added=names(key for key in new if key not in base),
        removed=removed,
        edited=names(key for key in common if key in edited),
        unscored=names(key for key in played if key not in matchup.changes),
        unscored_episodes=Shift(_count_unscored(base.values()), _count_unscored(new.values())),
        spared_problems=spared,
        ruled_out=round(max(-difference.low, 0), 8) if stopped_clear else None,
        unsure_could_make=_verdicts_in_doubt(verdict, matchup, terms.margin),
        more_problems=more,
        more_cost_usd=cost_of_more(more, [before, after]),
        code=_code(pair, episodes_of(before[key] + after[key] for key in broke), removed + sorted(names(edited))),
    )


def _verdicts_in_doubt(verdict: Verdict, matchup: Matchup, margin: float) -> list[Verdict]:
    if verdict is Verdict.UNCHANGED:
        return []
    tests = [test for test in matchup.extremes(Doubt.UNSURE) if test is not matchup.test]
    verdicts = dict.fromkeys(verdict_of(test.difference(), margin) for test in tests)
    return [other for other in verdicts if other is not verdict]


def _code(pair: Pair, of_broken_problems: Sequence[Result], unpaired: Sequence[str]) -> str:
    """It changes with the replies, so that accepting one fall accepts no later one."""
    episodes = [(result.problem, result.correct, result.reply) for result in of_broken_problems]
    return hashlib.sha256(ascii((pair.new.name, episodes, unpaired)).encode()).hexdigest()[:8]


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


def cost_of_more(problems: int | None, variants: Iterable[ByProblem]) -> float | None:
    """What that many more problems would cost for all of these variants, going by their scored episodes."""
    if problems is None:
        return None
    total = 0.0
    for scored in variants:
        episodes = episodes_of(scored.values())
        cost = mean_of([result.cost_usd for result in episodes])
        if cost is None:
            return None
        total += problems * cost * len(episodes) / len(scored)
    return round(total, 6)


def _mean_share(problems: ByProblem) -> float:
    return sum(map(share, problems.values())) / len(problems)


def _count_unscored(problems: Iterable[Repeats]) -> int:
    return sum(result.is_unscored for result in episodes_of(problems))


def was_edited(old: Result, new: Result) -> bool:
    """Results from other tools may not say what was asked. A spared episode was not graded by its answer."""
    versions: list[tuple[object, object]] = [(old.question, new.question)]
    if not new.is_spared:
        versions.append((old.expected, new.expected))
    return any(was is not None and now is not None and was != now for was, now in versions)


def _marks(repeats: Repeats) -> list[tuple[Any, ...]]:
    """What tells one recording from another."""
    return [(r.repeat, r.correct, r.reply, r.turns, r.input_tokens, r.output_tokens, r.latency_s) for r in repeats]


def _problem_namer(base: ByProblem, new: ByProblem) -> Callable[[Iterable[ProblemKey]], list[str]]:
    """A problem goes by its id, with its dataset in front only where two datasets use that id."""
    uses = Counter(key.problem for key in base.keys() | new.keys())

    def names(keys: Iterable[ProblemKey]) -> list[str]:
        return [f"{key.dataset}/{key.problem}" if uses[key.problem] > 1 else key.problem for key in keys]

    return names
