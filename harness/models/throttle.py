"""A limit on calls in flight that falls when the server throttles and climbs back when it stops."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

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
