"""Variants set against each other on the same problems: which are as good as the best, and which are worse."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from harness.names import ProblemKey, VariantKey
from harness.stats.clusters import Clusters
from harness.stats.groups import Accuracy, Groups, accuracy, effort_rank, episodes_of, mean_of, played_only, scored_only
from harness.stats.intervals import PLAIN, Confidence
from harness.stats.matchup import Doubt, Extremes, Matchup
from harness.stats.stopping import FOR_A_MEAN, IN_A_RACE


class Measure(StrEnum):
    """What variants are ranked by."""

    COST = "cost_usd"
    TOKENS = "output_tokens"


@dataclass
class Figures(Accuracy):
    """A variant's means for an episode, on the contest's problems."""

    variant: VariantKey
    cost_usd: float | None
    output_tokens: float | None
    latency_s: float | None
    cost_per_correct_usd: float | None

    @property
    def effort(self) -> str | None:
        return self.variant.effort


class Contest:
    """Of variants that each have a scored episode, on the problems that none of them failed to score.

    A variant that stopped early meets each other on the problems that both played. `at_a_look` says
    that more problems may follow. With a `doubt`, a claim must hold however those episodes came out.
    Tests are made when they are asked for, so that a claim about one variant takes linear time.
    """

    def __init__(self, entries: Groups, margin: float, clusters: Clusters, at_a_look: bool = False) -> None:
        self.margin = margin
        self._clusters, self._at_a_look = clusters, at_a_look
        self._matchups: dict[tuple[VariantKey, VariantKey, bool], Matchup] = {}
        self._entries = entries
        self._played = {variant: played_only(problems) for variant, problems in entries.items()}
        first = next(iter(entries.values()), {})
        self._asked_of_all = [key for key in first if all(key in problems for problems in entries.values())]
        self.keys = self._never_unscored()
        self.scored = {
            variant: scored_only({key: problems[key] for key in self.keys}) for variant, problems in entries.items()
        }

    def _never_unscored(self) -> list[ProblemKey]:
        failed: set[ProblemKey] = set()
        for problems in self._played.values():
            failed |= problems.keys() - scored_only(problems).keys()
        played = {key for problems in self._played.values() for key in problems}
        return [key for key in self._asked_of_all if key in played and key not in failed]

    @property
    def has_common_ground(self) -> bool:
        return any(all(key in problems for problems in self.scored.values()) for key in self.keys)

    @cached_property
    def unscored_episodes(self) -> int:
        repeats = (problems[key] for problems in self._entries.values() for key in self._asked_of_all)
        return sum([result.is_unscored for result in episodes_of(repeats)])

    @cached_property
    def figures(self) -> dict[VariantKey, Figures]:
        return {variant: self._figures_of(variant) for variant in self._entries}

    @cached_property
    def measure(self) -> Measure | None:
        if all(each.cost_usd is not None for each in self.figures.values()):
            return Measure.COST
        if all(each.output_tokens is not None for each in self.figures.values()):
            return Measure.TOKENS
        return None

    @cached_property
    def cheapest_first(self) -> list[VariantKey]:
        """Where costs are equal or unknown, the lower effort comes first, and then the more accurate."""

        def rank(variant: VariantKey) -> tuple[float, int, float]:
            each = self.figures[variant]
            spent = {Measure.COST: each.cost_usd, Measure.TOKENS: each.output_tokens, None: 0}[self.measure]
            return (spent or 0, effort_rank(variant.effort), -(each.accuracy or 0))

        return sorted(self._entries, key=rank)

    @cached_property
    def best_first(self) -> list[VariantKey]:
        return sorted(self.cheapest_first, key=lambda variant: -(self.figures[variant].accuracy or 0))

    def cheaper_than(self, variant: VariantKey) -> list[VariantKey]:
        return self.cheapest_first[: self.cheapest_first.index(variant)]

    def is_good(self, variant: VariantKey, doubt: Doubt | None = None) -> bool:
        """Shown to be within the margin of every rival. The best in this sample may not be the best in truth."""
        tests = (self.against(variant, rival, doubt).worst for rival in self.rivals(variant))
        return all(test.rules_out_fall_of(self.margin) for test in tests)

    def is_worse(self, variant: VariantKey, doubt: Doubt | None = None) -> bool:
        """Shown to be behind some other."""
        others = (other for other in self.best_first if other != variant)
        return any(self.against(variant, other, doubt).best.shows_fall() for other in others)

    def rivals(self, variant: VariantKey) -> list[VariantKey]:
        """The others, best first, but for those that dropped out earlier as worse."""
        played = len(self._played[variant])
        return [
            other
            for other in self.best_first
            if other != variant and not (len(self._played[other]) < played and self.is_worse(other))
        ]

    def against(self, variant: VariantKey, other: VariantKey, doubt: Doubt | None = None) -> Extremes:
        """The test of `variant`'s lead over `other`."""
        with_unscored = doubt is Doubt.UNSCORED
        if doubt is None or (with_unscored and not self.unscored_episodes):
            test = self._cached_matchup(variant, other, with_unscored=False).test
            return Extremes(test, test)
        return self._cached_matchup(variant, other, with_unscored).extremes(doubt)

    def alone(self, variant: VariantKey, other: VariantKey) -> Matchup:
        """With no correction for the contest's other tests."""
        return self._matchup(variant, other, self.keys, self._confidence(variant, other))

    def _cached_matchup(self, variant: VariantKey, other: VariantKey, with_unscored: bool) -> Matchup:
        if (variant, other, with_unscored) not in self._matchups:
            keys = self._asked_of_all if with_unscored else self.keys
            # Any variant may be called worse than any other, so that claim is corrected for every pair.
            variants, (below, above) = len(self._entries), self._confidence(variant, other)
            confidence = Confidence(below / (variants - 1), above / math.comb(variants, 2))
            self._matchups[variant, other, with_unscored] = self._matchup(variant, other, keys, confidence)
        return self._matchups[variant, other, with_unscored]

    def _matchup(
        self, variant: VariantKey, other: VariantKey, keys: list[ProblemKey], confidence: Confidence
    ) -> Matchup:
        before, after = self._played[other], self._played[variant]
        return Matchup(
            before, after, [key for key in keys if key in before and key in after], self._clusters, confidence
        )

    def _confidence(self, variant: VariantKey, other: VariantKey) -> Confidence:
        return IN_A_RACE if self._at_a_look or self._stopped(variant) or self._stopped(other) else PLAIN

    def _stopped(self, variant: VariantKey) -> bool:
        return len(self._played[variant]) < len(self._entries[variant])

    def _figures_of(self, variant: VariantKey) -> Figures:
        problems = self.scored[variant]
        episodes = episodes_of(problems.values())
        found = accuracy(problems, self._clusters, FOR_A_MEAN if self._stopped(variant) else PLAIN)
        cost = mean_of([result.cost_usd for result in episodes])
        return Figures(
            **vars(found),
            variant=variant,
            cost_usd=cost,
            output_tokens=mean_of([result.output_tokens for result in episodes]),
            latency_s=mean_of([result.latency_s for result in episodes]),
            cost_per_correct_usd=round(cost / found.accuracy, 10) if cost is not None and found.accuracy else None,
        )
