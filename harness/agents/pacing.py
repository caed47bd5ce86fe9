"""Handing out recorded responses in the order in which they came, and apart, so that a race ends as it did."""

import threading
from collections.abc import Callable, Sequence

from harness.models.exchange import Exchange

Delay = Callable[[Exchange], float]
_PATIENCE_S = 1  # for a request that was recorded earlier, and has not come yet


class Pacer:
    def __init__(self, recorded: Sequence[Exchange], delay: Delay) -> None:
        self._places = {id(exchange): place for place, exchange in enumerate(recorded)}
        self._delay = delay
        self._asked_for: set[int] = set()
        self._held: list[int] = []
        self._change = threading.Condition()
        self._stopped = False

    def hold(self, exchange: Exchange) -> None:
        """Return when it is this exchange's turn."""
        place = self._places.get(id(exchange))
        if place is None:
            return
        with self._change:
            self._asked_for.add(place)
            self._held.append(place)
            self._change.notify_all()
            self._change.wait_for(lambda: self._stopped or self._asked_for.issuperset(range(place)), _PATIENCE_S)
            self._change.wait_for(lambda: self._stopped or place == min(self._held))
            self._change.wait_for(lambda: self._stopped, self._delay(exchange))
            self._held.remove(place)
            self._change.notify_all()

    def stop(self) -> None:
        with self._change:
            self._stopped = True
            self._change.notify_all()
