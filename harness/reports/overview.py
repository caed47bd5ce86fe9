"""What every report says first: the headline, and the messages under it."""

import re

from harness.outcomes import Outcome
from harness.reports.advice import advice_messages
from harness.reports.comparison import comparison_messages, fall_ruled_out, is_open, pair_name, stopped_behind
from harness.reports.drift import drift_headline
from harness.reports.gate import acceptance_messages, failure_messages, many_unsure, missed_logs, too_few_pair
from harness.reports.wording import Detail, Message, Tone, count, dollars, listed, points, rough_dollars
from harness.stats.compare import Comparison, Comparisons, Verdict
from harness.stats.gate import Breach
from harness.stats.retries import Retried
from harness.stats.run import JudgeUsage, Summary
from harness.stats.summary import Unscored

_GAINS_NAMED = 3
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


def headline(summary: Summary) -> Message:
    if summary.context.drift:
        return drift_headline(summary)
    pairs = summary.comparison.comparisons if summary.comparison else []
    unsure = list(filter(None, [many_unsure(summary.variants)]))
    news = [*_certain_breaks(pairs), *_changed_tools(pairs), *_other_models(summary, pairs)]
    if faults := _faults(summary, pairs):
        return Message("bad", " ".join([*unsure, *faults, *news]))
    if not summary.comparison:
        scored = f"Scored {count(summary.episodes - summary.spared, 'episode')}"
        verdict = f"{scored}, and the gate passed." if summary.gate else f"{scored}."
        tone: Tone = "warn" if unsure or news else "good" if summary.gate else "plain"
        return Message(tone, " ".join([*unsure, verdict, *news]))

    tone, verdict = _passing_verdict(summary.comparison)
    news += _weakened(pairs)
    if any(judgement.accepted for judgement in summary.gate):
        tone, ending = "warn", "The gate passed only because this is accepted on purpose."
    else:
        tone, ending = "warn" if unsure or news else tone, "The gate passed."
    return Message(tone, " ".join([*unsure, verdict, *news, ending]))


def _faults(summary: Summary, pairs: list[Comparison]) -> list[str]:
    """Whatever keeps the run from passing. A verdict on too few problems means little, so that comes first."""
    failures = [failure for judgement in summary.gate for failure in judgement.failures]
    thin = [failure.comparison for failure in failures if failure.breach is Breach.TOO_FEW_PAIRED]
    faults = []
    if thin and thin[0]:
        faults.append(f"The gate failed on min_paired: {too_few_pair(thin[0])}.")
    if any(failure.breach is Breach.REGRESSED for failure in failures):
        faults.append(_regressed(pairs))
    if Breach.MODEL_CHANGED in summary.breaches:
        faults.append(_fell_with_the_model(pairs))
    if summary.unscored:
        lacking = f"{summary.unscored_episodes:,} of {count(summary.episodes, 'episode')} could not be scored."
        faults.append(lacking if faults else f"Incomplete: {lacking}")
    elif summary.misses_logs:
        faults.append(f"Incomplete: {missed_logs(summary.context)}.")
    elif summary.comparison and summary.comparison.baseline_unscored:
        holes = count(summary.comparison.baseline_unscored, "unscored episode")
        faults.append(f"Incomplete: the baseline has {holes}.")
    elif summary.breaches == {Breach.RETESTS_MISSING}:
        faults.append("Incomplete: retests are missing that could change the verdict.")
    elif Breach.NOTHING_PAIRED in summary.breaches:
        faults.append("No verdict: there is nothing to pair with the baseline.")
    elif failures and not thin:
        failed = [each.variant.name for each in summary.gate if each.failures]
        faults.append("The gate failed." if faults else f"The gate failed for {listed(failed)}.")
    return faults


def _fell_with_the_model(pairs: list[Comparison]) -> str:
    fell = listed(
        [f"{points(pair.difference)} points for {pair.new.name}" for pair in pairs if pair.fell_with_the_model]
    )
    return f"The model changed: {fell}, and the baseline's own agent no longer solves what it solved."


