"""Where a chart's ticks, points and labels go. templates/charts.html draws them as SVG.

Places are percentages of the plot, so that it stretches to any screen while its text keeps its size.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

_MOST_STEPS = 5
_MOST_NAMES = 7
_LONGEST_NAME = 10
_WIDE_RANGE = 30  # past this ratio, a linear axis heaps the cheap points together
_LABEL_WIDTH, _LABEL_HEIGHT = 16, 8


class Tick(NamedTuple):
    place: float
    label: str


class Axis(NamedTuple):
    """`place` turns a value into its percentage along the axis."""

    title: str
    ticks: list[Tick]
    place: Callable[[float], float]


class Ring(StrEnum):
    """Marks the point of a variant that is advised."""

    DECIDED = "decided"
    PROVISIONAL = "provisional"


@dataclass
class Point:
    """`interval` is that of `y`. `label_lines` is how far below the point its label stands."""

    x: float
    y: float
    label: str = ""
    interval: tuple[float, float] | None = None
    ring: Ring | None = None
    label_lines: int = 1


class Series(NamedTuple):
    name: str
    points: list[Point]


def percent_axis(title: str, least: float = 0, most: float = 1) -> Axis:
    """Upwards, for shares from `least` to `most`."""
    values = _round_values(100 * least, 100 * most)
    bottom, top = values[0], values[-1]

    def place(share: float) -> float:
        return round(100 * (top - 100 * share) / (top - bottom), 2)

    return Axis(title, [Tick(place(value / 100), f"{value:g}%") for value in values], place)


def amount_axis(title: str, amounts: Sequence[float], show: Callable[[float], str]) -> Axis:
    """For amounts such as costs, of which at least one is above zero."""
    if min(amounts) > 0 and max(amounts) > _WIDE_RANGE * min(amounts):
        return _log_axis(f"{title} (log scale)", amounts, show)
    values = _round_values(0, 1.05 * max(amounts))

    def place(amount: float) -> float:
        return round(100 * amount / values[-1], 2)

    return Axis(title, [Tick(place(value), show(value)) for value in values], place)


def _log_axis(title: str, amounts: Sequence[float], show: Callable[[float], str]) -> Axis:
    first, last = math.floor(math.log10(min(amounts))), math.ceil(math.log10(max(amounts)))

    def place(amount: float) -> float:
        return round(100 * (math.log10(amount) - first) / (last - first), 2)

    return Axis(title, [Tick(place(10**power), show(10**power)) for power in range(first, last + 1)], place)


def named_axis(title: str, names: Sequence[str]) -> Axis:
    """Evenly spaced. A value is an index into `names`."""

    def place(index: float) -> float:
        return round(100 * (index + 0.5) / len(names), 2)

    every = math.ceil(len(names) / _MOST_NAMES)
    ticks = [Tick(place(index), name[:_LONGEST_NAME]) for index, name in enumerate(names)]
    return Axis(title, ticks[::every], place)


def _round_values(least: float, most: float) -> list[float]:
    """A few multiples of a round step that cover the range."""
    span = (most - least) or 1
    power = 10.0 ** math.floor(math.log10(span / _MOST_STEPS))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power * _MOST_STEPS >= span)
    first = math.floor(least / step)
    last = max(math.ceil(most / step), first + 1)
    return [index * step for index in range(first, last + 1)]


def spread_labels(points: Sequence[Point], x: Axis, y: Axis) -> None:
    """Move each label up or down to the nearest line where it covers no other."""
    taken: list[tuple[float, float]] = []

    def is_free(across: float, down: float) -> bool:
        overlaps = (abs(across - left) < _LABEL_WIDTH and abs(down - top) < _LABEL_HEIGHT for left, top in taken)
        return down <= 100 and not any(overlaps)

    for point in sorted(points, key=lambda point: point.y):  # the lowest has the least room
        across, down = x.place(point.x), y.place(point.y)
        free = (lines for lines in (1, 0, -1, 2, -2, -3) if is_free(across, down + lines * _LABEL_HEIGHT))
        point.label_lines = next(free, 1)
        taken.append((across, down + point.label_lines * _LABEL_HEIGHT))
