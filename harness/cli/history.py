"""The command that ranks the recorded versions of the prompts."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from harness.cli import options
from harness.errors import HarnessError, suggest

if TYPE_CHECKING:
    from harness.runs.versions import Version
    from harness.suite.load import Suite


@click.command()
@options.suite
@click.option("--show", metavar="VERSION", help="Print this version's text, and its diff from the present one.")
@click.option(
    "--min-problems",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Do not rank a version that would leave fewer problems shared.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def history(suite: Path, show: str | None, min_problems: int, as_json: bool) -> None:
    """Rank every recorded version of the prompts."""
    from harness.evaluation.recordings import recorded_versions
    from harness.reports import terminal
    from harness.reports.history import (
        history_changes,
        history_data,
        history_heading,
        history_notes,
        history_table,
        version_text,
    )
    from harness.reports.wording import for_terminal
    from harness.runs.versions import rank
    from harness.suite.load import load_suite

    loaded = load_suite(suite)
    versions = recorded_versions(loaded)
    if show is not None:
        click.echo(for_terminal(version_text(_find(versions, show), _present_prompts(loaded, versions))))
        return
    ranking = rank(versions, min_problems)
    if as_json:
        click.echo(json.dumps(history_data(ranking), indent=1))
    elif not versions:
        terminal.print_wrapped(f"Nothing is recorded yet.\nNext: {loaded.command('record')}")
    else:
        terminal.print_wrapped(history_heading(ranking), bold=True)
        terminal.print_table(history_table(ranking))
        for note in [*history_changes(ranking), *history_notes(ranking)]:
            terminal.print_wrapped(note)
        click.echo(for_terminal(f"Next: {loaded.command('history')} --show {ranking.standings[0].version.id}"))


def _find(versions: list["Version"], start: str) -> "Version":
    found = {version.id: version for version in versions if version.id.startswith(start)}
    if len(found) != 1:
        fault = "several versions begin with" if found else "there is no version"
        raise HarnessError(f"{fault} `{start}`. {suggest(start, found or [version.id for version in versions])}")
    return found.popitem()[1]


def _present_prompts(suite: "Suite", versions: list["Version"]) -> dict[str, str]:
    if suite.settings.agent.is_users and not suite.settings.prompts:  # only its traffic tells its prompt
        return {version.variant.prompt: version.text for version in versions if version.is_present}
    return {variant.prompt: variant.prompt_text.strip() for variant in suite.variants}
