"""Commands that read runs."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness.cli import options
from harness.cli.running import finish
from harness.errors import HarnessError, suggest

if TYPE_CHECKING:
    from harness.results import Result
    from harness.stats.pairing import Pairing
    from harness.stats.run import Run


@click.command()
@click.argument("base", type=options.PATH)
@click.argument("new", type=options.PATH, required=False)
@options.pairing
@click.option(
    "--margin", type=click.FloatRange(0, 1, max_open=True), metavar="FRACTION", help="By default NEW's, else 0.02."
)
@click.option("--strict", is_flag=True, help="Fail if any problem broke.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def compare(
    base: Path,
    new: Path | None,
    base_parts: dict[str, str],
    new_parts: dict[str, str],
    margin: float | None,
    strict: bool,
    as_json: bool,
) -> None:
    """Compare two runs, problem by problem.

    With one run, --from and --to say which of its variants to compare.
    """
    from harness.reports import findings, summary_file, terminal
    from harness.reports.headline import headline
    from harness.runs.git import open_run
    from harness.stats.pairing import Pairing
    from harness.stats.run import Run

    baseline, pairing = open_run(base), Pairing(base_parts, new_parts)
    if new is None or (new.resolve() == base.resolve() and not pairing.is_by_name):
        run = baseline
    else:
        run = open_run(new)
    gate = dict(run.context.gate)
    if margin is not None:
        gate["margin"] = margin
    if strict:
        gate["strict"] = True
    run = Run(_asked_about(run, baseline, pairing), replace(run.context, gate=gate), baseline, pairing)
    summary = run.summary
    if not (summary.comparison and summary.comparison.comparisons):
        raise HarnessError("nothing to compare: the runs have no problem in common that is scored and unedited in both")
    if as_json:
        comparison = summary_file.comparison_data(run) or {}
        click.echo(json.dumps(comparison | {"gate": summary_file.gate_data(summary.gate)}, indent=1))
    else:
        terminal.print_findings(headline(summary), findings.gate_findings(summary))
    click.get_current_context().exit(summary.exit_code)


def _asked_about(run: "Run", baseline: "Run", pairing: "Pairing") -> list["Result"]:
    """With --from and --to, only the variants that they name are judged."""
    if run is not baseline and pairing.is_by_name:
        return run.results
    pairs = pairing.pairs(baseline.groups, run.groups)
    judged = {pair.new for pair in pairs if run is not baseline or pair.base != pair.new}
    if not judged:
        raise HarnessError("within one run, say what to compare, as in --from prompt=OLD --to prompt=NEW")
    return [result for result in run.results if result.variant in judged]


@click.command()
@click.argument("runs", nargs=-1, required=True, type=options.PATH, metavar="RUN...")
@click.option(
    "--out", type=options.PATH, metavar="DIR", help="By default the run itself, or reports/latest for several."
)
@options.baseline
@options.pairing
def report(
    runs: tuple[Path, ...],
    out: Path | None,
    baseline: Path | None,
    base_parts: dict[str, str],
    new_parts: dict[str, str],
) -> None:
    """Rebuild a run's reports, or merge runs or shards."""
    from harness.reports.folder import reports_of
    from harness.runs.folder import RESULTS
    from harness.runs.git import open_run
    from harness.runs.merging import merge
    from harness.runs.reading import read_run
    from harness.runs.writing import OVERWRITES_BASELINE, write_run
    from harness.stats.pairing import Pairing

    in_place = out is None and len(runs) == 1
    if in_place:
        run = read_run(runs[0], with_baseline=True)
        folder = runs[0].parent if runs[0].is_file() else runs[0]
    else:
        run = merge(runs)
        folder = out or options.LATEST
    if baseline and baseline.resolve() == folder.resolve() and not in_place:
        raise HarnessError(OVERWRITES_BASELINE)
    if baseline or base_parts or new_parts:
        run.baseline = open_run(baseline) if baseline else run
        run.pairing = Pairing(base_parts, new_parts)
    keeps_results = in_place and (folder / RESULTS).exists()
    write_run(run, folder, reports_of(run), with_results=not keeps_results)
    finish(run, folder)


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
