"""The report's charts, drawn by pygal. The page's own style sheet colours them, for light and for dark."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pygal

from harness.reports import wording
from harness.reports.wording import printable
from harness.stats.groups import level_order
from harness.stats.run import Summary
from harness.stats.summary import VariantSummary

MOST_SERIES = 8
_MOST_LEVELS = 20


@dataclass
class Chart:
    """`table` holds the same figures as text, its header first."""

    title: str
    svg: str
    legend: list[str]
    table: list[list[str]]
    left_out: int = 0
    lettered: bool = False


def charts(summary: Summary) -> Iterator[Chart]:
    """Only those that have something to show."""
    variants = [variant for variant in summary.variants if variant.accuracy is not None]
    return filter(None, (draw(variants) for draw in (_against_cost, _by_difficulty, _turns, _causes)))


def _against_cost(variants: Sequence[VariantSummary]) -> Chart | None:
    measure = next((m for m in ("cost_usd", "output_tokens") if all(getattr(v, m).mean for v in variants)), None)
    if len(variants) < 2 or measure is None:
        return None
    show, axis = (wording.dollars, "cost") if measure == "cost_usd" else (wording.number, "output tokens")
    families = defaultdict(list)
    for variant in sorted(variants, key=lambda variant: getattr(variant, measure).mean):
        families[f"{variant.variant.model} / {variant.variant.prompt}"].append(variant)
    least = 10 * math.floor(10 * min(variant.low or 0 for variant in variants))
    most = 10 * math.ceil(10 * max(variant.high or 0 for variant in variants))
    dearest = max(getattr(variant, measure).mean for variant in variants)
    chart = _new(
        pygal.XY, x_title=f"{axis} of an episode", y_title="accuracy, %", range=(least, most), xrange=(0, dearest * 1.2)
    )
    chart.x_value_formatter = (
        (lambda value: f"${value:.3g}") if measure == "cost_usd" else (lambda value: f"{value:,.0f}")
    )
    chart.print_labels, chart.max_scale = True, 6
    names, classes = sorted(families)[:MOST_SERIES], []
    for index, name in enumerate(names):
        points = [
            {
                "value": (getattr(variant, measure).mean, 100 * (variant.accuracy or 0)),
                "label": printable(
                    " ".join(filter(None, [_letter(index) * (len(names) > 1), variant.variant.effort]))[:14]
                ),
            }
            for variant in families[name]
        ]
        chart.add("", points)
        classes.append(f"series color-{index}")
        # pygal cannot draw an interval on this kind of chart, so each is a short series of its own.
        for variant in families[name]:
            ends = [(getattr(variant, measure).mean, 100 * getattr(variant, end)) for end in ("low", "high")]
            chart.add("", ends, show_dots=False)
            classes.append(f"ci color-{index}")
    table = [
        [v.variant.name, show(getattr(v, measure).mean), wording.percent(v.accuracy), wording.interval(v)]
        for v in variants
    ]
    header = ["variant", axis, "accuracy", "95% interval"]
    return Chart(
        f"Accuracy against {axis}",
        _svg(chart, classes),
        names,
        [header, *table],
        len(families) - len(names),
        len(names) > 1,
    )


def _by_difficulty(variants: Sequence[VariantSummary]) -> Chart | None:
    scores = [{entry.name: 100 * (entry.accuracy or 0) for entry in variant.by_difficulty} for variant in variants]
    levels = sorted({level for by_level in scores for level in by_level}, key=level_order)
    if not 1 < len(levels) <= _MOST_LEVELS:
        return None
    chart = _new(pygal.Line, x_title="difficulty", y_title="accuracy, %", range=(0, 100))
    return _lines(
        "Accuracy by difficulty", chart, variants, levels, [[s.get(level) for level in levels] for s in scores]
    )


def _turns(variants: Sequence[VariantSummary]) -> Chart | None:
    seen = {int(turns) for variant in variants for turns in variant.turn_counts}
    if len(seen) < 2:
        return None
    step = max(seen) // _MOST_LEVELS + 1
    marks = list(range(step, max(seen) + step, step))
    series: list[list[float | None]] = []
    for variant in variants:
        counts = {float(turns): count for turns, count in variant.turn_counts.items()}
        total = sum(counts.values()) or 1
        series.append([100 * sum(counts[n] for n in counts if n <= mark) / total for mark in marks])
    chart = _new(pygal.Line, x_title="turns", y_title="episodes over by then, %", range=(0, 100))
    return _lines("Spread of turns", chart, variants, marks, series)


def _causes(variants: Sequence[VariantSummary]) -> Chart | None:
    totals = sum((Counter(variant.causes) for variant in variants), Counter[str]()).most_common(12)
    if not totals:
        return None
    chart = _new(pygal.HorizontalBar, x_title="wrong episodes, all variants", order_min=0, max_scale=6)
    chart.height = 80 + 30 * len(totals)
    chart.x_labels = [printable(f"{cause[:24]} ({count:,})") for cause, count in reversed(totals)]
    chart.add("", [count for _, count in reversed(totals)])
    rows = [
        [variant.variant.name, *(f"{variant.causes.get(cause, 0):,}" for cause, _ in totals)] for variant in variants
    ]
    return Chart("Causes of failure", _svg(chart), [], [["variant", *(cause for cause, _ in totals)], *rows])


def _lines(
    title: str, chart: Any, variants: Sequence[VariantSummary], labels: list[Any], series: list[list[float | None]]
) -> Chart:
    chart.x_labels = [printable(str(label))[:10] for label in labels]
    for values in series[:MOST_SERIES]:
        chart.add("", values)
    names = [variant.variant.name for variant in variants]
    rows = [
        [name, *("-" if v is None else f"{v:.0f}%" for v in values)] for name, values in zip(names, series, strict=True)
    ]
    table = [["variant", *map(str, labels)], *rows]
    return Chart(title, _svg(chart), names[:MOST_SERIES], table, max(0, len(names) - MOST_SERIES))


def _letter(index: int) -> str:
    return chr(ord("A") + index)


def _new(kind: Any, **options: Any) -> Any:
    style = pygal.style.Style(
        label_font_size=12, major_label_font_size=12, title_font_size=12, value_label_font_size=12
    )
    plain = {"css": [], "js": [], "show_legend": False, "disable_xml_declaration": True, "truncate_label": -1}
    chart = kind(width=500, height=290, margin=12, dots_size=3.5, style=style, **plain, **({"max_scale": 6} | options))
    chart.uuid = "static"
    return chart


def _svg(chart: Any, classes: Sequence[str] = ()) -> str:
    """The drawing alone, without the script, tooltips and ids that pygal adds."""
    root = chart.render_tree()
    for parent in list(root.iter()):
        if classes and (series := re.search(r"serie-(\d+)", parent.get("class", ""))):
            parent.set("class", classes[int(series[1])])
        for child in list(parent):
            if (
                child.tag in ("defs", "desc", "title")
                or not isinstance(child.tag, str)
                or "tooltip-overlay" in child.get("class", "")
            ):
                parent.remove(child)
    root.attrib.pop("id")
    return re.sub(r' xmlns(?::xlink)?="[^"]*"', "", pygal.etree.etree.tostring(root, encoding="unicode"), count=2)
