"""The exact test, against every permutation and against SciPy."""

import itertools
import random

import pytest
from scipy.stats import binomtest, fisher_exact

from harness.stats.permutation import Counts, permutation_test
from tests.marks import compared, marks


def test_it_counts_every_way_of_dealing_out_each_problems_samples():
    rng = random.Random(1)
    for _ in range(40):
        problems = [
            Counts(rng.randint(0, old), old, rng.randint(0, new), new)
            for old, new in ((rng.randint(1, 3), rng.randint(1, 3)) for _ in range(rng.randint(1, 3)))
        ]
        deals = []
        for old_right, old, new_right, new in problems:
            samples = marks(old_right + new_right, old + new - old_right - new_right)
            deals.append([sum(chosen) for chosen in itertools.combinations(samples, new)])
        totals = [sum(deal) for deal in itertools.product(*deals)]
        seen = sum(counts.new_right for counts in problems)
        expected = [sum(t <= seen for t in totals) / len(totals), sum(t >= seen for t in totals) / len(totals)]
        assert list(permutation_test(problems)) == pytest.approx(expected)


def test_on_one_problem_it_is_fishers_test():
    expected = fisher_exact([[9, 1], [3, 7]], alternative="greater").pvalue
    assert permutation_test([Counts(9, 10, 3, 10)]).fall == pytest.approx(expected)


@pytest.mark.parametrize(("broke", "fixed"), [(7, 1), (75, 50), (540, 470)])
def test_where_many_problems_moved_it_stays_close_to_exact(broke, fixed):
    found = permutation_test([Counts(1, 1, 0, 1)] * broke + [Counts(0, 1, 1, 1)] * fixed)
    exact = binomtest(fixed, broke + fixed, alternative="less").pvalue
    assert found.fall == pytest.approx(exact)
    with_repeats = permutation_test([Counts(1, 2, 0, 2)] * broke + [Counts(0, 2, 1, 2)] * fixed)
    assert with_repeats.fall == pytest.approx(exact, rel=0.02)


def test_the_interval_leaves_out_zero_exactly_where_the_verdict_says_so(project):
    rng, verdicts = random.Random(2), set()
    for _ in range(40):
        count, old, new, shift = rng.randint(1, 8), rng.randint(1, 9), rng.randint(1, 9), rng.uniform(-0.7, 0.7)
        chances = [rng.random() for _ in range(count)]
        base = [[rng.random() < chance for _ in range(old)] for chance in chances]
        after = [[rng.random() < chance + shift for _ in range(new)] for chance in chances]
        (pair,) = compared(project, base, after, code=None)
        verdicts.add(pair["verdict"])
        assert pair["low"] <= pair["difference"] <= pair["high"]
        assert (pair["high"] < 0, pair["low"] > 0) == (pair["verdict"] == "regressed", pair["verdict"] == "improved")
    assert verdicts >= {"regressed", "improved", "inconclusive"}
