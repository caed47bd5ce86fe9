"""Commands that compare, rebuild and merge stored runs."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from harness.cli import options
from harness.cli.run import finish
from harness.errors import HarnessError

if TYPE_CHECKING:
    from harness.results import Result
    from harness.stats.pairing import Pairing
    from harness.stats.run import Run

_suite_option = click.option(
    "--suite", type=options.PATH, metavar="FILE", help="The suite with the run's own grader, if not harness.toml."
)


@click.command()
@click.argument("base", type=options.PATH)
@click.argument("new", type=options.PATH, required=False)
@options.pairing
@click.option(
    "--margin", type=click.FloatRange(0, 1, max_open=True), metavar="FRACTION", help="By default NEW's, else 0.02."
)
@click.option("--strict", is_flag=True, help="Fail if any problem broke.")
@_suite_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def compare(
    base: Path,
    new: Path | None,
    base_parts: dict[str, str],
    new_parts: dict[str, str],
    margin: float | None,
    strict: bool,
    suite: Path | None,
    as_json: bool,
) -> None:
    """Compare two runs, problem by problem.

    With one run, --from and --to say which of its variants to compare. REF:PATH reads a run from git.
    """
    from harness.evaluation.baselines import stored_beside
    from harness.reports import findings, summary_file, terminal
    from harness.reports.headline import headline
    from harness.runs.git import open_run
    from harness.stats.pairing import Pairing
    from harness.stats.run import Run

    baseline, pairing = open_run(base), Pairing(base_parts, new_parts)
    if new is None or (new.resolve() == base.resolve() and not pairing.is_by_name):
        stored = baseline
        pairing = replace(pairing, is_within_one_run=True)
    else:
        stored = open_run(new)
    context = replace(stored.context, gate=dict(stored.context.gate), regraded=0)
    if margin is not None:
        context.gate["margin"] = margin
    if strict:
        context.gate["strict"] = True
    if stored is baseline and any(result.is_spared for result in stored.results):
        context.gate["min_paired"] = 0  # a race spares problems by design, and takes none out of the suite
    run = Run(_asked_about(stored, baseline, pairing), context, baseline, pairing)
    if stored is not baseline:
        run = stored_beside(run, baseline, pairing, suite)

    summary = run.summary
    if not (summary.comparison and summary.comparison.comparisons):
        raise HarnessError("nothing to compare: the runs have no problem in common that is scored and unedited in both")
    if as_json:
        comparison = summary_file.comparison_data(run) or {}
        rest = {"gate": summary_file.gate_data(summary.gate), "warnings": findings.warnings_of(summary)}
        click.echo(json.dumps(comparison | rest, indent=1))
    else:
        terminal.print_findings(headline(summary), [*findings.gate_findings(summary), *findings.notes(summary)])
    click.get_current_context().exit(summary.exit_code)


def _asked_about(run: "Run", baseline: "Run", pairing: "Pairing") -> list["Result"]:
    """With --from and --to, only the variants that they name are judged."""
    if run is not baseline and pairing.is_by_name:
        return run.results
    judged = {pair.new for pair in pairing.pairs(baseline.groups, run.groups)}
    return [result for result in run.results if result.variant in judged]


@click.command()
@click.argument("runs", nargs=-1, required=True, type=options.PATH, metavar="RUN...")
@click.option(
    "--out", type=options.PATH, metavar="DIR", help="By default the run itself, or reports/latest for several."
)
@options.baseline
@options.pairing
@_suite_option
def report(
    runs: tuple[Path, ...],
    out: Path | None,
    baseline: Path | None,
    base_parts: dict[str, str],
    new_parts: dict[str, str],
    suite: Path | None,
) -> None:
    """Rebuild a run's reports, or merge runs or shards."""
    from harness.evaluation.baselines import stored_beside
    from harness.evaluation.run import save
    from harness.reports.folder import reports_of
    from harness.runs.git import open_run
    from harness.runs.guarding import check_apart
    from harness.runs.merging import merge
    from harness.runs.storage import RESULTS, read_run, write_run
    from harness.stats.pairing import Pairing

    in_place = out is None and len(runs) == 1
    if in_place:
        run = read_run(runs[0], with_baseline=True)
        folder = runs[0].parent if runs[0].is_file() else runs[0]
    else:
        run = merge(runs)
        folder = out or options.LATEST
    pairing = Pairing(base_parts, new_parts)
    if baseline:
        if not in_place:
            check_apart(baseline, folder)
        run = stored_beside(run, open_run(baseline), pairing, suite)
    elif not pairing.is_by_name:
        run.baseline, run.pairing, run.context.regraded = run, pairing, 0

    if in_place and (folder / RESULTS).exists():
        write_run(run, folder, reports_of(run), with_results=False)
        finish(run, folder)
    else:
        finish(run, folder, was_saved=save(run, folder))
