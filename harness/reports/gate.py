"""What reports say of the gate."""

from harness.reports.wording import Detail, Finding, count, listed
from harness.stats.compare import Comparison
from harness.stats.context import Context
from harness.stats.gate import Breach, Failure, Judgement


def failure_findings(judgements: list[Judgement]) -> list[Finding]:
    """A regression has none, since its comparison says it."""
    return [
        Finding("bad", f"{each.variant.name} fails the gate: {failure_sentence(failure)}.")
        for each in judgements
        for failure in each.failures
        if failure.breach is not Breach.REGRESSED
    ]


def acceptance_findings(judgements: list[Judgement]) -> list[Finding]:
    """What was accepted on purpose, and how to accept what was not."""
    found = []
    for each in judgements:
        for accepted in each.accepted:
            sentence = f"Accepted on purpose for {each.variant.name}: {failure_sentence(accepted.failure)}."
            found.append(Finding("open", sentence, (Detail(f"Why: {accepted.why}"),)))
    comparisons = [failure.comparison for each in judgements for failure in each.failures]
    if codes := dict.fromkeys(comparison.code for comparison in comparisons if comparison):
        lines = tuple(Detail(f'accept.{code} = "the reason"') for code in codes)
        found.append(Finding("plain", "To accept this on purpose, add under [gate] in the suite:", lines))
    return found


def failure_sentence(failure: Failure) -> str:
    limit = f"{failure.key} = {failure.limit:g}"
    if failure.comparison:
        return _against_baseline(failure.breach, failure.comparison, limit)
    if failure.breach is Breach.LOW_ACCURACY:
        return f"its accuracy, {failure.value:.1%}, is below {limit}"
    if failure.breach is Breach.UNKNOWN_MEAN:
        return f"{failure.key} cannot be checked: {failure.figure} is unknown for {failure.value:,} of its episodes"
    side = "below" if failure.breach is Breach.LOW_MEAN else "above"
    return f"its mean {failure.figure}, {failure.value:.4g}, is {side} {limit}"


def _against_baseline(breach: Breach, pair: Comparison, limit: str) -> str:
    if breach is Breach.TOO_FEW_PAIRED:
        return f"{too_few_pair(pair)}, which is below {limit}"
    if breach is Breach.CERTAIN_BREAKS:
        return f"{len(pair.certainly_broke):,} certainly broke, which is above {limit}: {listed(pair.certainly_broke)}"
    broke = f"{len(pair.broke):,} broke: {listed(pair.broke)}"
    return f"the gate is strict, and {broke}" if breach is Breach.STRICT else f"it regressed; {broke}"


def missed_logs(context: Context) -> str:
    if context.damaged_logs:
        return f"{count(context.damaged_logs, 'log')} could not be read"
    return f"the gate cannot judge {count(context.unmatched_questions, 'logged question')} that matched no problem"


def too_few_pair(pair: Comparison) -> str:
    return f"only {pair.pairable:,} of the baseline's {count(pair.baseline_problems, 'problem')} can be paired"
