"""The rows of the tables that stand above the grid."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from harness.names import VariantKey
from harness.reports.causes import EXPLANATIONS
from harness.reports.page.grid import Grid, State, comparison_of
from harness.results import Result
from harness.stats.compare import Comparison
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


def worklist(grid: Grid) -> dict[str, int]:
    """How many episodes there are to look at, by the filter that shows them."""
    counts: Counter[str] = Counter()
    for grade, episodes in grid.grade_counts().items():
        if grade.state is not State.CORRECT:
            counts[grade.state.value] += episodes
        counts.update(unsure=episodes * grade.unsure, overruled=episodes * grade.overruled)
    return {show: counts[show] for show in ("wrong", "unsure", "overruled", "unscored", "spared") if counts[show]}
