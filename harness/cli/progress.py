"""The progress display. It shows only in a terminal, and never in CI."""

import os
import sys
from collections.abc import Iterator

import click

from harness.evaluation.player import Player
from harness.evaluation.schedule import Look, Schedule
from harness.reports.wording import count, dollars, for_terminal, points
from harness.results import Result
from harness.suite.plan import Plan

_MOST_VARIANTS = 8


def watch(player: Player, planned: Plan, schedule: Schedule, results: Iterator[Result]) -> Iterator[Result]:
    if player.spender:  # the summary has them too, but by then the money is spent
        for warning in planned.warnings:
            click.echo(for_terminal(f"Warning: {warning}"), err=True)
    if sys.stderr.isatty() and not os.environ.get("CI"):
        results = _with_bar(player, len(planned.episodes), schedule, results)
    yield from results
    if player.spender and player.spender.calls:
        click.echo(f"Made {count(player.spender.calls, 'API call')}; {_spending(player)}.\n")


def _with_bar(player: Player, total: int, schedule: Schedule, results: Iterator[Result]) -> Iterator[Result]:
    from rich import progress
    from rich.console import Console

    errors = looks_shown = 0

    class Status(progress.ProgressColumn):
        def render(self, task: progress.Task) -> str:
            return f"left, {count(errors, 'error')}" + (f", {_spending(player)}" if player.spender else "")

    def show_new_looks() -> None:
        nonlocal looks_shown
        for look in schedule.looks[looks_shown:]:
            bar.console.print(for_terminal(_look_text(look, player)))
            bar.update(task, total=total - look.spared)
        looks_shown = len(schedule.looks)

    columns = (progress.BarColumn(20), progress.MofNCompleteColumn(), progress.TimeRemainingColumn(), Status())
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    with progress.Progress(*columns, console=console, transient=True, speed_estimate_period=600) as bar:
        task = bar.add_task("", total=total)
        for result in results:
            show_new_looks()
            errors += result.correct is None
            bar.advance(task)
            yield result
        show_new_looks()


def _look_text(look: Look, player: Player) -> str:
    """Each interval is of the change from the baseline, or else of the lead over the best rival."""
    spent = f", {_spending(player)}" if player.spender else ""
    lines = [f"After {count(look.problems, 'problem')}{spent}:"]
    for ruling in look.rulings[:_MOST_VARIANTS]:
        gap = ruling.test.difference() if ruling.test else None
        interval = f"{points(gap.low)} to {points(gap.high)} points" if gap else "nothing to compare with"
        lines.append(f"  {ruling.variant.name}: {interval}{', and it stops' if ruling.stops else ''}")
    return "\n".join(lines)


def _spending(player: Player) -> str:
    spender = player.spender
    assert spender
    if spender.unpriced_calls == spender.calls > 0:
        return "cost unknown"
    return f"spent {'at least ' * (spender.unpriced_calls > 0)}{dollars(spender.spent_usd)}"
