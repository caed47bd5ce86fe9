"""Commands that tend cassettes, and what `record --dry-run` prints."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from harness.cli import options

if TYPE_CHECKING:
    from harness.running.estimate import Estimate


@click.command()
@click.argument("suites", nargs=-1, type=options.PATH, metavar="[SUITE]...")
@click.option("--delete", "--yes", is_flag=True, help="Delete them.")
def prune(suites: tuple[Path, ...], delete: bool) -> None:
    """List the cassettes that no episode uses.

    Where suites share a cassette folder, name them all.
    """
    import os
    from collections import Counter

    from harness.reports.wording import count, printable
    from harness.suite.load import load_suite
    from harness.suite.plan import plan
    from harness.traffic.store import Store

    used: dict[Path, set[str]] = {}
    for suite in map(load_suite, suites or [Path("harness.toml")]):
        used.setdefault(suite.cassettes.resolve(), set()).update(episode.cassette for episode in plan(suite).episodes)
    kinds: Counter[str] = Counter()
    for folder, names in used.items():
        unused = Store(folder).unused(names)
        kinds.update("cassette" if path.suffix == ".json" else "unfinished turn" for path in unused)
        for path in unused:
            click.echo(printable(os.path.relpath(path)))
        if delete:
            Store(folder).delete(unused)
    if found := " and ".join(count(number, kind) for kind, number in sorted(kinds.items())):
        click.echo(f"Deleted {found}." if delete else f"{found} unused. Add --delete to delete them.")
    else:
        click.echo("Every cassette is in use.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def cassette(file: Path) -> None:
    """Print a cassette as a conversation, as for git diff."""
    from harness.reports.cassette import cassette_text
    from harness.reports.wording import printable
    from harness.traffic.cassette import CorruptCassette, read_cassette

    try:
        text = cassette_text(read_cassette(file) or [])
    except (CorruptCassette, ValueError):  # git must still be able to show a damaged file
        text = f"(This is no whole cassette.)\n{file.read_text(encoding='utf-8', errors='replace')}"
    click.echo(printable(text))


def print_estimate(estimate: "Estimate") -> None:
    from harness.reports.wording import count, dollars, printable

    total = estimate.reasons.total()
    click.echo(f"Would record {total:,} of {count(estimate.episodes, 'episode')}.")
    for reason, episodes in estimate.reasons.most_common(10):
        click.echo(printable(f"  {episodes:,} {reason}"))
    if total > estimate.unpriced:
        click.echo(f"Estimated cost, from existing cassettes: {dollars(estimate.cost_usd)}.")
    if estimate.unpriced:
        click.echo(f"The cost of {count(estimate.unpriced, 'episode')} is unknown: no priced cassette is like them.")


COMMANDS = (prune, cassette)
