"""Whether today's model is worse than its recordings: which samples are still wanted, and what those so far show.

Problems are sampled in a random order, and the results are looked at between batches. A fall is first only suspected.
It is confirmed once the samples taken since show it by themselves, and all of them together leave very little to
chance. While it is suspected, the problems are sampled again and again.
"""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from harness.names import ProblemKey, VariantKey
from harness.results import Result
from harness.stats.context import DriftCheck, DriftVerdict
from harness.stats.early_stopping import sure_to_be_found
from harness.stats.gate import MOST_UNSURE
from harness.stats.groups import ByProblem, group, mean_of, scored_only, share, unsure_share
from harness.stats.intervals import FOR_DRIFT, Confidence, critical
from harness.stats.matchup import Doubt, SuiteMatchup

LARGE_FALL = 0.25  # a check that is cut short passes only if it has ruled this out
_EARLY_STOP_FALL = 0.1  # or less, where the suite is large enough to show less
_FIRST_LOOK, _LEAST_STEP, _EARLY = 20, 10, 100  # samples

# One-sided p-values.
_SUSPECTED, _SHOWN_AGAIN, _TOO_UNLIKELY_TO_PASS = 0.1, 0.05, 0.005

# The least change that counts as a shift: as a share of the recorded figure, and in its own unit.
_LEAST_SHIFTS = {"input_tokens": (0.1, 0), "output_tokens": (0.1, 0), "cost_usd": (0.1, 0), "latency_s": (0.25, 0.1)}
FIGURES = tuple(_LEAST_SHIFTS)


