"""The progress display. It shows only in a terminal, and never in CI."""

import os
import sys
from collections.abc import Iterator

import click

from harness.reports.wording import count, dollars, printable
from harness.results import Result
from harness.running.player import Player
from harness.suite.plan import Plan


def watch(player: Player, planned: Plan, results: Iterator[Result]) -> Iterator[Result]:
    if player.spender:  # the summary has them too, but by then the money is spent
        for warning in planned.warnings:
            click.echo(printable(f"Warning: {warning}"), err=True)
    if sys.stderr.isatty() and not os.environ.get("CI"):
        results = _with_bar(player, len(planned.episodes), results)
    yield from results
    if player.spender and player.spender.calls:
        click.echo(f"Made {count(player.spender.calls, 'API call')}; {_spending(player)}.\n")


def _with_bar(player: Player, total: int, results: Iterator[Result]) -> Iterator[Result]:
    from rich import progress

    from harness.reports.terminal import console

    errors = 0

    class Status(progress.ProgressColumn):
        def render(self, task: progress.Task) -> str:
            return f"left, {count(errors, 'error')}" + (f", {_spending(player)}" if player.spender else "")

    columns = (progress.BarColumn(20), progress.MofNCompleteColumn(), progress.TimeRemainingColumn(), Status())
    with progress.Progress(*columns, console=console(stderr=True), transient=True, speed_estimate_period=600) as bar:
        task = bar.add_task("", total=total)
        for result in results:
            errors += result.correct is None
            bar.advance(task)
            yield result


def _spending(player: Player) -> str:
    spender = player.spender
    assert spender
    if spender.unpriced_calls == spender.calls > 0:
        return "cost unknown"
    return f"spent {'at least ' * (spender.unpriced_calls > 0)}{dollars(spender.spent_usd)}"
