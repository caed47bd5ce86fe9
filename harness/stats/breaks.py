"""Problems that certainly broke: their repeats fell by more than chance explains, given how many problems there are."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from harness.names import ProblemKey
from harness.stats.groups import ByProblem, count_right


class _Totals(NamedTuple):
    """What Fisher's exact test takes as given."""

    old_tries: int
    new_tries: int
    right: int


def certain_breaks(before: ByProblem, after: ByProblem, keys: Iterable[ProblemKey], alpha: float) -> list[ProblemKey]:
    """Fisher's one-sided test on each problem, under Benjamini and Hochberg's correction for discrete tests.

    The breaks are the most problems that can be named while chance alone would name fewer than
    `alpha` times as many. A problem that is always right or always wrong adds nothing to that chance.
    """
    p_values: dict[ProblemKey, float] = {}
    all_totals: Counter[_Totals] = Counter()
    for key in keys:
        new_right = count_right(after[key])
        totals = _Totals(len(before[key]), len(after[key]), count_right(before[key]) + new_right)
        all_totals[totals] += 1
        if (p_value := _chances_of_at_most(totals)[new_right]) < alpha:
            p_values[key] = p_value

    for threshold in sorted(set(p_values.values()), reverse=True):
        named = [key for key, p_value in p_values.items() if p_value <= threshold]
        by_chance = math.fsum(times * _chance_of_reaching(totals, threshold) for totals, times in all_totals.items())
        if by_chance < alpha * len(named):
            return named
    return []


def could_show_a_break(before: ByProblem, after: ByProblem, keys: Iterable[ProblemKey], alpha: float) -> bool:
    """Whether any problem has repeats enough to be named, were it to go from always right to always wrong."""
    tries = {(len(before[key]), len(after[key])) for key in keys}
    return any(_chances_of_at_most(_Totals(old, new, right=old))[0] < alpha for old, new in tries)


@lru_cache(maxsize=4096)
def _chances_of_at_most(totals: _Totals) -> list[float]:
    """For each number, the chance that no more of the right repeats would fall on the new side."""
    all_ways = math.comb(totals.old_tries + totals.new_tries, totals.right)
    ways, chances = 0, []
    for new_right in range(min(totals.new_tries, totals.right) + 1):
        ways += math.comb(totals.new_tries, new_right) * math.comb(totals.old_tries, totals.right - new_right)
        chances.append(ways / all_ways)
    return chances


def _chance_of_reaching(totals: _Totals, threshold: float) -> float:
    return max((chance for chance in _chances_of_at_most(totals) if chance <= threshold), default=0.0)
