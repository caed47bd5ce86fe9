"""How every report writes text, numbers and lists."""

import json
import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from harness.names import VariantKey

if TYPE_CHECKING:
    from harness.stats.groups import Accuracy
    from harness.stats.summary import VariantSummary

Tone = Literal["bad", "warn", "good", "plain"]

# Control characters, halves of surrogate pairs, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
# The first mark of GitHub's `::error::` and `##[error]`, and of Azure's `##vso[task...]`.
_CI_COMMAND = re.compile(r"(?<!\S):(?=:)|:(?=:[\w-]+(?:::| \w+=))|#(?=#(?:vso)?\[)")
_NAMED = 10


class Detail(NamedTuple):
    """A line under a message. It may end in a list of problems, which the page makes links of."""

    words: str
    problems: Sequence[str] = ()

    @property
    def text(self) -> str:
        return f"{self.words}: {listed(self.problems)}" if self.problems else self.words


class Message(NamedTuple):
    """`variant` is the one whose problems the details name."""

    tone: Tone
    sentence: str
    details: tuple[Detail, ...] = ()
    variant: VariantKey | None = None


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def printable(text: str) -> str:
    """Text from a dataset or a model, with what a terminal or a parser would act on spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def for_terminal(text: str) -> str:
    """Printable, and with nothing that a CI service would run as a command, however the lines are then folded."""
    return _CI_COMMAND.sub(r"\g<0>\\", printable(text))


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def answer_text(expected: Any) -> str:
    if isinstance(expected, list):
        return ", ".join(map(str, expected))
    return "" if expected is None else str(expected)


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(names[:_NAMED])
    return f"{shown} and {len(names) - _NAMED:,} more" if len(names) > _NAMED else shown


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"


def points(fraction: float) -> str:
    """A difference of two rates, with its sign."""
    return f"{100 * fraction:+.1f}".replace("-0.0", "+0.0")


def interval(entry: "Accuracy") -> str:
    if entry.low is None or entry.high is None:
        return "-"
    return f"{100 * entry.low:.1f}-{100 * entry.high:.1f}"


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}"


def dollars(value: float | None) -> str:
    if value is None:
        return "-"
    size = abs(value)
    if size >= 1 or size == 0:
        places = 2
    elif size >= 0.001:
        places = 4
    else:
        places = 6
    sign = "-" if value < 0 else ""
    return f"{sign}${size:,.{places}f}"


def tokens(summary: "VariantSummary") -> float | None:
    sent, received = summary.input_tokens.mean, summary.output_tokens.mean
    return None if sent is None or received is None else sent + received


def would_settle(more_problems: int, cost_usd: float | None) -> str:
    price = "" if cost_usd is None else f", for about {rough_dollars(cost_usd)}"
    return f"About {count(more_problems, 'more problem')} would settle it{price}."


def rough_dollars(value: float) -> str:
    """An estimate needs no more than cents."""
    return f"${value:,.2f}" if value >= 0.1 else dollars(value)


def at_most_points(fraction: float) -> str:
    """A bound, so it is rounded up."""
    return f"{math.ceil(round(1000 * fraction, 6)) / 10:g} points"
