"""Two variants on the same problems: the change between them, and how far doubtful episodes could move it."""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from harness.names import ProblemKey
from harness.stats.clusters import Clusters, clustered
from harness.stats.groups import ByProblem, Repeats, count_right
from harness.stats.intervals import Confidence, Paired


class Doubt(Enum):
    """Episodes that might have come out either way."""

    UNSCORED = "unscored"
    UNSURE = "unsure"


class Extremes(NamedTuple):
    """The test if every doubtful episode went against the second variant, and if every one went its way."""

    worst: Paired
    best: Paired


class Matchup:
    """`changes` are of the problems that both sides scored, from `before` to `after`."""

    def __init__(
        self,
        before: ByProblem,
        after: ByProblem,
        keys: Iterable[ProblemKey],
        clusters: Clusters,
        confidence: Confidence,
    ) -> None:
        self._sides = {key: (before[key], after[key]) for key in keys}
        self._clusters, self._confidence = clusters, confidence
        self.changes: dict[ProblemKey, float] = {}
        for key, (old, new) in self._sides.items():
            old_share, new_share = _scored_share(old), _scored_share(new)
            if old_share is not None and new_share is not None:
                self.changes[key] = round(new_share - old_share, 12)

    @cached_property
    def test(self) -> Paired:
        return self._paired(self.changes)

    def extremes(self, doubt: Doubt) -> Extremes:
        ranges = self._unscored_ranges() if doubt is Doubt.UNSCORED else self._unsure_ranges()
        if not ranges:
            return Extremes(self.test, self.test)
        worst = self._paired(self.changes | {key: least for key, (least, _) in ranges.items()})
        best = self._paired(self.changes | {key: most for key, (_, most) in ranges.items()})
        return Extremes(worst, best)

    def _paired(self, changes: dict[ProblemKey, float]) -> Paired:
        return Paired(clustered(changes, self._clusters), self._confidence)

    def _unscored_ranges(self) -> dict[ProblemKey, tuple[float, float]]:
        ranges = {}
        for key, (old, new) in self._sides.items():
            if any(result.correct is None for result in old + new):
                (old_least, old_most), (new_least, new_most) = _share_range(old), _share_range(new)
                ranges[key] = (new_least - old_most, new_most - old_least)
        return ranges

    def _unsure_ranges(self) -> dict[ProblemKey, tuple[float, float]]:
        ranges = {}
        for key, change in self.changes.items():
            old, new = self._sides[key]
            if any(result.unsure for result in old + new):
                effects = _effects_of_regrading(old, new)
                least = change + sum(effect for effect in effects if effect < 0)
                most = change + sum(effect for effect in effects if effect > 0)
                ranges[key] = (least, most)
        return ranges


def _scored_share(repeats: Repeats) -> float | None:
    marks = [result.correct for result in repeats if result.correct is not None]
    return sum(marks) / len(marks) if marks else None


def _share_range(repeats: Repeats) -> tuple[float, float]:
    """With every unscored repeat wrong, and with every one right."""
    right, unscored = count_right(repeats), sum(result.correct is None for result in repeats)
    return right / len(repeats), (right + unscored) / len(repeats)


def _effects_of_regrading(old: Repeats, new: Repeats) -> list[float]:
    """What the other grade for each unsure reply would add to the change. A reply on both sides cancels out."""
    effects: dict[tuple[str, ...], float] = defaultdict(float)
    for side, repeats in ((-1, old), (1, new)):
        scored = [result for result in repeats if result.correct is not None]
        for result in scored:
            if result.unsure:
                effects[result.replies] += side * (-1 if result.correct else 1) / len(scored)
    return list(effects.values())
