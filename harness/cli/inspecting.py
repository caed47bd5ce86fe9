"""Commands that read runs."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from harness.cli import options
from harness.cli.running import finish
from harness.errors import HarnessError, suggest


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
    from harness.reports import terminal, wording
    from harness.reports.folder import read_run
    from harness.results import variant_of
    from harness.stats.compare import Pairing
    from harness.stats.run import Run

    baseline, pairing = read_run(base), Pairing(base_parts, new_parts)
    chooses = bool(base_parts or new_parts)
    run = baseline if new is None or (new.resolve() == base.resolve() and chooses) else read_run(new)
    gate = run.context.gate | ({} if margin is None else {"margin": margin}) | ({"strict": True} if strict else {})
    results = run.entries
    if chooses or new is None:  # only the variants that were asked about are judged
        pairs = pairing.pairs(list(baseline.groups), list(run.groups))
        if not (judged := {candidate for old, candidate in pairs if run is not baseline or old != candidate}):
            raise HarnessError("within one run, say what to compare, as in --from prompt=OLD --to prompt=NEW")
        results = [result for result in results if variant_of(result.row) in judged]
    run = Run(results, replace(run.context, gate=gate), baseline, pairing)
    summary = run.summary
    if not (summary["comparison"] and summary["comparison"]["comparisons"]):
        raise HarnessError("nothing to compare: the runs have no problem in common that is scored and unedited in both")
    if as_json:
        click.echo(json.dumps(summary["comparison"] | {"gate": summary["gate"]}, indent=1))
    else:
        terminal.print_findings(
            wording.headline(summary), wording.findings(summary | {"effort_advice": [], "warnings": []})
        )
    click.get_current_context().exit(run.exit_code)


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
    from harness.reports.folder import OVERWRITES_BASELINE, merge, read_run, write_run
    from harness.stats.compare import Pairing

    in_place = out is None and len(runs) == 1
    run = read_run(runs[0], with_baseline=True) if in_place else merge(runs)
    folder = out or ((runs[0].parent if runs[0].is_file() else runs[0]) if in_place else options.LATEST)
    if baseline and baseline.resolve() == folder.resolve() and not in_place:
        raise HarnessError(OVERWRITES_BASELINE)
    if baseline or base_parts or new_parts:
        run.baseline, run.pairing = read_run(baseline) if baseline else run, Pairing(base_parts, new_parts)
    write_run(run, folder, with_results=not (in_place and (folder / "results.jsonl").exists()))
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
    from harness.reports.folder import read_run
    from harness.reports.wording import printable

    matches = read_run(run).entries
    for name, value in wanted.items():
        if value is None:
            continue
        values = [str(result.row.get(name) or "unset") for result in matches]
        in_full = [
            f"{result.row['dataset']}/{result.row['problem']}" if name == "problem" else "" for result in matches
        ]
        matches = [result for result, *names in zip(matches, values, in_full, strict=True) if str(value) in names]
        if not matches:
            raise HarnessError(f"no episode in {run} has the {name} `{value}`. {suggest(str(value), values)}")
    if not matches:
        raise HarnessError(f"{run} has no episodes")
    chosen = next((result for result in matches if not result.row["correct"]), matches[0])
    click.echo(printable(episode_text(chosen.whole() | chosen.row)))
    if len(matches) > 1:
        click.echo(
            f"\n{len(matches) - 1:,} more match. Choose with a problem's id, --model, --prompt, --effort or --repeat."
        )
