"""What reports say of efforts, and of the choice among all variants."""

from collections import defaultdict

from harness.reports.wording import (
    Detail,
    Message,
    Table,
    at_most_points,
    count,
    dollars,
    listed,
    number,
    percent,
    points,
    rough_dollars,
    would_settle,
)
from harness.stats.effort import Advice, Effort, EffortAdvice
from harness.stats.run import Summary
from harness.stats.selection import Choice, Figures, Measure

_MOST_FAMILIES = 8


def advice_messages(summary: Summary) -> list[Message]:
    """What to use. One variant leaves nothing to choose, and one model and prompt only the effort."""
    choice = summary.choice
    if choice is None or choice.figures is None or len(summary.variants) < 2:
        return []
    found = [_effort_message(family, summary) for family in summary.effort_advice[:_MOST_FAMILIES]]
    if not any(family.overall.choice is choice for family in summary.effort_advice):
        sentence = f"Choice: {choice_sentence(choice, summary.margin)}"
        found.insert(0, _message(sentence, choice, choice.decided, summary))
    return found


def _effort_message(family: EffortAdvice, summary: Summary) -> Message:
    sentence = f"Effort for {family.model} / {family.prompt}: {effort_sentence(family, summary.margin)}"
    return _message(
        sentence, family.overall.choice, family.overall.decided and not family.alike, summary, _by_difficulty(family)
    )


def _message(
    sentence: str, choice: Choice, decided: bool, summary: Summary, details: tuple[Detail, ...] = ()
) -> Message:
    caveats = _caveats(choice, summary)
    return Message("good" if decided and not caveats else "warn", " ".join([sentence, *caveats]), details)


def _caveats(choice: Choice, summary: Summary) -> list[str]:
    """A choice weighs only accuracy and cost, and only against the other variants."""
    caveats = []
    if choice.ranking and not any(figures.accuracy for figures in choice.ranking):
        caveats.append("None of them solved a problem.")
    if any(each.variant == choice.variant and each.failures for each in summary.gate):
        caveats.append("It fails the gate.")
    own = next(each for each in summary.variants if each.variant == choice.variant)
    if choice.ranking and choice.problems < own.problems:
        caveats.append(f"Its figures here are of the {count(choice.problems, 'problem')} that all of them scored.")
    return caveats


def _by_difficulty(family: EffortAdvice) -> tuple[Detail, ...]:
    """Only where some level's advice is another."""
    levels = defaultdict(list)
    for level, advice in family.by_difficulty.items():
        if advice.efforts:
            levels[advice.provisional].append(str(level) if advice.decided else f"{level} (for now)")
    if levels.keys() <= {family.overall.provisional}:
        return ()
    uses = "; ".join(f"{_name(effort)} at {listed(names)}" for effort, names in levels.items())
    return (Detail(f"The advice differs by difficulty: {uses}."),)


def effort_sentence(family: EffortAdvice, margin: float) -> str:
    sentence = advice_sentence(family.overall, margin)
    if family.alike:
        alike = "; ".join(" and ".join(map(_name, efforts)) for efforts in family.alike)
        sentence = (
            f"the server seems to ignore the effort, since these write the same number of tokens: {alike}. "
            f"Check which efforts this model takes on this API. {sentence[0].upper()}{sentence[1:]}"
        )
    if family.left_out:
        return f"{sentence} Left out, with no scored episode: {', '.join(map(_name, family.left_out))}."
    return sentence


def advice_sentence(advice: Advice, margin: float) -> str:
    name = _name(advice.provisional)
    if not advice.efforts:
        return f"use {name} for now. No two efforts have scored problems in common, so nothing can be decided."
    sentence = _recommendation(advice.choice, name, "effort", margin)
    if advice.worse and not advice.decided:
        return f"{sentence} Shown to be worse: {', '.join(map(_name, advice.worse))}."
    return sentence


def choice_sentence(choice: Choice, margin: float) -> str:
    name = choice.variant.name
    if not choice.ranking:
        return f"use {name} for now. The variants have no scored problem in common, so nothing can be decided."
    if len(choice.ranking) == 1:
        return f"use {name} ({_price_tag(choice.ranking[0])}), the only variant that was scored."
    return _recommendation(choice, name, "variant", margin)


def _recommendation(choice: Choice, name: str, kind: str, margin: float) -> str:
    assert choice.figures
    within = f"within {100 * margin:g} points of the best"
    if choice.decided:
        sentences = [f"use {name} ({_price_tag(choice.figures)}), the cheapest {kind} shown to be {within}."]
    else:
        sentences = [f"use {name} for now ({_price_tag(choice.figures)}).", _doubt(choice, kind, within)]
        if choice.at_most_behind:
            sentences.append(f"It could cost at most {at_most_points(choice.at_most_behind)} of accuracy.")
    if choice.more_problems:
        sentences.append(would_settle(choice.more_problems, choice.more_cost_usd))
    if choice.unsure_could_change:
        sentences.append("Unsure grades could overturn this.")
    if choice.measure is Measure.TOKENS:
        sentences.append("Where a price is unknown, fewer output tokens count as cheaper.")
    if choice.measure is None:
        sentences.append("No cost or token count is known, so efforts are taken in their usual order.")
    return " ".join(sentences)


def _doubt(choice: Choice, kind: str, within: str) -> str:
    if choice.unscored:
        return f"The data cannot yet decide: {count(choice.unscored, 'unscored episode')} could change it."
    if choice.is_good:
        return f"The data cannot yet decide: it is {within}, but a cheaper {kind} may be too."
    return f"The data cannot yet decide: no {kind} is shown to be {within}."


def _price_tag(figures: Figures) -> str:
    parts = [percent(figures.accuracy)]
    if figures.cost_usd is not None:
        parts.append(f"{rough_dollars(1000 * figures.cost_usd)} for 1,000 problems")
    elif figures.output_tokens is not None:
        parts.append(f"{figures.output_tokens:,.0f} output tokens a problem")
    if figures.latency_s is not None:
        parts.append(f"{number(figures.latency_s)} s each")
    return ", ".join(parts)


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
