"""The summary in a terminal, within 80 columns."""

import textwrap
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.reports import wording

_STYLES = {"bad": "red", "open": "yellow", "good": "green", "plain": ""}


def console(stderr: bool = False) -> Console:
    terminal = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    terminal.width = min(terminal.width, 80)
    return terminal


def print_summary(summary: wording.Summary) -> None:
    terminal = console()
    rows = [
        [
            wording.name_of(variant),
            wording.percent(variant["accuracy"]),
            wording.interval(variant),
            wording.number(variant["turns"]["mean"]),
            wording.number(variant["calls"]["mean"]),
            wording.number(wording.tokens(variant)),
            f"{variant['unscored']:,}",
        ]
        for variant in summary["variants"]
    ]
    terminal.print(_table(["variant", "accuracy", "95% interval", "turns", "calls", "tokens", "unscored"], rows))
    for variant in summary["variants"]:
        causes = ", ".join(f"{cause} {count:,}" for cause, count in list(variant["causes"].items())[:3])
        if causes:
            print_wrapped(f"{wording.name_of(variant)} fails by: {causes}", "dim")
    for advice in summary["effort_advice"]:
        if advice["efforts"]:
            terminal.print()
            print_wrapped(f"Efforts of {advice['model']} / {advice['prompt']}", "bold")
            terminal.print(_table(*wording.effort_table(advice)))
    terminal.print()
    print_findings(wording.headline(summary), wording.findings(summary))


def print_findings(headline: wording.Finding, findings: Iterable[wording.Finding]) -> None:
    print_wrapped(headline.sentence, f"bold {_STYLES[headline.tone]}")
    for finding in findings:
        print_wrapped(finding.sentence, _STYLES[finding.tone])
        for detail in finding.details:
            print_wrapped(detail, indent="  ")


def print_wrapped(text: str, style: str = "", indent: str = "") -> None:
    terminal = console()
    wrapper = textwrap.TextWrapper(terminal.width, indent, f"{indent}  ", break_on_hyphens=False)
    lines = [part for line in wording.printable(text).split("\n") for part in wrapper.wrap(line)]
    terminal.print(Text("\n".join(lines), style.strip()))


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 0))
    for index, header in enumerate(headers):
        table.add_column(header, justify="right" if index else "left", overflow="fold", no_wrap=index > 0)
    for row in rows:
        table.add_row(*(Text(wording.printable(cell)) for cell in row))
    return table
