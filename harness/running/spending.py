"""Making live calls on behalf of a run: within its budget, and no longer than it lasts."""

import threading
from functools import partial

from harness.errors import EpisodeError
from harness.suite.load import Variant
from harness.suite.settings import Settings
from harness.traffic.exchange import Exchange
from harness.traffic.live import Api, Server
from harness.traffic.prices import Pricer
from harness.traffic.protocols import Body, Protocol
from harness.traffic.session import Live


class Spender:
    def __init__(self, settings: Settings, concurrency: int, budget: float | None) -> None:
        self.spent_usd = 0.0
        self.calls = self.unpriced_calls = 0
        self._settings, self._concurrency, self._budget = settings, concurrency, budget
        self._apis: dict[Server, Api] = {}
        self._halted: str | None = None
        self._lock = threading.Lock()

    def live(self, variant: Variant, price: Pricer) -> Live:
        return partial(self._call, variant, price)

    def halt(self, reason: str) -> None:
        self._halted = self._halted or reason

    def _call(self, variant: Variant, price: Pricer, protocol: Protocol, request: Body, text: str) -> Exchange:
        try:
            exchange = self._api(variant).call(protocol, request, text, variant.model, self._permit)
        except EpisodeError as error:
            if error.outcome != "unsupported":
                raise
            advice = f"Take `{variant.effort}` out of `efforts` at {variant.effort_place}, at least for this model."
            raise EpisodeError(
                error.outcome, f"{variant.model} refuses the effort `{variant.effort}`: {error.fault}", advice
            ) from None
        cost = price(protocol.read_turn(request, exchange.response)[0], exchange)
        with self._lock:
            self.calls += 1
            self.unpriced_calls += cost is None
            self.spent_usd += cost or 0
        if cost is None and self._budget is not None:
            self.halt(f"{variant.model} reported no token usage, so the budget cannot be kept")
        return exchange

    def _permit(self) -> None:
        if self._budget is not None and self.spent_usd >= self._budget:
            self.halt(f"the budget of ${self._budget:g} is spent")
        if self._halted:
            raise EpisodeError(
                "skipped", self._halted, "`harness record` goes on from here, and pays for nothing twice."
            )

    def _api(self, variant: Variant) -> Api:
        server = Server.of(variant.table.base_url, variant.table.api_key_env)
        with self._lock:
            if server not in self._apis:
                retries, timeout = self._settings.retries, self._settings.request_timeout
                self._apis[server] = Api(server, concurrency=self._concurrency, retries=retries, timeout=timeout)
            return self._apis[server]
