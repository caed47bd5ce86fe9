"""Setting up --until-decided."""

from harness.errors import HarnessError
from harness.evaluation.regrading import Regrader
from harness.evaluation.schedule import UntilDecided
from harness.evaluation.scoring import blank_result
from harness.stats.clusters import both, find_clusters
from harness.stats.context import Context
from harness.stats.gate import Gate
from harness.stats.pairing import Pairing
from harness.stats.referee import BaselineReferee, RaceReferee, Referee
from harness.stats.run import Run
from harness.suite.order import random_order
from harness.suite.plan import Plan


def until_decided(
    planned: Plan, context: Context, baseline: Run | None, pairing: Pairing, regrader: Regrader
) -> UntilDecided:
    gate, variants = Gate(**context.gate), [variant.key for variant in planned.variants]
    if context.shard:
        raise HarnessError("--until-decided cannot work with --shard: a shard does not see the others' results")
    if baseline is None and len(variants) == 1 and not gate.limits:
        raise HarnessError("--until-decided has nothing to decide: give --baseline, several variants or a [gate] limit")

    clusters = find_clusters(
        blank_result(key.dataset, problem, variants[0], 1) for key, problem in planned.problems.items()
    )
    referee: Referee = RaceReferee(gate, clusters)
    if baseline:
        asked = {key: problem.question for key, problem in planned.problems.items()}
        pairs = pairing.pairs(baseline.groups, variants)
        clusters = both(clusters, baseline.clusters)
        referee = BaselineReferee(
            gate, clusters, baseline.groups, pairs, asked, regrader.regraded, context.baseline_was_retested
        )
        if gate.strict or gate.max_certain_breaks is not None:
            planned.warnings.append(
                "`strict` and `max_certain_breaks` need every problem, so only a variant that fails can stop early."
            )
    return UntilDecided(planned.episodes, random_order(planned.problems), referee)
