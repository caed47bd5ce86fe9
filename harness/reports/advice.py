"""What reports say of efforts."""

from harness.reports.wording import Table, dollars, number, percent, points, would_settle
from harness.stats.effort import Advice, Effort, EffortAdvice, Measure


def effort_sentence(family: EffortAdvice, margin: float) -> str:
    sentence = advice_sentence(family.overall, margin)
    if family.left_out:
        return f"{sentence} Left out, with no scored episode: {', '.join(map(_name, family.left_out))}."
    return sentence


def advice_sentence(advice: Advice, margin: float) -> str:
    if not advice.efforts:
        return "no two efforts have scored problems in common, so nothing can be decided."
    within = f"within {100 * margin:g} points of the best"
    sentences = [_decided(advice, within) if advice.decided else _undecided(advice, within)]
    if advice.more_problems:
        sentences.append(would_settle(advice.more_problems))
    if advice.measure is None:
        sentences.append("No cost or token count is known, so efforts are taken in their usual order.")
    return " ".join(sentences)


def _decided(advice: Advice, within: str) -> str:
    chosen = next(figures for figures in advice.efforts if figures.effort == advice.recommended)
    cost = "" if chosen.cost_usd is None else f", ${chosen.cost_usd:.3g} an episode"
    return f"use {_name(chosen.effort)}, the cheapest effort shown to be {within} ({percent(chosen.accuracy)}{cost})."


def _undecided(advice: Advice, within: str) -> str:
    still_open = [figures for figures in advice.efforts if figures.effort not in advice.worse]
    if advice.good:
        doubt = f"{_name(advice.good[0])} is {within}, but the cheaper {_name(still_open[0].effort)} may be too"
        return f"the data cannot yet decide: {doubt}."
    candidates = ", ".join(f"{_name(figures.effort)} ({percent(figures.accuracy)})" for figures in still_open)
    ruled_out = f" Shown to be worse: {', '.join(map(_name, advice.worse))}." if advice.worse else ""
    return f"the data cannot yet decide: none of {candidates} is shown to be {within}.{ruled_out}"


def _name(effort: Effort) -> str:
    return f"`{effort}`" if effort else "no effort setting"


def effort_table(advice: Advice) -> Table:
    """What each effort scores, and what the step up to it buys and costs."""
    by_cost = advice.measure is Measure.COST
    rows = []
    for figures, step in zip(advice.efforts, [None, *advice.steps], strict=False):
        spent = dollars(figures.cost_usd) if by_cost else number(figures.output_tokens)
        buys = costs = ""
        if step:
            buys = f"{points(step.gain)} ({points(step.low)} to {points(step.high)})"
            costs = dollars(step.extra_cost_usd) if by_cost else number(step.extra_output_tokens)
        per_correct = dollars(figures.cost_per_correct_usd)
        rows.append([figures.effort or "unset", percent(figures.accuracy), spent, per_correct, buys, costs])
    measure = "cost" if by_cost else "tokens out"
    return Table(["effort", "accuracy", measure, "per correct", "step buys (points)", "step costs"], rows)
