import random

import pytest
from scipy.special import betainc, betaincinv

from harness.stats.beta import beta_cdf, beta_quantile
from tests.runs import V, marks, summary_of


def test_the_beta_distribution_is_scipys():
    rng = random.Random(1)
    for _ in range(500):
        a, b = 10 ** rng.uniform(-2, 5.5), 1 + 10 ** rng.uniform(-2, 5.5)
        chance = rng.choice([0.025, 0.005, 1e-5])
        assert beta_quantile(a, b, chance) == pytest.approx(betaincinv(a, b, chance), abs=1e-9)
        x = rng.choice([0.5, rng.random(), a / (a + b)])
        assert beta_cdf(a, b, x) == pytest.approx(betainc(a, b, x), rel=1e-7, abs=1e-290)


def test_pass_at_k_never_falls_with_unequal_repeats(project):
    (variant,) = summary_of(project, {V: [True] * 10 + [marks(0, 3)]})["variants"]
    assert variant["pass_at_k"] == variant["pass_all_k"] == pytest.approx([10 / 11] * 3)
    rng = random.Random(2)
    problems = [[rng.random() < 0.5 for _ in range(rng.randint(1, 6))] for _ in range(30)]
    (variant,) = summary_of(project, {V: problems})["variants"]
    assert variant["pass_at_k"] == sorted(variant["pass_at_k"])
    assert variant["pass_all_k"] == sorted(variant["pass_all_k"], reverse=True)