class Monitor:
    """One variant's check. `recorded` are its cassettes' results, all scored. `variants` share the chance of an alarm.

    `verdict` is None while samples are wanted. With a judge, a grade that is left unsure means that the judge failed.
    """

    def __init__(
        self, variant: VariantKey, recorded: ByProblem, variants: int, rng: random.Random, has_judge: bool = False
    ) -> None:
        self.variant, self._recorded, self._variants = variant, recorded, variants
        self._most_unsure = 0 if has_judge else MOST_UNSURE
        self._order = _stratified_order(recorded, rng)
        self._most_rounds = min(max(60 // len(recorded), 4), 12)
        self._suspected_at: int | None = None
        self.results: list[Result] = []
        self.verdict: DriftVerdict | None = None

    def wanted(self) -> list[tuple[ProblemKey, int]]:
        """The next batch, as problems and their repeat numbers. It never runs into the next round."""
        taken = len(self.results)
        rounds, start = divmod(taken, len(self._order))
        size = max(_LEAST_STEP, taken // 10) if taken else _FIRST_LOOK
        return [] if self.verdict else [(key, rounds + 1) for key in self._order[start : start + size]]

    def hear(self, batch: Sequence[Result]) -> None:
        """The results of all that was wanted."""
        self.results += batch
        self._look()
        if not self.verdict and not _by_problem(batch):
            self.verdict = DriftVerdict.UNSCORED

    def cut_short(self, batch: Sequence[Result], skipped: Sequence[bool]) -> None:
        """The budget ran out in this batch.

        It cuts off the longest episodes, which are often the wrong ones. So a pass rests only on those that were
        asked for before the first that it skipped.
        """
        fair = [*self.results, *batch[: skipped.index(True)]]
        self.results += [result for result, was_skipped in zip(batch, skipped, strict=True) if not was_skipped]
        if self._is_confirmed():
            self.verdict = DriftVerdict.WORSE
        elif self._suspected_at is not None or self._is_suspect(self.results):
            self.verdict = DriftVerdict.SUSPECTED
        elif len(fair) >= _FIRST_LOOK and self._rules_out(LARGE_FALL, fair):
            self._pass()
        else:
            self.verdict = DriftVerdict.TOO_FEW_SAMPLES

    def check(self) -> DriftCheck:
        assert self.verdict
        today = _by_problem(self.results)
        shifted = [figure for figure in FIGURES if _has_shifted(figure, self._recorded, today)]
        return DriftCheck(self.variant, self.verdict, shifted)

    def _look(self) -> None:
        taken, problems = len(self.results), len(self._order)
        ends_a_round = taken % problems == 0
        if not self._is_suspect(self.results):
            self._suspected_at = None
            if ends_a_round or (taken < problems and self._can_stop_early()):
                self._pass()
        elif self._suspected_at is None and taken < self._most_rounds * problems:
            self._suspected_at = taken
        elif self._is_confirmed():
            self.verdict = DriftVerdict.WORSE
        elif ends_a_round and self._has_recovered():
            self._pass()
        elif taken >= self._most_rounds * problems:
            # Only the recordings' own luck is left, and no sample of today's model can rule that out.
            if self._has_fallen_far(self.results) or self._shows_fall(
                self.results, _TOO_UNLIKELY_TO_PASS / self._variants
            ):
                self.verdict = DriftVerdict.TOO_FEW_RECORDINGS
            else:
                self._pass()

    def _pass(self) -> None:
        """Unless what could not be graded might hide a fall."""
        today = _by_problem(self.results)
        if any(result.correct is None for result in self.results):
            self.verdict = DriftVerdict.UNSCORED
        elif (
            unsure_share(today) > self._most_unsure
            and self._matchup(self.results).extremes(Doubt.UNSURE).worst.shows_fall()
        ):
            self.verdict = DriftVerdict.UNSURE
        else:
            self.verdict = DriftVerdict.NO_FALL

    def _is_suspect(self, results: Sequence[Result]) -> bool:
        """With a handful of problems, even a collapse is not significant at first."""
        return self._shows_fall(results, _SUSPECTED) or self._has_fallen_far(results)

    def _is_confirmed(self) -> bool:
        """Each look is another chance of a false alarm, so the many late ones need more evidence."""
        taken = len(self.results)
        stricter = 1 if taken <= _EARLY else 2 if taken % len(self._order) == 0 else 20
        return (
            self._suspected_at is not None
            and self._shows_fall(self.results, FOR_DRIFT.above / stricter / self._variants)
            and self._shows_fall(self.results[self._suspected_at :], _SHOWN_AGAIN)
        )

    def _has_recovered(self) -> bool:
        """Whether a whole round of further samples does not look like a fall."""
        further = self.results[self._suspected_at or len(self.results) :]
        if len(further) < max(len(self._order), _FIRST_LOOK):
            return False
        return not self._is_suspect(further)

    def _can_stop_early(self) -> bool:
        if not (matchup := self._matchup(self.results)).counts:
            return False
        fall = min(sure_to_be_found(matchup.test, len(self._order), self._variants), _EARLY_STOP_FALL)
        return matchup.test.rules_out_fall_of(fall)

    def _rules_out(self, fall: float, results: Sequence[Result]) -> bool:
        matchup = self._matchup(results)
        return bool(matchup.counts) and matchup.test.rules_out_fall_of(fall)

    def _has_fallen_far(self, results: Sequence[Result]) -> bool:
        today = _by_problem(results)
        before = sum(share(self._recorded[key]) for key in today)
        return before > 0 and before - sum(map(share, today.values())) >= min(before / 2, LARGE_FALL * len(today))

    def _shows_fall(self, results: Sequence[Result], level: float) -> bool:
        matchup = self._matchup(results, Confidence(level, level))
        return bool(matchup.counts) and matchup.test.shows_fall()

    def _matchup(self, results: Sequence[Result], confidence: Confidence | None = None) -> SuiteMatchup:
        today = _by_problem(results)
        before = {key: self._recorded[key] for key in today}
        return SuiteMatchup(before, today, today, confidence or FOR_DRIFT.shared_by(self._variants), whole=False)


def _by_problem(results: Sequence[Result]) -> ByProblem:
    """The scored ones, of one variant."""
    return scored_only(next(iter(group(results).values()), {}))


def _stratified_order(recorded: ByProblem, rng: random.Random) -> list[ProblemKey]:
    """Any start of it is a fair sample, with about as many solved problems as the whole. That takes out much noise."""
    strata = defaultdict(list)
    for key, repeats in recorded.items():
        strata[share(repeats)].append(key)
    places: dict[ProblemKey, float] = {}
    for keys in strata.values():
        rng.shuffle(keys)
        start = rng.random()
        places |= {key: (index + start) / len(keys) for index, key in enumerate(keys)}
    return sorted(places, key=places.__getitem__)


def paired_means(figure: str, recorded: ByProblem, today: ByProblem) -> list[tuple[float, float]]:
    """Each problem's mean then and now, where both are known."""
    means = [[mean_of([result.score(figure) for result in side[key]]) for side in (recorded, today)] for key in today]
    return [(then, now) for then, now in means if then is not None and now is not None]


def _has_shifted(figure: str, recorded: ByProblem, today: ByProblem) -> bool:
    """By enough to matter, and by more than flipping the signs of the problems' changes would give 1 time in 50."""
    if not (pairs := paired_means(figure, recorded, today)):
        return False
    changes = [now - then for then, now in pairs]
    part, least = _LEAST_SHIFTS[figure]
    matters = abs(fmean(changes)) >= max(part * fmean(then for then, _ in pairs), least)
    return matters and abs(math.fsum(changes)) > critical(0.01) * math.hypot(*changes)
