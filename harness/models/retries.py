"""What keeps retries from hammering a server: a limit on calls in flight, and a circuit breaker."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from harness.models.errors import Fault

_SETTLE_S = 1.0  # the calls of one burst are refused together, and count as one signal
_GAIN_PER_SUCCESS = 0.25


class Throttle:
    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._limit = float(ceiling)
        self._in_flight = 0
        self._last_cut = -_SETTLE_S
        self._changed = threading.Condition()

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._in_flight < int(self._limit))
            self._in_flight += 1
        try:
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify(2)  # one for this slot, one in case the limit has grown

    def succeeded(self) -> None:
        with self._changed:
            self._limit = min(self._ceiling, self._limit + _GAIN_PER_SUCCESS)

    def throttled(self) -> None:
        with self._changed:
            if time.monotonic() - self._last_cut >= _SETTLE_S:
                self._limit, self._last_cut = max(1, self._limit / 2), time.monotonic()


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