def _other_models(summary: Summary, pairs: list[Comparison]) -> list[str]:
    """Whenever the model that answered is not plainly the one that was meant."""
    sentences = []
    for pair in pairs:
        old, new = (" and ".join(names) for names in (pair.served_models.base, pair.served_models.new))
        if old and new and old != new:
            sentences.append(f"The served model changed from {old} to {new}.")
        elif not pair.baseline_reproduces and not pair.fell_with_the_model:
            sentences.append("The model changed: the baseline's own agent no longer solves what it solved.")
    for each in summary.variants:
        asked, served = summary.context.models.get(each.variant.model), each.served_models
        if len(served) > 1:
            sentences.append(f"The served model changed within the run, for {each.variant.model}: {listed(served)}.")
        elif asked and served and not _is_a_version_of(served[0], asked):
            sentences.append(f"The model {asked} was asked for, and {served[0]} answered.")
    return list(dict.fromkeys(sentences))


def _is_a_version_of(served: str, asked: str) -> bool:
    """As gpt-5-2025-08-07 is of openai/gpt-5, and as gpt-5-mini is not."""
    served, asked = (re.sub(r".*/|[-:@]latest$", "", name.lower()) for name in (served, asked))
    return re.fullmatch(rf"{re.escape(asked)}(?:[-:@]\d{{3,}}[\d-]*)?", served) is not None


def _regressed(pairs: list[Comparison]) -> str:
    falls = [pair for pair in pairs if pair.verdict is Verdict.REGRESSED]
    return f"Regressed: {listed([f'{points(pair.difference)} points for {pair_name(pair)}' for pair in falls])}."


def _certain_breaks(pairs: list[Comparison]) -> list[str]:
    names = list(dict.fromkeys(name for pair in pairs for name in pair.certainly_broke))
    return [f"{count(len(names), 'problem')} certainly broke: {listed(names)}."] if names else []


def _changed_tools(pairs: list[Comparison]) -> list[str]:
    tools = list(dict.fromkeys(f"`{change.tool}`" for pair in pairs for change in pair.tool_changes if change.broke))
    return [f"The result of the tool {listed(tools)} changed."] if tools else []


def _weakened(pairs: list[Comparison]) -> list[str]:
    if spared := max((pair.spared_problems.base for pair in pairs), default=0):
        return [f"The baseline spared {count(spared, 'problem')}, so this comparison is weaker than a whole one."]
    return []


def _passing_verdict(compared: Comparisons) -> tuple[Tone, str]:
    pairs = compared.comparisons
    verdicts = {pair.verdict for pair in pairs}
    still_open = sum(map(is_open, pairs))
    if not pairs:
        return "warn", "Nothing was compared."
    if any(pair.fell_with_the_model for pair in pairs):
        return "warn", _fell_with_the_model(pairs)
    if Verdict.REGRESSED in verdicts:
        return "warn", _regressed(pairs)
    if behind := [pair for pair in pairs if stopped_behind(pair, compared.margin)]:
        worst = min(behind, key=lambda pair: pair.difference)
        return "warn", (
            f"Inconclusive: {points(worst.difference)} points for {pair_name(worst)}, "
            f"which stopped early with {fall_ruled_out(-worst.low)}."
        )
    if Verdict.IMPROVED in verdicts and still_open:
        return "warn", f"Improved: {_gains(pairs)}; inconclusive in {count(still_open, 'other comparison')}."
    if still_open:
        worst = min(filter(is_open, pairs), key=lambda pair: pair.low)
        change = f"{points(worst.difference)} points for {pair_name(worst)}"
        return "warn", f"Inconclusive: {change}, with {fall_ruled_out(-worst.low)}."

    if verdicts == {Verdict.UNCHANGED}:
        state, evidence = "Unchanged", ": the same episodes as the baseline, with the same scores"
    elif Verdict.IMPROVED in verdicts:
        state, evidence = "Improved, with no regression", f": {_gains(pairs)}"
    else:
        ruled_out = [max(-pair.low, 0) for pair in pairs if pair.verdict is not Verdict.UNCHANGED]
        state, evidence = "No regression", f": {fall_ruled_out(max(ruled_out))}"
    if compared.variants_added or any(pair.added or pair.edited for pair in pairs):
        return "warn", f"{state} where the runs pair, but some variants or problems are new and were not compared."
    return "good", f"{state}{evidence}."


