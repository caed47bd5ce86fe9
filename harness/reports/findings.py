"""The headline of a run, and the findings under it. Every report shows the same."""

from harness.outcomes import Outcome
from harness.reports.advice import effort_sentence
from harness.reports.verdicts import comparison_findings, failure_sentence
from harness.reports.wording import Detail, Finding, count, listed
from harness.stats.compare import Comparisons, Verdict
from harness.stats.gate import Breach
from harness.stats.run import Summary
from harness.stats.summary import Unscored

NO_REASON = "no reason was given"
_MOST_SHOWN = 8
_STATES: dict[str, tuple[str, str]] = {  # of one episode, and of several
    Outcome.STALE: ("is stale", "are stale"),
    Outcome.MISSING: ("is missing", "are missing"),
    Outcome.UNSUPPORTED: ("is unsupported", "are unsupported"),
    Outcome.SKIPPED: ("was skipped", "were skipped"),
    Outcome.API_ERROR: ("met an API error", "met an API error"),
    Outcome.AGENT_ERROR: ("met an agent error", "met an agent error"),
}


def headline(summary: Summary) -> Finding:
    """The one thing to know."""
    if bad_news := _bad_news(summary):
        return Finding("bad", bad_news)
    if summary.comparison:
        return _passed_comparison(summary.comparison)
    scored = f"Scored {count(summary.episodes, 'episode')}"
    return Finding("good", f"{scored}, and the gate passed.") if summary.gate else Finding("plain", f"{scored}.")


def _bad_news(summary: Summary) -> str | None:
    compared = summary.comparison
    verdicts = [pair.verdict for pair in compared.comparisons] if compared else []
    incomplete = f"{summary.unscored_episodes:,} of {count(summary.episodes, 'episode')} could not be scored."
    if falls := verdicts.count(Verdict.REGRESSED):
        regressed = f"Regressed: accuracy fell in {falls} of {count(len(verdicts), 'comparison')}."
        return f"{regressed} {incomplete}" if summary.unscored else regressed
    if summary.unscored:
        return f"Incomplete: {incomplete}"
    if compared and compared.baseline_unscored:
        holes = count(compared.baseline_unscored, "unscored episode")
        return f"Incomplete: the baseline has {holes}. Accept a whole one."
    if compared and compared.empty:
        return "No verdict: there is nothing to pair with the baseline."
    return "The gate failed." if summary.gate_failed else None


def _passed_comparison(compared: Comparisons) -> Finding:
    verdicts = {pair.verdict for pair in compared.comparisons}
    unchanged = verdicts == {Verdict.UNCHANGED}
    if Verdict.INCONCLUSIVE in verdicts:
        return Finding("open", "Inconclusive: no regression is shown, and none is ruled out.")
    if compared.variants_added or any(pair.added or pair.edited for pair in compared.comparisons):
        state = "Unchanged" if unchanged else "No regression"
        rest = "some variants or problems are new and were not compared"
        return Finding("open", f"{state} where the runs pair, but {rest}.")
    if unchanged:
        return Finding("good", "Unchanged: the same episodes as the baseline, with the same scores.")
    return Finding("good", "Improved, with no regression." if Verdict.IMPROVED in verdicts else "No regression.")


def findings(summary: Summary) -> list[Finding]:
    """What stands under the headline, the most pressing first."""
    return [*gate_findings(summary), *_effort_findings(summary), *_warning_findings(summary)]


def gate_findings(summary: Summary) -> list[Finding]:
    """Those that bear on the exit code."""
    found = [_unscored(group) for group in summary.unscored[:_MOST_SHOWN]]
    if rest := summary.unscored[_MOST_SHOWN:]:
        others = count(sum(group.episodes for group in rest), "more episode")
        found.append(Finding("bad", f"{others} could not be scored, for other reasons: see results.jsonl."))
    if summary.comparison:
        found += comparison_findings(summary.comparison)
        fell = any(p.verdict is Verdict.INCONCLUSIVE and p.difference < 0 for p in summary.comparison.comparisons)
        if fell and not summary.gate_failed:
            advice = "An inconclusive fall passes the gate. To fail it, set `strict` or `min_accuracy` under [gate]."
            found.append(Finding("plain", advice))
    for judgement in summary.gate:
        for failure in judgement.failures:
            if failure.breach is not Breach.REGRESSED:  # the comparison has said it
                found.append(Finding("bad", f"{judgement.variant.name} fails the gate: {failure_sentence(failure)}."))
    return found


def _unscored(group: Unscored) -> Finding:
    of_one, of_several = _STATES.get(group.outcome, ("is unscored", "are unscored"))
    state = of_one if group.episodes == 1 else of_several
    sentence = f"{count(group.episodes, 'episode')} {state}: {group.fault or NO_REASON}"
    detail = (group.example or "").removeprefix(group.fault or "").strip()
    if not detail:
        return Finding("bad", sentence)
    if group.episodes > 1 and group.outcome in (Outcome.STALE, Outcome.MISSING):
        detail = f"For example, {detail}"
    return Finding("bad", sentence, (Detail(detail),))


def _effort_findings(summary: Summary) -> list[Finding]:
    if summary.unscored_episodes == summary.episodes:
        return []
    return [
        Finding(
            "good" if family.overall.decided else "open",
            f"Effort for {family.model} / {family.prompt}: {effort_sentence(family, summary.margin)}",
        )
        for family in summary.effort_advice
    ]


def _warning_findings(summary: Summary) -> list[Finding]:
    texts = warnings_of(summary)
    found = [Finding("open", f"Warning: {text}") for text in texts[:_MOST_SHOWN]]
    if len(texts) > _MOST_SHOWN:
        found.append(Finding("open", f"{count(len(texts) - _MOST_SHOWN, 'more warning')}: see summary.json."))
    return found


def warnings_of(summary: Summary) -> list[str]:
    texts = list(summary.context.warnings)
    if sets := summary.equal_questions:
        problems = count(sum(map(len, sets)), "problem")
        texts.append(
            f"{problems} repeat {count(len(sets), 'question')}. Equal questions count as one group, "
            f"as do {listed([key.problem for key in sets[0]])}."
        )
    for failure in summary.scorer_failures:
        texts.append(
            f"the scorer `{failure.scorer}` failed on {count(failure.episodes, 'episode')}, where its score is null. "
            f"On problem `{failure.problem}`: {failure.error}"
        )
    for warning in summary.warnings:
        texts.append(f"{warning.variant.name}: {warning.text} (in {warning.episodes} of its episodes).")
    for each in summary.variants:
        if each.calls.mean == 0:
            texts.append(f"{each.variant.name} never called a tool. Check that tools reach this model.")
    return texts
