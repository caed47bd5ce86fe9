"""The summary in a terminal, within 80 columns."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable

import click
from tabulate import tabulate

from harness.reports import wording
from harness.reports.advice import advice_messages, effort_table
from harness.reports.overview import gate_messages, headline, notes
from harness.reports.remedies import what_to_try
from harness.stats.run import Summary
from harness.stats.summary import VariantSummary

_COLOURS = {"bad": "red", "warn": "yellow", "good": "green", "plain": None}
_HEADERS = ["variant", "accuracy", "95% interval", "turns", "calls", "tokens", "unscored"]
_NARROWEST_NAME = 16
_MOST_REMEDIES = 3


def print_summary(summary: Summary) -> None:
    """The answer comes first, then the figures, and then the reasons."""
    print_messages(headline(summary), advice_messages(summary))
    click.echo()
    print_table(wording.Table(_HEADERS, [_row(each) for each in summary.variants]))
    for each in summary.variants:
        causes = ", ".join(f"{cause} {count:,}" for cause, count in list(each.causes.items())[:3])
        if causes:
            print_wrapped(f"{each.variant.name} fails by: {causes}")
    for family in summary.effort_advice:
        if family.overall.efforts:
            click.echo()
            print_wrapped(f"Efforts of {family.model} / {family.prompt}", bold=True)
            print_table(effort_table(family.overall))
    if reasons := [*gate_messages(summary), *notes(summary)]:
        click.echo()
        _print_each(reasons)
    if remedies := what_to_try(summary.variants, _MOST_REMEDIES, brief=True):
        click.echo()
        print_wrapped("What to try next", bold=True)
        _print_each(remedies)


def _row(summary: VariantSummary) -> list[str]:
    return [
        summary.variant.name,
        wording.percent(summary.accuracy),
        wording.interval(summary),
        wording.number(summary.turns.mean),
        wording.number(summary.calls.mean),
        wording.number(wording.tokens(summary)),
        f"{summary.unscored:,}",
    ]


def print_messages(first: wording.Message, rest: Iterable[wording.Message]) -> None:
    print_wrapped(first.sentence, first.tone, bold=True)
    _print_each(rest)


def _print_each(messages: Iterable[wording.Message]) -> None:
    for message in messages:
        print_wrapped(message.sentence, message.tone)
        for detail in message.details:
            print_wrapped(detail.text, indent="  ")


def print_wrapped(text: str, tone: wording.Tone = "plain", indent: str = "", bold: bool = False) -> None:
    wrapper = textwrap.TextWrapper(_width(), indent, f"{indent}  ", break_on_hyphens=False)
    lines = "\n".join(part for line in wording.for_terminal(text).split("\n") for part in wrapper.wrap(line))
    colour = None if os.environ.get("NO_COLOR") else _COLOURS[tone]
    click.secho(lines, fg=colour, bold=bold or None)


def print_table(table: wording.Table) -> None:
    """The first column has names, which are folded to fit. The others have figures."""
    rows = [[" ".join(wording.for_terminal(cell).split()) for cell in row] for row in (table.header, *table.rows)]
    _, *widths = (max(map(len, column)) + 2 for column in zip(*rows, strict=True))
    name_width = max(_width() - sum(widths), _NARROWEST_NAME)
    rows = [["\n".join(textwrap.wrap(name, name_width, break_on_hyphens=False)), *rest] for name, *rest in rows]
    # As a row, the header gets none of the padding that tabulate gives to headers.
    header, *lines = tabulate(
        rows, (), "plain", disable_numparse=True, colalign=["left"] + ["right"] * len(widths)
    ).split("\n")
    click.echo("\n".join([header, "-" * len(header), *lines]))


def _width() -> int:
    return min(shutil.get_terminal_size().columns, 80) if sys.stdout.isatty() else 80
