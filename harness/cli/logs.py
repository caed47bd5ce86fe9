"""The commands that read logs which were written without the harness."""

import shlex
from pathlib import Path
from typing import Any

import click

from harness.cli import options
from harness.cli.datasets import column_option
from harness.cli.run import finish
from harness.errors import HarnessError


@click.command()
@click.argument("paths", type=options.PATH, nargs=-1, required=True, metavar="PATH...")
@click.option("--dataset", type=options.PATH, metavar="FILE", help="The problems, unless the logs carry their answers.")
@column_option
@click.option(
    "--out", type=options.PATH, default=options.LATEST, show_default=True, metavar="DIR", help="Where to write the run."
)
@click.option("--suite", type=options.PATH, metavar="FILE", help="Use this suite's names, prices, graders and gate.")
@click.option(
    "--template", default="{question}", metavar="TEXT", help="The words around a question, as in 'Solve: {question}'."
)
@click.option("--prompt", metavar="NAME", help="Give every episode's prompt this name.")
@click.option("--model", metavar="NAME", help="Give every episode's model this name.")
@click.option("--scored-only", is_flag=True, help="Leave out episodes that cannot be scored, as for a baseline.")
@click.option("--budget", type=click.FloatRange(0), metavar="USD", help="The most to spend on the suite's judge.")
@options.baseline
@options.pairing
@options.verbose
def score(
    paths: tuple[Path, ...],
    out: Path,
    suite: Path | None,
    budget: float | None,
    baseline: Path | None,
    base_parts: dict[str, str],
    new_parts: dict[str, str],
    **given: Any,
) -> None:
    """Score logs, without running an agent.

    It reads JSON or JSON Lines of messages, Inspect AI logs, OpenTelemetry traces and vcrpy cassettes.
    """
    from harness.evaluation.baselines import stored_beside
    from harness.evaluation.budget import Budget
    from harness.evaluation.regrading import with_explanations
    from harness.evaluation.run import save
    from harness.evaluation.scoring import Scoring
    from harness.importers.scoring import Options, run_or_log, score_logs
    from harness.reports import imported
    from harness.reports.terminal import print_wrapped
    from harness.runs.guarding import check_apart
    from harness.stats.pairing import Pairing
    from harness.suite.load import load_suite

    pairing = Pairing(base_parts, new_parts)
    if baseline is None and not pairing.is_by_name:
        raise HarnessError("--from and --to need --baseline")
    if baseline:
        check_apart(baseline, out)
    chosen = Options(suite=load_suite(suite) if suite else None, **given)

    spending = Budget(budget)
    with Scoring(chosen.suite, "record", spending) as scoring:
        run, account = score_logs(list(paths), chosen, scoring)
        if baseline:
            run = stored_beside(run, run_or_log(baseline, chosen, scoring), pairing, suite, spending)
        run = with_explanations(run, scoring)
    was_saved = save(run, out, {imported.UNMATCHED: imported.unmatched_file(account)})
    print_wrapped(imported.what_was_read(account))
    finish(run, out, was_saved, record_command=shlex.join(["harness", "show", "--run", str(out)]))
