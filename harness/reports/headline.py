"""The one thing to know of a run."""

from harness.reports.gate import missed_logs, too_few_pair
from harness.reports.verdicts import fall_ruled_out, is_open, pair_name, stopped_behind
from harness.reports.wording import Finding, Tone, count, listed, points
from harness.stats.compare import Comparison, Comparisons, Verdict
from harness.stats.gate import Breach
from harness.stats.run import Summary

_GAINS_NAMED = 3


def headline(summary: Summary) -> Finding:
    pairs = summary.comparison.comparisons if summary.comparison else []
    breaks = _certain_breaks(pairs)
    if faults := _faults(summary, pairs):
        return Finding("bad", " ".join([*faults, *breaks]))
    if not summary.comparison:
        scored = f"Scored {count(summary.episodes - summary.spared, 'episode')}"
        return Finding("good", f"{scored}, and the gate passed.") if summary.gate else Finding("plain", f"{scored}.")

    tone, verdict = _passing_verdict(summary.comparison)
    caveats = [*breaks, *_weakened(pairs)]
    if any(judgement.accepted for judgement in summary.gate):
        return Finding(
            "open", " ".join([verdict, *caveats, "The gate passed only because this is accepted on purpose."])
        )
    return Finding("open" if caveats else tone, " ".join([verdict, *caveats, "The gate passed."]))


def _faults(summary: Summary, pairs: list[Comparison]) -> list[str]:
    """Whatever keeps the run from passing. A verdict on too few problems means little, so that comes first."""
    failures = [failure for judgement in summary.gate for failure in judgement.failures]
    thin = [failure.comparison for failure in failures if failure.breach is Breach.TOO_FEW_PAIRED]
    faults = []
    if thin and thin[0]:
        faults.append(f"The gate failed on min_paired: {too_few_pair(thin[0])}.")
    if any(failure.breach is Breach.REGRESSED for failure in failures):
        faults.append(_regressed(pairs))
    if summary.unscored:
        lacking = f"{summary.unscored_episodes:,} of {count(summary.episodes, 'episode')} could not be scored."
        faults.append(lacking if faults else f"Incomplete: {lacking}")
    elif summary.misses_logs:
        faults.append(f"Incomplete: {missed_logs(summary.context)}.")
    elif summary.comparison and summary.comparison.baseline_unscored:
        holes = count(summary.comparison.baseline_unscored, "unscored episode")
        faults.append(f"Incomplete: the baseline has {holes}. Accept a whole one.")
    elif summary.comparison and summary.comparison.empty:
        faults.append("No verdict: there is nothing to pair with the baseline.")
    elif failures and not thin:
        faults.append("The gate failed.")
    return faults


def _regressed(pairs: list[Comparison]) -> str:
    falls = sum(pair.verdict is Verdict.REGRESSED for pair in pairs)
    return f"Regressed: accuracy fell in {falls} of {count(len(pairs), 'comparison')}."


def _certain_breaks(pairs: list[Comparison]) -> list[str]:
    names = list(dict.fromkeys(name for pair in pairs for name in pair.certainly_broke))
    return [f"{count(len(names), 'problem')} certainly broke: {listed(names)}."] if names else []


def _weakened(pairs: list[Comparison]) -> list[str]:
    if spared := max((pair.spared_problems.base for pair in pairs), default=0):
        return [f"The baseline spared {count(spared, 'problem')}, so this comparison is weaker than a whole one."]
    return []


def _passing_verdict(compared: Comparisons) -> tuple[Tone, str]:
    pairs = compared.comparisons
    verdicts = {pair.verdict for pair in pairs}
    still_open = sum(map(is_open, pairs))
    if Verdict.REGRESSED in verdicts:
        return "open", _regressed(pairs)
    if behind := [pair for pair in pairs if stopped_behind(pair, compared.margin)]:
        worst = min(behind, key=lambda pair: pair.difference)
        return "open", (
            f"Inconclusive: {points(worst.difference)} points for {pair_name(worst)}, "
            f"which stopped early with {fall_ruled_out(-worst.low)}."
        )
    if Verdict.IMPROVED in verdicts and still_open:
        return "open", f"Improved: {_gains(pairs)}; inconclusive in {count(still_open, 'other comparison')}."
    if still_open:
        return "open", "Inconclusive: no regression is shown, and none is ruled out."

    if verdicts == {Verdict.UNCHANGED}:
        state, evidence = "Unchanged", ": the same episodes as the baseline, with the same scores"
    elif Verdict.IMPROVED in verdicts:
        state, evidence = "Improved, with no regression", f": {_gains(pairs)}"
    else:
        ruled_out = [max(-pair.low, 0) for pair in pairs if pair.verdict is not Verdict.UNCHANGED]
        state, evidence = "No regression", f": {fall_ruled_out(max(ruled_out))}"
    if compared.variants_added or any(pair.added or pair.edited for pair in pairs):
        return "open", f"{state} where the runs pair, but some variants or problems are new and were not compared."
    return "good", f"{state}{evidence}."


def _gains(pairs: list[Comparison]) -> str:
    gains = sorted((pair for pair in pairs if pair.verdict is Verdict.IMPROVED), key=lambda pair: -pair.difference)
    named = ", ".join(f"{points(pair.difference)} points for {pair_name(pair)}" for pair in gains[:_GAINS_NAMED])
    return f"{named} and {len(gains) - _GAINS_NAMED:,} more" if len(gains) > _GAINS_NAMED else named
