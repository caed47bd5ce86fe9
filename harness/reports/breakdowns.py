"""A variant's finer figures, as tables."""

from harness.reports.wording import Table, dollars, interval, number, percent
from harness.stats.summary import Part, VariantSummary

_MOST_PARTS = 50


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
