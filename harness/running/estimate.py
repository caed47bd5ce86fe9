"""What a recording would do and cost, found by rehearsing it."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import fmean

from harness.results import Result
from harness.suite.load import Suite
from harness.suite.plan import Episode
from harness.traffic.cassette import CorruptCassette
from harness.traffic.prices import Pricer
from harness.traffic.store import Store


@dataclass
class Estimate:
    episodes: int
    reasons: Counter[str] = field(default_factory=Counter)
    cost_usd: float = 0
    unpriced: int = 0


def estimate(suite: Suite, episodes: list[Episode], results: list[Result], prices: dict[str, Pricer]) -> Estimate:
    """An episode is taken to cost what its old cassette did, or else the mean of its variant's, or its model's."""
    store = Store(suite.cassettes)
    rehearsed = {result.key: result for result in results}
    known: dict[object, list[float]] = defaultdict(list)
    wanted = []
    for episode in episodes:
        variant = episode.variant
        result = rehearsed[episode.key]
        cost = _old_cost(store, episode, prices[variant.model]) if result.correct is None else result.cost_usd
        if cost is not None:
            known[variant.key].append(cost)
            known[variant.model].append(cost)
        if result.correct is None:
            wanted.append((variant, result, cost))
    means = {key: fmean(costs) for key, costs in known.items()}
    total = Estimate(len(episodes))
    for variant, result, cost in wanted:
        total.reasons[f"{result.outcome}: {result.fault}"] += 1
        guess = means.get(variant.key, means.get(variant.model)) if cost is None else cost
        total.unpriced += guess is None
        total.cost_usd += max(0, (guess or 0) - (result.cost_usd or 0))  # turns that still match are free
    return total


def _old_cost(store: Store, episode: Episode, price: Pricer) -> float | None:
    with suppress(CorruptCassette):
        costs = [price(e.protocol.read_turn({}, e.response)[0], e) for e in store.read(episode.cassette) or []]
        if costs and None not in costs:
            return sum(filter(None, costs))
    return None
