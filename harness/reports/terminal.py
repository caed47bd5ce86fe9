"""The summary in a terminal, within 80 columns."""

import textwrap
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.reports import wording
from harness.reports.advice import advice_findings, effort_table
from harness.reports.findings import gate_findings, notes
from harness.reports.headline import headline
from harness.stats.run import Summary
from harness.stats.summary import VariantSummary

_STYLES = {"bad": "red", "open": "yellow", "good": "green", "plain": ""}


def console(stderr: bool = False) -> Console:
    terminal = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    terminal.width = min(terminal.width, 80)
    return terminal


def print_summary(summary: Summary) -> None:
    """The answer comes first, then the figures, and then the reasons."""
    terminal = console()
    print_findings(headline(summary), advice_findings(summary))
    terminal.print()
    headers = ["variant", "accuracy", "95% interval", "turns", "calls", "tokens", "unscored"]
    terminal.print(_table(headers, [_row(each) for each in summary.variants]))
    for each in summary.variants:
        causes = ", ".join(f"{cause} {count:,}" for cause, count in list(each.causes.items())[:3])
        if causes:
            print_wrapped(f"{each.variant.name} fails by: {causes}", "dim")
    for family in summary.effort_advice:
        if family.overall.efforts:
            terminal.print()
            print_wrapped(f"Efforts of {family.model} / {family.prompt}", "bold")
            terminal.print(_table(*effort_table(family.overall)))
    if reasons := [*gate_findings(summary), *notes(summary)]:
        terminal.print()
        _print_each(reasons)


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


def print_findings(first: wording.Finding, rest: Iterable[wording.Finding]) -> None:
    print_wrapped(first.sentence, f"bold {_STYLES[first.tone]}")
    _print_each(rest)


def _print_each(findings: Iterable[wording.Finding]) -> None:
    for finding in findings:
        print_wrapped(finding.sentence, _STYLES[finding.tone])
        for detail in finding.details:
            print_wrapped(detail.text, indent="  ")


def print_wrapped(text: str, style: str = "", indent: str = "") -> None:
    terminal = console()
    wrapper = textwrap.TextWrapper(terminal.width, indent, f"{indent}  ", break_on_hyphens=False)
    lines = [part for line in wording.printable(text).split("\n") for part in wrapper.wrap(line)]
    terminal.print(Text("\n".join(lines), style.strip()))


def print_table(table: wording.Table) -> None:
    console().print(_table(*table))


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 0))
    for index, header in enumerate(headers):
        table.add_column(header, justify="right" if index else "left", overflow="fold", no_wrap=index > 0)
    for row in rows:
        table.add_row(*(Text(wording.printable(cell)) for cell in row))
    return table
