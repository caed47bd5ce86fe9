"""The findings under a run's headline. Every report shows the same."""

from harness.outcomes import Outcome
from harness.reports.advice import advice_findings
from harness.reports.gate import acceptance_findings, failure_findings
from harness.reports.verdicts import comparison_findings, is_open, stopped_behind
from harness.reports.wording import Detail, Finding, count, dollars, listed, rough_dollars
from harness.stats.run import JudgeUsage, Summary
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
    Outcome.GRADER_ERROR: ("could not be graded", "could not be graded"),
}


def findings(summary: Summary) -> list[Finding]:
    """All that stands under the headline, the most pressing first."""
    return [*gate_findings(summary), *advice_findings(summary), *notes(summary)]


def gate_findings(summary: Summary) -> list[Finding]:
    """Those that bear on the exit code."""
    found = [_unscored(group) for group in summary.unscored[:_MOST_SHOWN]]
    if rest := summary.unscored[_MOST_SHOWN:]:
        others = count(sum(group.episodes for group in rest), "more episode")
        found.append(Finding("bad", f"{others} could not be scored, for other reasons: see results.jsonl."))
    found += failure_findings(summary.gate)
    if summary.comparison:
        found += comparison_findings(summary.comparison)
        found += [Finding("plain", sentence) for sentence in _notes_on_comparison(summary)]
    return found + acceptance_findings(summary.gate)


def _notes_on_comparison(summary: Summary) -> list[str]:
    pairs = summary.comparison.comparisons if summary.comparison else []
    sentences = []
    if moved := summary.context.regraded:
        sentences.append(f"The baseline was graded again, as this run is graded: {count(moved, 'grade')} moved.")
    if any(pair.spared_problems.base for pair in pairs):
        sentences.append("The baseline stopped early. To make it whole, record it again without --until-decided.")
    if summary.gate_failed or any(judgement.accepted for judgement in summary.gate):
        return sentences
    fell = [pair for pair in pairs if (is_open(pair) and pair.difference < 0) or stopped_behind(pair, summary.margin)]
    if fell and not summary.context.baseline_was_retested:
        sentences.append(
            "To tell a break from luck, compare with a commit, as in --baseline main: it is then retested."
        )
    if any(pair.certainly_broke for pair in pairs) and "max_certain_breaks" not in summary.context.gate:
        sentences.append(
            "To fail the build when a problem certainly breaks, set `max_certain_breaks = 0` under [gate]."
        )
    return sentences


def notes(summary: Summary) -> list[Finding]:
    """What bears on neither the gate nor the advice."""
    found = []
    if summary.spared:
        saved = "" if summary.saved_usd is None else f", which saved about {rough_dollars(summary.saved_usd)}"
        spared = f"Spared {summary.spared:,} of {count(summary.episodes, 'episode')}{saved}."
        found.append(Finding("plain", f"{spared} Recording without --until-decided fills them in."))
    if cut_off := _cut_off(summary):
        found.append(Finding("open", f"Cut off at a limit on tokens or context, and graded wrong: {listed(cut_off)}."))
    if unsure := sum(each.unsure for each in summary.variants):
        found.append(Finding("open", f"{count(unsure, 'unsure grade')}: see `harness show --unsure`."))
    if overruled := sum(each.overruled for each in summary.variants):
        found.append(Finding("plain", f"{count(overruled, 'grade')} overruled."))
    if summary.judge:
        found.append(Finding("plain", _judge_sentence(summary.judge)))
    return found + _warning_findings(summary)


def _judge_sentence(judge: JudgeUsage) -> str:
    work = {"graded": judge.graded, "explained": judge.explained}
    done = " and ".join(f"{verb} {count(episodes, 'episode')}" for verb, episodes in work.items() if episodes)
    cost = "an unknown amount" if judge.cost_usd is None else dollars(judge.cost_usd)
    calls = f"{count(judge.calls, 'judge call')} cost {cost}, apart from the agent's costs."
    return f"The judge {done}. {calls}" if done else calls


def _cut_off(summary: Summary) -> list[str]:
    """A tight limit alone can make a higher effort look worse."""
    return [
        f"{count(each.outcomes[Outcome.TRUNCATED], 'episode')} of {each.variant.name}"
        for each in summary.variants
        if Outcome.TRUNCATED in each.outcomes
    ]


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
    for same in summary.likely_cut_offs:
        texts.append(
            f"{same.variant.name}: {same.episodes:,} replies end at exactly {same.tokens:,} tokens, so the server may "
            "have cut them off. Set that limit in `params`, and such replies are scored as truncated."
        )
    for each in summary.variants:
        # Replies that were cut off show nothing, and a changed tool makes stale just the episodes that called it.
        if each.calls.mean == 0 and Outcome.ANSWERED in each.outcomes and Outcome.STALE not in each.outcomes:
            texts.append(f"{each.variant.name} never called a tool. Check that tools reach this model.")
    return texts
