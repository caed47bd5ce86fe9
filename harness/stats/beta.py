"""The beta distribution. SciPy has it too, but is larger than all else that we install, and slow to import."""

import math
from functools import lru_cache

_PRECISION = 1e-14
_TINY = 1e-300
_MOST_STEPS = 10_000


def beta_cdf(a: float, b: float, x: float) -> float:
    """The chance that a Beta(a, b) variable is at most x."""
    if not 0 < x < 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):  # the fraction converges quickly only below this
        return 1 - _lower_tail(b, a, 1 - x)
    return _lower_tail(a, b, x)


@lru_cache(maxsize=4096)
def beta_quantile(a: float, b: float, chance: float) -> float:
    """The x at which `beta_cdf` is `chance`: Newton's method, halving the bracket where a step would leave it."""
    low, high, x = 0.0, 1.0, a / (a + b)
    while high - low > _PRECISION:
        excess = beta_cdf(a, b, x) - chance
        if excess > 0:
            high = x
        else:
            low = x
        density = _power_term(a, b, x) / (x * (1 - x))
        step = excess / max(density, _TINY)
        if abs(step) < 1e-11 * min(x, 1 - x):
            break
        x = x - step if low < x - step < high else (low + high) / 2
    return x


def _power_term(a: float, b: float, x: float) -> float:
    """x^a (1 - x)^b / B(a, b)"""
    return math.exp(math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * math.log(x) + b * math.log1p(-x))


def _lower_tail(a: float, b: float, x: float) -> float:
    """By the continued fraction 1 + d1 / (1 + d2 / (1 + ...)), worked from the front by Lentz's method."""
    fraction, above, below = 1.0, 1.0, 0.0
    for index in range(1, _MOST_STEPS):
        m = index // 2
        if index % 2:
            term = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        else:
            term = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        above = (1 + term / above) or _TINY
        below = 1 / ((1 + term * below) or _TINY)
        fraction *= above * below
        if abs(above * below - 1) < _PRECISION:
            break
    return _power_term(a, b, x) / (a * fraction)
