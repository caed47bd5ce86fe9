"""When a run may stop early: group-sequential bounds after Haybittle and Peto.

The results are looked at only at fixed points. A stop needs far stronger evidence than a whole run
does, and a run that never stops is judged as usual. The bounds were set by simulation.
"""

import math

from harness.stats.intervals import PLAIN, Confidence, Paired, critical

# A false alarm fails a build, so a fall must be shown more surely than its absence.
AGAINST_BASELINE = Confidence(below=0.005, above=0.001)
IN_A_RACE = Confidence(below=0.005, above=0.003)
FOR_A_MEAN = Confidence(below=0.0025, above=0.0025)

_LOOKS_PERCENT = (4, 6, 8, 10, 13, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 57, 63, 70, 78, 87)
_FIRST_LOOK = 20
_LEAST_STEP = 10
_SURELY = 1.98  # standard errors beyond the critical value: a whole run finds such a fall 98 times in 100
_FOR_SKEW = 3  # problems; where few change, a fall has more variance than the changes so far


def looks(problems: int) -> list[int]:
    """After how many problems the results are looked at. The last is all of them."""
    points = [_FIRST_LOOK] if problems >= _FIRST_LOOK + _LEAST_STEP else []
    for percent in _LOOKS_PERCENT:
        point = math.ceil(problems * percent / 100)
        if points and point >= points[-1] + _LEAST_STEP:
            points.append(point)
    return [*points, problems]


def sure_to_be_found(test: Paired, problems: int, comparisons: int) -> float:
    """The fall that a whole run of this many problems would all but surely find, judging by `test`."""
    independent = problems * test.count / test.problems
    errors = critical(PLAIN.shared_by(comparisons).above) + _SURELY
    by_variance = errors * math.sqrt(test.variance() / problems) + _FOR_SKEW / independent
    where_nothing_changed = errors**2 / independent
    return max(by_variance, where_nothing_changed)
