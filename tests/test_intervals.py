import random

import pytest
from scipy.special import betainc, betaincinv

from harness.stats.beta import beta_cdf, beta_quantile


def test_the_beta_distribution_is_scipys():
    rng = random.Random(1)
    for _ in range(500):
        a, b = 10 ** rng.uniform(-2, 5.5), 1 + 10 ** rng.uniform(-2, 5.5)
        chance = rng.choice([0.025, 0.005, 1e-5])
        assert beta_quantile(a, b, chance) == pytest.approx(betaincinv(a, b, chance), abs=1e-9)
        x = rng.choice([0.5, rng.random(), a / (a + b)])
        assert beta_cdf(a, b, x) == pytest.approx(betainc(a, b, x), rel=1e-7, abs=1e-290)
