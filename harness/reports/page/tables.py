"""The rows of the page's tables."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from harness.names import VariantKey
from harness.reports.advice import advice_messages
from harness.reports.overview import headline
from harness.reports.page.data import comparison_of
from harness.reports.remedies import EXPLANATIONS
from harness.reports.wording import Message, Table, dollars, interval, number, percent
from harness.results import Result
from harness.stats.compare import Comparison
from harness.stats.effort import EffortAdvice
from harness.stats.groups import episodes_of
from harness.stats.run import Run, Summary
from harness.stats.summary import Part, VariantSummary

_MOST_PARTS = 50


class VariantRow(NamedTuple):
    """`short_name` leaves out what every variant's name has."""

    figures: VariantSummary
    short_name: str
    comparisons: list[Comparison]
    top_cause: str | None


class CauseRow(NamedTuple):
    """`episodes` has a count for each variant."""

    cause: str
    explanation: str
    episodes: list[int]


def baseline_results(run: Run) -> dict[VariantKey, list[Result]]:
    """For each variant that has a comparison, the results that it is compared with."""
    found = {}
    for variant in run.groups:
        if run.baseline and (pair := comparison_of(run, variant)):
            found[variant] = episodes_of(run.baseline.groups[pair.base].values())
    return found


def variant_rows(summary: Summary) -> list[VariantRow]:
    pairs = summary.comparison.comparisons if summary.comparison else []
    short_names = _short_names([each.variant for each in summary.variants])
    return [
        VariantRow(
            each,
            short_name,
            comparisons=[pair for pair in pairs if pair.new == each.variant],
            top_cause=next(iter(each.causes), None),
        )
        for each, short_name in zip(summary.variants, short_names, strict=True)
    ]


def _short_names(variants: Sequence[VariantKey]) -> list[str]:
    differing = [kind for kind in ("model", "prompt", "effort") if len({each.part(kind) for each in variants}) > 1]
    return [" / ".join(map(variant.part, differing)) or variant.name for variant in variants]


def cause_rows(summary: Summary) -> list[CauseRow]:
    """The commonest first."""
    totals: Counter[str] = Counter()
    for each in summary.variants:
        totals.update(each.causes)
    explanations = {str(cause): explanation for cause, explanation in EXPLANATIONS.items()}
    return [
        CauseRow(cause, explanations.get(cause, ""), [each.causes.get(cause, 0) for each in summary.variants])
        for cause, _ in totals.most_common()
    ]


def worklist(run: Run) -> dict[str, int]:
    """How many episodes there are to look at, by the filter that shows them."""
    summary = run.summary
    counts = {
        "wrong": sum(result.correct is False for result in run.results),
        "unsure": sum(each.unsure for each in summary.variants),
        "overruled": sum(each.overruled for each in summary.variants),
        "unscored": summary.unscored_episodes,
        "spared": summary.spared,
    }
    return {show: episodes for show, episodes in counts.items() if episodes}


def title(summary: Summary) -> Message:
    """The headline. A whole run of several variants with no baseline was made to choose, so its choice leads."""
    line, choice = headline(summary), summary.choice
    if summary.comparison or line.tone == "bad" or choice is None or not advice_messages(summary):
        return line
    use = f"Use {choice.variant.name}{'' if choice.decided else ' for now'}."
    return Message("good" if choice.decided else "warn", f"{use} {line.sentence}" if summary.gate else use)


def difficulty_table(family: EffortAdvice) -> Table:
    """Each effort's accuracy at each difficulty, and the effort to use there."""
    efforts = [figures.effort for figures in family.overall.efforts]
    rows = []
    for level, advice in family.by_difficulty.items():
        accuracies = {figures.effort: figures.accuracy for figures in advice.efforts}
        shown = [percent(accuracies.get(effort)) for effort in efforts]
        use = f"{advice.provisional or 'unset'}{'' if advice.decided else ', for now'}"
        rows.append([str(level), f"{advice.choice.problems:,}", *shown, use])
    return Table(["difficulty", "problems", *(effort or "unset" for effort in efforts), "use"], rows)


def variant_tables(summary: VariantSummary, own_columns: list[str]) -> list[Table]:
    """Tables with nothing in them are left out."""
    tables = [
        _repeats(summary),
        _spreads(summary),
        _means(summary, own_columns),
        _parts("dataset", summary.by_dataset),
        _parts("difficulty", summary.by_difficulty),
        _parts("tag", summary.by_tag),
    ]
    return [table for table in tables if table.rows]


def _repeats(summary: VariantSummary) -> Table:
    rates = enumerate(zip(summary.pass_at_k, summary.pass_all_k, strict=True), 1)
    rows = [[f"k = {k}", percent(any_right), percent(all_right)] for k, (any_right, all_right) in rates]
    return Table(["repeats", "pass@k", "pass^k"], rows)


def _spreads(summary: VariantSummary) -> Table:
    spreads = (
        ("turns", summary.turns, number),
        ("input_tokens", summary.input_tokens, number),
        ("output_tokens", summary.output_tokens, number),
        ("latency_s", summary.latency_s, number),
        ("cost_usd", summary.cost_usd, dollars),
    )
    rows = [[name, show(spread.median), show(spread.p95)] for name, spread, show in spreads]
    return Table(["each episode", "median", "p95"], rows)


def _means(summary: VariantSummary, own_columns: list[str]) -> Table:
    rows = [
        [f"{name} (yours)" if name in own_columns else name, f"{mean:.3g}"]
        for name, mean in summary.means.items()
        if mean is not None
    ]
    return Table(["score", "mean"], rows)


def _parts(kind: str, parts: list[Part]) -> Table:
    rows = [[str(part.name), f"{part.problems:,}", percent(part.accuracy), interval(part)] for part in parts]
    return Table([kind, "problems", "accuracy", "95% interval"], rows[:_MOST_PARTS])
