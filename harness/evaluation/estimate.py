"""What a recording would do and cost, found by a dry run."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from harness.cassettes.folder import CassetteFolder
from harness.cassettes.recorder import RESTORED
from harness.evaluation.episode import Evaluator
from harness.models.pricing import Pricer
from harness.suite.plan import Episode


@dataclass
class Estimate:
    episodes: int
    reasons: Counter[str] = field(default_factory=Counter)
    cost_usd: float = 0
    unpriced: int = 0
    restored: int = 0
    retests: int = 0  # the most that the recorded episodes call for
    retests_usd: float | None = None
    retests_to_come: bool = False  # how many depends on episodes that are not yet recorded


def estimate(evaluator: Evaluator, episodes: list[Episode]) -> Estimate:
    """An episode is taken to cost what its old cassette did, or else the mean of its variant's, or its model's."""
    folder = CassetteFolder(evaluator.suite)
    results = evaluator.run(episodes)
    known: dict[object, list[float]] = defaultdict(list)
    wanted = []
    for episode, result in zip(episodes, results, strict=True):
        variant = episode.variant
        must_pay = result.correct is None and result.outcome != RESTORED
        cost = _old_cost(folder, episode, evaluator.price(variant)) if must_pay else result.cost_usd
        if cost is not None:
            known[variant.key].append(cost)
            known[variant.model].append(cost)
        if must_pay:
            wanted.append((variant, result, cost))
    means = {key: fmean(costs) for key, costs in known.items()}
    total = Estimate(len(episodes), restored=sum(result.outcome == RESTORED for result in results))
    for variant, result, cost in wanted:
        total.reasons[f"{result.outcome}: {result.fault}"] += 1
        guess = means.get(variant.key, means.get(variant.model)) if cost is None else cost
        total.unpriced += guess is None
        total.cost_usd += max(0, (guess or 0) - (result.cost_usd or 0))  # turns that still match are free
    return total


def _old_cost(folder: CassetteFolder, episode: Episode, price: Pricer) -> float | None:
    cassette = folder.read_if_whole(episode.cassette)
    if cassette is None:
        return None
    costs = [price(turn.protocol.read_turn({}, turn.response)[0], turn) for turn in cassette.exchanges]
    return sum(filter(None, costs)) if costs and None not in costs else None
