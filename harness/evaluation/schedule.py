"""A schedule hands out episodes in batches, and hears their results."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from harness.evaluation.scoring import blank_result
from harness.names import ProblemKey, VariantKey
from harness.outcomes import Outcome
from harness.results import Result
from harness.stats.groups import ByProblem
from harness.stats.referee import Referee, Ruling
from harness.stats.stopping import looks
from harness.suite.plan import Episode


class Look(NamedTuple):
    """What was ruled after this many problems, when `spared` episodes in all were found not to be needed."""

    problems: int
    rulings: list[Ruling]
    spared: int


class Schedule(Protocol):
    looks: list[Look]

    def next_batch(self) -> Sequence[Episode]:
        """Asked once every result of the last batch has been heard. An empty batch ends the run."""

    def hear(self, result: Result) -> None: ...

    def spared(self) -> list[Result]:
        """A result for each episode that was never handed out."""


class FullPlan:
    """Every episode, in one batch."""

    def __init__(self, episodes: Sequence[Episode]) -> None:
        self.looks: list[Look] = []
        self._waiting = episodes

    def next_batch(self) -> Sequence[Episode]:
        batch, self._waiting = self._waiting, []
        return batch

    def hear(self, result: Result) -> None:
        """No result changes this plan."""

    def spared(self) -> list[Result]:
        return []


class UntilDecided:
    """Problems in `order`, for each variant until the referee stops it. A required problem is never spared.

    The referee looks only between batches, whose ends are fixed, so timing and concurrency change nothing.
    """

    def __init__(self, episodes: Sequence[Episode], order: Sequence[ProblemKey], referee: Referee) -> None:
        self.looks: list[Look] = []
        self._order, self._referee = order, referee
        self._episodes: dict[tuple[VariantKey, ProblemKey], list[Episode]] = defaultdict(list)
        for episode in episodes:
            self._episodes[episode.key.variant, episode.key.problem].append(episode)
        self._variants = list(dict.fromkeys(variant for variant, _ in self._episodes))
        self._running = list(self._variants)
        self._results: dict[tuple[VariantKey, ProblemKey], list[Result]] = defaultdict(list)
        self._spared: list[Result] = []
        self._required: list[Episode] = []  # of variants that have stopped
        self._ends = iter(looks(len(order)))
        self._handed_out = 0

    def next_batch(self) -> Sequence[Episode]:
        if 0 < self._handed_out < len(self._order):
            self._look()
        start, self._handed_out = self._handed_out, next(self._ends, len(self._order))
        problems = self._order[start : self._handed_out]
        batch, self._required = self._required, []
        return batch + [each for key in problems for variant in self._running for each in self._episodes[variant, key]]

    def hear(self, result: Result) -> None:
        repeats = self._results[result.variant, result.problem_key]
        repeats.append(result)
        repeats.sort(key=lambda each: each.repeat)

    def spared(self) -> list[Result]:
        return self._spared

    def _look(self) -> None:
        so_far = {variant: self._results_of(variant) for variant in self._variants}
        rulings = self._referee.look(so_far, self._running)
        for ruling in rulings:
            if ruling.stops:
                self._stop(ruling.variant)
        self.looks.append(Look(self._handed_out, rulings, len(self._spared)))

    def _results_of(self, variant: VariantKey) -> ByProblem:
        return {key: self._results[variant, key] for key in self._order[: self._handed_out]}

    def _stop(self, variant: VariantKey) -> None:
        self._running.remove(variant)
        for key in self._order[self._handed_out :]:
            for episode in self._episodes[variant, key]:
                if episode.problem.required:
                    self._required.append(episode)
                    continue
                result = blank_result(episode.dataset, episode.problem, variant, episode.repeat)
                result.outcome = Outcome.SPARED
                self._spared.append(result.seal())
                self.hear(result)
