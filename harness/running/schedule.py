"""A schedule hands out episodes in batches, and hears their results."""

from collections.abc import Sequence
from typing import Protocol

from harness.results import Result
from harness.suite.plan import Episode


class Schedule(Protocol):
    def next_batch(self) -> Sequence[Episode]:
        """Asked once every result of the last batch has been heard. An empty batch ends the run."""

    def hear(self, result: Result) -> None: ...


class FullPlan:
    """Every episode, in one batch."""

    def __init__(self, episodes: Sequence[Episode]) -> None:
        self._waiting = episodes

    def next_batch(self) -> Sequence[Episode]:
        batch, self._waiting = self._waiting, []
        return batch

    def hear(self, result: Result) -> None:
        """No result changes this plan."""
