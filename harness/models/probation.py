"""Telling a request that is always rejected from one that a few questions make fail, whatever the server's words."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from harness.models.blame import Fault

REJECTIONS_THAT_STOP = 5


class Probation:
    """For one kind of call by one variant. It is over once the server has accepted such a call."""

    def __init__(self) -> None:
        self._accepted = False
        self._rejections: list[Fault] = []
        self._in_flight = 0
        self._changed = threading.Condition()

    @contextmanager
    def call(self) -> Iterator[Fault | None]:
        """Gives the last rejection if there have been too many, and nothing else."""
        with self._changed:
            # Rejections come at once and answers take time, so the calls in flight must be heard first.
            self._changed.wait_for(lambda: not (self._looks_hopeless() and self._in_flight))
            verdict = self._rejections[-1] if self._looks_hopeless() else None
            self._in_flight += 1
        try:
            yield verdict
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def accepted(self) -> None:
        with self._changed:
            self._accepted = True
            self._changed.notify_all()

    def rejected(self, fault: Fault) -> None:
        with self._changed:
            self._rejections.append(fault)

    def _looks_hopeless(self) -> bool:
        return not self._accepted and len(self._rejections) >= REJECTIONS_THAT_STOP
