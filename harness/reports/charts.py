"""What the page's charts show. Each has its figures as a table too."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import NamedTuple

from harness.names import VariantKey
from harness.reports import wording
from harness.reports.page.plot import Axis, Point, Series, amount_axis, named_axis, percent_axis, spread_labels
from harness.reports.wording import Table
from harness.stats.contest import Figures
from harness.stats.effort import Advice, EffortAdvice
from harness.stats.groups import MOST_LEVELS, Accuracy, Level, level_order
from harness.stats.run import Summary
from harness.stats.summary import VariantSummary

_MOST_SERIES = 8  # styles/charts.css has as many colours
_LONGEST_LABEL = 14


@dataclass
class Chart:
    title: str
    x: Axis
    y: Axis
    series: list[Series]
    table: Table

    @property
    def drawn(self) -> list[Series]:
        return self.series[:_MOST_SERIES]

    @property
    def marks_advice(self) -> bool:
        return any(point.is_advised for series in self.drawn for point in series.points)


class _Standing(NamedTuple):
    """A variant's accuracy, and what one of its episodes takes."""

    variant: VariantKey
    score: Accuracy
    cost_usd: float | None
    output_tokens: float | None


class _Price(NamedTuple):
    name: str
    amounts: list[float]
    in_table: Callable[[float], str]
    on_axis: Callable[[float], str]


def charts(summary: Summary) -> list[Chart]:
    """Only those that have something to show."""
    variants = [each for each in summary.variants if each.accuracy is not None]
    found = [_against_price(summary, variants), _by_difficulty(summary, variants), _turns(variants)]
    return [chart for chart in found if chart]


def _against_price(summary: Summary, variants: Sequence[VariantSummary]) -> Chart | None:
    standings = _standings(summary, variants)
    price = _price_of(standings)
    if len(standings) < 2 or price is None:
        return None
    advised = {_advised(family, family.overall) for family in summary.effort_advice}
    families: dict[str, list[Point]] = defaultdict(list)
    rows = []
    for standing, amount in zip(standings, price.amounts, strict=True):
        variant, score = standing.variant, standing.score
        point = Point(amount, score.accuracy or 0, (variant.effort or "")[:_LONGEST_LABEL])
        point.interval = (score.low or 0, score.high or 0)
        point.is_advised = variant in advised
        families[f"{variant.model} / {variant.prompt}"].append(point)
        rows.append([variant.name, price.in_table(amount), wording.percent(score.accuracy), wording.interval(score)])

    least = min(standing.score.low or 0 for standing in standings)
    most = max(standing.score.high or 0 for standing in standings)
    chart = Chart(
        f"Accuracy against {price.name}",
        amount_axis(f"{price.name} of an episode", price.amounts, price.on_axis),
        percent_axis("accuracy, with its 95% interval", least, most),
        [Series(name, sorted(points, key=lambda point: point.x)) for name, points in families.items()],
        Table(["variant", price.name, "accuracy", "95% interval"], rows),
    )
    if len(chart.series) > 1:
        chart.series[:_MOST_SERIES] = map(_lettered, ascii_uppercase, chart.drawn)
    spread_labels([point for series in chart.drawn for point in series.points], chart.x, chart.y)
    return chart


def _standings(summary: Summary, variants: Sequence[VariantSummary]) -> list[_Standing]:
    """The advice rests on the problems that every effort scored. To agree with it, so does the chart."""
    standings = {
        each.variant: _Standing(each.variant, each, each.cost_usd.mean, each.output_tokens.mean) for each in variants
    }
    for family in summary.effort_advice:
        for variant, figures in _figures(family, family.overall).items():
            standings[variant] = _Standing(variant, figures, figures.cost_usd, figures.output_tokens)
    return list(standings.values())


def _price_of(standings: Sequence[_Standing]) -> _Price | None:
    """Dollars if every variant has them, or else tokens."""
    costs = [standing.cost_usd or 0 for standing in standings]
    if all(costs):
        return _Price("cost", costs, wording.dollars, lambda cost: f"${cost:,.8f}".rstrip("0").rstrip("."))
    tokens = [standing.output_tokens or 0 for standing in standings]
    if all(tokens):
        return _Price("output tokens", tokens, wording.number, lambda count: f"{count:,.7g}")
    return None


def _lettered(letter: str, series: Series) -> Series:
    """A point is found by its letter, and not by colour alone."""
    for point in series.points:
        point.label = f"{letter} {point.label}".strip()
    return Series(f"{letter}: {series.name}", series.points)


def _figures(family: EffortAdvice, advice: Advice) -> dict[VariantKey, Figures]:
    return {VariantKey(family.prompt, family.model, figures.effort): figures for figures in advice.efforts}


def _advised(family: EffortAdvice, advice: Advice) -> VariantKey | None:
    return VariantKey(family.prompt, family.model, advice.recommended) if advice.decided else None


def _by_difficulty(summary: Summary, variants: Sequence[VariantSummary]) -> Chart | None:
    scores: dict[tuple[VariantKey, Level], Accuracy] = {
        (each.variant, part.name): part for each in variants for part in each.by_difficulty
    }
    levels = sorted({level for _, level in scores}, key=level_order)
    if not 1 < len(levels) <= MOST_LEVELS:
        return None
    advised = set()
    for family in summary.effort_advice:
        for level, advice in family.by_difficulty.items():
            scores.update({(variant, level): figures for variant, figures in _figures(family, advice).items()})
            advised.add((_advised(family, advice), level))

    lines = []
    for each in variants:
        points = [
            Point(index, score.accuracy or 0, is_advised=(each.variant, level) in advised)
            for index, level in enumerate(levels)
            if (score := scores.get((each.variant, level)))
        ]
        lines.append(Series(each.variant.name, points))
    return _line_chart("Accuracy by difficulty", "difficulty", "accuracy", list(map(str, levels)), lines)


def _turns(variants: Sequence[VariantSummary]) -> Chart | None:
    seen = {math.ceil(turns) for each in variants for turns in each.turn_counts}
    if len(seen) < 2:
        return None
    step = max(seen) // MOST_LEVELS + 1
    marks = range(step, max(seen) + step, step)
    lines = [
        Series(each.variant.name, [Point(index, _share_over_by(mark, each)) for index, mark in enumerate(marks)])
        for each in variants
        if each.turn_counts
    ]
    return _line_chart("Spread of turns", "turns", "episodes over by then", list(map(str, marks)), lines)


def _share_over_by(last_turn: int, summary: VariantSummary) -> float:
    over = sum(episodes for turns, episodes in summary.turn_counts.items() if turns <= last_turn)
    return over / sum(summary.turn_counts.values())


def _line_chart(title: str, across: str, upwards: str, names: list[str], lines: list[Series]) -> Chart:
    rows = []
    for line in lines:
        shares = {point.x: point.y for point in line.points}
        rows.append([line.name, *(wording.percent(shares.get(index)) for index in range(len(names)))])
    return Chart(title, named_axis(across, names), percent_axis(upwards), lines, Table(["variant", *names], rows))
