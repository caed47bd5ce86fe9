"""Intervals and tests. The unit is the problem: its repeats are one share, not several samples."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

from harness.stats.beta import beta_cdf, beta_quantile

ALPHA = 0.05


def accuracy_interval(shares: Sequence[float], episodes: int) -> tuple[float, float, float]:
    """The mean of the problems' shares of correct repeats, and its 95% interval.

    It is Clopper and Pearson's interval on an effective sample size, after Korn and Graubard: the
    number of problems where repeats always agree, rising to the number of episodes where they are
    as good as independent.
    """
    count, mean = len(shares), math.fsum(shares) / len(shares)
    # One problem always failed and one always solved are imagined, lest a lucky sample hide such problems.
    padded = (count * mean + 1) / (count + 2)
    variance = (math.fsum([share * share for share in shares]) + 1) / (count + 2) - padded**2
    size = min(episodes, count * padded * (1 - padded) / variance)
    right, wrong = size * mean, size * (1 - mean)
    low = beta_quantile(right, wrong + 1, ALPHA / 2) if mean > 0 else 0.0
    high = 1 - beta_quantile(wrong, right + 1, ALPHA / 2) if mean < 1 else 1.0
    return mean, low, high


@dataclass(frozen=True)
class Difference:
    """`low`, `high` and `p_value` are corrected for the number of comparisons made together."""

    mean: float
    low: float
    high: float
    p_value: float


class Paired:
    """The changes in problems' shares of correct repeats, each between -1 and 1.

    The interval is a score interval, which for single repeats is Tango's, and the p-value is then
    McNemar's exact one. The interval leaves out zero only where that test agrees.
    """

    def __init__(self, changes: Sequence[float], comparisons: int = 1) -> None:
        self.count, self._comparisons = len(changes), comparisons
        self._weights = [(value, times / len(changes)) for value, times in Counter(changes).items()]
        self.mean = round(math.fsum(changes) / len(changes), 12)
        self._critical = -NormalDist().inv_cdf(ALPHA / comparisons / 2)

    def difference(self) -> Difference:
        low = _bisect(lambda value: self._z(value) > self._critical, -1, self.mean)
        high = _bisect(lambda value: self._z(value) > -self._critical, self.mean, 1)
        if (p_value := self.p_value()) >= ALPHA:
            low, high = min(low, 0), max(high, 0)
        return Difference(self.mean, low, high, p_value)

    def p_value(self) -> float:
        return min(1.0, self._comparisons * max(math.erfc(abs(self._z(0)) / math.sqrt(2)), self._sign_test()))

    def problems_to_show(self, *values: float) -> int | None:
        """How many problems would put all of `values` outside the interval, if the changes went on like this."""
        weakest = min(abs(self._z(value)) for value in values)
        return math.ceil(self.count * (self._critical / weakest) ** 2) if weakest > 1e-6 else None

    def _sign_test(self) -> float:
        """Gains against losses, counted in changes of the usual size."""
        moved = sum(weight * abs(value) for value, weight in self._weights)
        if not moved:
            return 1.0
        scale = self.count * moved / sum(weight * value * value for value, weight in self._weights)
        more, fewer = scale * (moved + abs(self.mean)) / 2, scale * (moved - abs(self.mean)) / 2
        return min(1.0, 2 * beta_cdf(more, max(fewer, 0) + 1, 0.5))

    def _z(self, supposed: float) -> float:
        """The score statistic. Its variance is that of the likeliest distribution with the supposed mean.

        That distribution may put weight on a change of -1 or 1 that was never seen, which is what
        keeps the interval honest when few problems changed.
        """
        if supposed == self.mean or abs(supposed) >= 1:
            return 0.0 if supposed == self.mean else math.copysign(math.inf, -supposed)
        sign = 1 if self.mean > supposed else -1
        gaps = [(sign * (value - supposed), weight) for value, weight in self._weights]
        farthest = 1 + sign * supposed
        tilt = _bisect(lambda t: sum([w * gap / (1 + t * gap) for gap, w in gaps]) > 0, 0, (1 - 1e-12) / farthest)
        # Whatever weight the tilt leaves over lies at the far end, and the variance comes to this.
        variance = abs(self.mean - supposed) / tilt
        return (self.mean - supposed) / math.sqrt(variance / self.count)


def _bisect(is_below: Callable[[float], bool], low: float, high: float) -> float:
    for _ in range(36):
        middle = (low + high) / 2
        low, high = (middle, high) if is_below(middle) else (low, middle)
    return (low + high) / 2
