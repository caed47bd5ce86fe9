"""What stands above the grid: the title, and the rows of the tables."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from harness.names import VariantKey
from harness.reports.advice import advice_findings
from harness.reports.causes import EXPLANATIONS
from harness.reports.headline import headline
from harness.reports.page.grid import comparison_of
from harness.reports.wording import Finding, Table, percent
from harness.results import Result
from harness.stats.compare import Comparison
from harness.stats.effort import EffortAdvice
from harness.stats.groups import episodes_of
from harness.stats.run import Run, Summary
from harness.stats.summary import VariantSummary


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


def title(summary: Summary) -> Finding:
    """The headline. A whole run of several variants with no baseline was made to choose, so its choice leads."""
    line, choice = headline(summary), summary.choice
    if summary.comparison or line.tone == "bad" or choice is None or not advice_findings(summary):
        return line
    use = f"Use {choice.variant.name}{'' if choice.decided else ' for now'}."
    return Finding("good" if choice.decided else "open", f"{use} {line.sentence}" if summary.gate else use)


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
