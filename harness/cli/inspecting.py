"""Commands that look at single episodes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness.cli import options
from harness.errors import HarnessError, suggest

if TYPE_CHECKING:
    from harness.results import Result


@click.command()
@click.argument("problem", required=False)
@click.option(
    "--run", type=options.PATH, default=options.LATEST, show_default=True, metavar="RUN", help="The run to read."
)
@options.together(
    *(
        click.option(f"--{kind}", metavar="NAME", help=f"Of this {kind}.")
        for kind in ("model", "effort", "prompt", "dataset", "cause")
    )
)
@click.option("--repeat", type=int, metavar="N", help="Of this repeat.")
def show(run: Path, **wanted: Any) -> None:
    """Print one episode's transcript and scores.

    Of the episodes that match, it takes the first that went wrong.
    """
    from harness.reports.episode import episode_text
    from harness.reports.wording import printable
    from harness.runs.reading import read_run

    matches = _matching(read_run(run).results, wanted, run)
    chosen = next((result for result in matches if not result.correct), matches[0])
    click.echo(printable(episode_text(chosen)))
    if len(matches) > 1:
        click.echo(
            f"\n{len(matches) - 1:,} more match. Choose with a problem's id, --model, --prompt, --effort or --repeat."
        )


def _matching(results: list["Result"], wanted: dict[str, Any], run: Path) -> list["Result"]:
    """The results that have each wanted value. There is at least one."""
    for field, value in wanted.items():
        if value is None:
            continue
        known = [_names(result, field)[0] for result in results]
        results = [result for result in results if str(value) in _names(result, field)]
        if not results:
            raise HarnessError(f"no episode in {run} has the {field} `{value}`. {suggest(str(value), known)}")
    if not results:
        raise HarnessError(f"{run} has no episodes")
    return results


def _names(result: "Result", field: str) -> list[str]:
    """What the command line may call this field's value, the usual name first."""
    if field == "problem":
        return [result.problem, f"{result.dataset}/{result.problem}"]
    return [str(result.score(field) or "unset")]
