"""What a turn cost: by the suite's price, or else by the listed price on the day of recording."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from harness.traffic.exchange import Exchange
from harness.transcript import Turn

Rates = tuple[float, float, float, float]  # USD per million: input, cached input, cache write, output
Tiers = list[tuple[int, Rates]]  # each applies to calls with more input tokens than its number


class Pricer:
    def __init__(self, model: str, price: Mapping[str, Any] | None) -> None:
        self._model = model
        self._own: Tiers | None = None
        if price:
            cached = price["input"] if price["cached_input"] is None else price["cached_input"]
            self._own = [(-1, (price["input"], cached, price["input"], price["output"]))]

    def knows_price(self, url: str) -> bool:
        return bool(self._own or _listed(self._model, url, datetime.now(UTC).date().isoformat(), None))

    def __call__(self, turn: Turn, exchange: Exchange) -> float | None:
        sent, received = turn.input_tokens, turn.output_tokens
        if sent is None or received is None:
            return None
        tiers = self._own or _listed(self._model, exchange.url, (exchange.recorded_at or "")[:10], turn.service_tier)
        if not tiers:
            return None
        plain, cached, written, output = next(rates for start, rates in tiers if sent > start)
        # Cached tokens are part of the input tokens, and reasoning tokens part of the output tokens.
        hits, writes = turn.cached_tokens or 0, turn.cache_write_tokens or 0
        return ((sent - hits - writes) * plain + hits * cached + writes * written + received * output) / 1e6


@lru_cache(maxsize=1024)
def _listed(model: str, url: str, day: str, service_tier: str | None) -> Tiers | None:
    """Rates from genai-prices' bundled data. Its own sum takes longer than replaying the call."""
    from genai_prices import Usage, calc_price

    when = datetime.fromisoformat(f"{day}T12:00:00+00:00") if day else None
    context = {"service_tier": service_tier} if service_tier else None
    # Behind an unknown address only OpenAI's names are priced: a local Llama does not cost what a hosted one does.
    providers: list[dict[str, Any]] = [{"provider_api_url": url}, {"provider_id": "openai"}]
    for provider in providers:
        with suppress(LookupError):
            found = calc_price(Usage(), model, genai_request_timestamp=when, price_context=context, **provider)
            return _tiers(found.model_price)
    return None


def _tiers(listed: Any) -> Tiers | None:
    if listed.input_mtok is None or listed.output_mtok is None:
        return None
    middle = [listed.input_mtok if p is None else p for p in (listed.cache_read_mtok, listed.cache_write_mtok)]
    prices = [listed.input_mtok, *middle, listed.output_mtok]
    starts = {-1} | {tier.start for price in prices for tier in getattr(price, "tiers", [])}

    def rate(price: Any, start: int) -> float:
        reached = [tier.price for tier in getattr(price, "tiers", []) if tier.start <= start]
        return float(reached[-1] if reached else getattr(price, "base", price))

    return [
        (start, (rate(prices[0], start), rate(prices[1], start), rate(prices[2], start), rate(prices[3], start)))
        for start in sorted(starts, reverse=True)
    ]
