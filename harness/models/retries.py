"""When a failed call is retried, and what spares a server: a limit on calls in flight, and a circuit breaker."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from harness.errors import EpisodeError
from harness.models.errors import Fault

_SETTLE_S = 1.0  # the calls of one burst are refused together, and count as one signal
_GAIN_PER_SUCCESS = 0.25
REJECTIONS_THAT_STOP = 5
_FIRST_WAIT_S, _LONGEST_WAIT_S, _LONGEST_RETRY_AFTER_S = 0.25, 8, 120
_MOST_TIMEOUTS = 3  # the server may finish each, and bill it


class Attempts:
    """The failed attempts of one call. On the flex tier, a lack of capacity is waited out until `timeout`."""

    def __init__(self, timeout: float, is_flex: bool) -> None:
        self.failed = self._lost = 0
        self._deadline = time.monotonic() + timeout
        self._is_flex = is_flex

    def note(self, fault: Fault) -> None:
        self.failed += 1
        self._lost += fault.may_be_billed

    def waits_for_capacity(self, fault: Fault) -> bool:
        return self._is_flex and fault.no_capacity

    def may_retry(self, fault: Fault, retries: int) -> bool:
        if not fault.transient or fault.retry_after > _LONGEST_RETRY_AFTER_S or self._lost >= _MOST_TIMEOUTS:
            return False
        return self.failed <= retries or (self.waits_for_capacity(fault) and time.monotonic() < self._deadline)

    def wait(self, fault: Fault) -> None:
        backoff = min(_LONGEST_WAIT_S, _FIRST_WAIT_S * 2 ** min(self.failed - 1, 10)) * random.uniform(0.5, 1)
        time.sleep(max(backoff, fault.retry_after))

    def given_up(self, fault: Fault) -> Fault:
        """A transient fault with its advice, and with what it stops now that the call has failed for good."""
        if fault.retry_after > _LONGEST_RETRY_AFTER_S:
            advice = f"The server asks for a wait of {fault.retry_after:.0f} s. Run `harness record` then."
            return replace(fault, scope="model", advice=advice)
        if self.waits_for_capacity(fault):
            advice = "The flex tier has no capacity. Run `harness record` later, or without `tier` at the full price."
            return replace(fault, scope="model", advice=advice)
        return replace(fault, advice=fault.advice or "Retries did not help. Run `harness record` again later.")


class Throttle:
    """A limit on calls in flight that falls when the server rate-limits them, and climbs back when it stops."""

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


class CircuitBreaker:
    """Tells a request that is always rejected from one that a few questions make fail, whatever the server says.

    There is one for each kind of call by each variant. It never opens once the server has accepted such a call.
    """

    def __init__(self) -> None:
        self._accepted = False
        self._rejections: list[Fault] = []
        self._deferred: list[Callable[[], None]] = []
        self._in_flight = 0
        self._changed = threading.Condition()

    @contextmanager
    def call(self) -> Iterator[Fault | None]:
        """Gives the last rejection if there have been too many, and nothing else."""
        with self._changed:
            # Rejections come at once and answers take time, so the calls in flight must be heard first.
            self._changed.wait_for(lambda: not (self._looks_hopeless() and self._in_flight))
            rejection = self._rejections[-1] if self._looks_hopeless() else None
            self._in_flight += 1
        try:
            yield rejection
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def accepted(self) -> None:
        with self._changed:
            self._accepted = True
            actions, self._deferred = self._deferred, []
            self._changed.notify_all()
        for action in actions:
            with suppress(EpisodeError):  # it is another episode's, and this one's response must not be lost
                action()

    def once_accepted(self, action: Callable[[], None]) -> None:
        """Run it now if the server has accepted such a call, or else when it does."""
        with self._changed:
            if not self._accepted:
                self._deferred.append(action)
                return
        action()

    def rejected(self, fault: Fault) -> None:
        with self._changed:
            self._rejections.append(fault)

    def _looks_hopeless(self) -> bool:
        return not self._accepted and len(self._rejections) >= REJECTIONS_THAT_STOP
