"""When a run may stop early: group-sequential bounds after Haybittle and Peto.

The results are looked at only at fixed points. A stop needs far stronger evidence than a whole run
does, and a run that never stops is judged as usual. The bounds were set by simulation.
"""

import math

from harness.stats.intervals import Confidence, Paired

# A false alarm fails a build, so a fall must be shown more surely than its absence.
AGAINST_BASELINE = Confidence(below=0.008, above=0.001)
IN_A_RACE = Confidence(below=0.005, above=0.0025)
FOR_A_MEAN = Confidence(below=0.0025, above=0.0025)

_FIRST_LOOKS = (20, 40)
_LOOKS = (0.07, 0.12, 0.18, 0.24, 0.3, 0.36, 0.42, 0.5, 0.6, 0.7, 0.85)
_STANDARD_ERRORS = 4.2


def looks(problems: int) -> list[int]:
    """After how many problems the results are looked at. The last is all of them."""
    points: list[int] = []
    for point in sorted([*_FIRST_LOOKS, *(round(part * problems) for part in _LOOKS)]):
        is_far_enough = point >= (points[-1] + _FIRST_LOOKS[0] / 2 if points else _FIRST_LOOKS[0])
        if is_far_enough and point <= _LOOKS[-1] * problems:
            points.append(point)
    return [*points, problems]


def sure_to_be_found(test: Paired, problems: int) -> float:
    """The fall that a whole run of this many problems would all but surely find, judging by `test`."""
    independent = problems * test.count / test.problems
    # A fall brings some variance with it, even where no problem has changed so far.
    return max(_STANDARD_ERRORS * math.sqrt(test.variance() / problems), _STANDARD_ERRORS**2 / independent)