def _gains(pairs: list[Comparison]) -> str:
    gains = sorted((pair for pair in pairs if pair.verdict is Verdict.IMPROVED), key=lambda pair: -pair.difference)
    named = ", ".join(f"{points(pair.difference)} points for {pair_name(pair)}" for pair in gains[:_GAINS_NAMED])
    return f"{named} and {len(gains) - _GAINS_NAMED:,} more" if len(gains) > _GAINS_NAMED else named


def messages(summary: Summary) -> list[Message]:
    """All that stands under the headline, the most pressing first."""
    return [*gate_messages(summary), *advice_messages(summary), *notes(summary)]


def gate_messages(summary: Summary) -> list[Message]:
    """Those that bear on the exit code."""
    found = [_unscored(group) for group in summary.unscored[:_MOST_SHOWN]]
    if rest := summary.unscored[_MOST_SHOWN:]:
        others = count(sum(group.episodes for group in rest), "more episode")
        found.append(Message("bad", f"{others} could not be scored, for other reasons: see results.jsonl."))
    found += failure_messages(summary.gate)
    if summary.comparison:
        found += comparison_messages(summary.comparison)
        found += [Message("plain", sentence) for sentence in _notes_on_comparison(summary)]
    return found + acceptance_messages(summary.gate)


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


def notes(summary: Summary) -> list[Message]:
    """What bears on neither the gate nor the advice."""
    found = []
    if summary.spared:
        saved = "" if summary.saved_usd is None else f", which saved about {rough_dollars(summary.saved_usd)}"
        spared = f"Spared {summary.spared:,} of {count(summary.episodes, 'episode')}{saved}."
        found.append(Message("plain", f"{spared} Recording without --until-decided fills them in."))
    if cut_off := _cut_off(summary):
        found.append(Message("warn", f"Cut off at a limit on tokens or context, and graded wrong: {listed(cut_off)}."))
    found += map(_retried, summary.retried)
    if unsure := sum(each.unsure for each in summary.variants):
        found.append(Message("warn", f"{count(unsure, 'unsure grade')}: see `harness show --unsure`."))
    if overruled := sum(each.overruled for each in summary.variants):
        found.append(Message("plain", f"{count(overruled, 'grade')} overruled."))
    if summary.judge:
        found.append(Message("plain", _judge_sentence(summary.judge)))
    return found + _warning_messages(summary)


def _retried(retried: Retried) -> Message:
    return Message(
        "warn",
        f"{retried.variant.name}: {count(retried.episodes, 'episode')} had to be retried after an error that the model "
        f"may have caused. If it did, the accuracy is {retried.worst_accuracy:.1%}. The commonest: {retried.error}",
    )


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


def _unscored(group: Unscored) -> Message:
    of_one, of_several = _STATES.get(group.outcome, ("is unscored", "are unscored"))
    state = of_one if group.episodes == 1 else of_several
    sentence = f"{count(group.episodes, 'episode')} {state}: {group.fault or NO_REASON}"
    detail = (group.example or "").removeprefix(group.fault or "").strip()
    if not detail:
        return Message("bad", sentence)
    if group.episodes > 1 and group.outcome in (Outcome.STALE, Outcome.MISSING):
        detail = f"For example, {detail}"
    return Message("bad", sentence, (Detail(detail),))


def _warning_messages(summary: Summary) -> list[Message]:
    texts = warnings_of(summary)
    found = [Message("warn", f"Warning: {text}") for text in texts[:_MOST_SHOWN]]
    if len(texts) > _MOST_SHOWN:
        found.append(Message("warn", f"{count(len(texts) - _MOST_SHOWN, 'more warning')}: see summary.json."))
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
