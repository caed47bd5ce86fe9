"""The command that scores traffic which was recorded without the harness."""

import shlex
from pathlib import Path
from typing import Any

import click

from harness import __version__
from harness.cli import options
from harness.cli.datasets import column_option
from harness.cli.run import finish
from harness.errors import HarnessError


@click.command()
@click.argument("paths", type=options.PATH, nargs=-1, required=True, metavar="PATH...")
@click.option("--dataset", type=options.PATH, required=True, metavar="FILE", help="The problems that the logs ask.")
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
def score(
    paths: tuple[Path, ...],
    dataset: Path,
    out: Path,
    suite: Path | None,
    budget: float | None,
    baseline: Path | None,
    base_parts: dict[str, str],
    new_parts: dict[str, str],
    **given: Any,
) -> None:
    """Score vcrpy cassettes, without running an agent."""
    from harness.evaluation.baselines import stored_beside
    from harness.evaluation.budget import Budget
    from harness.evaluation.context import with_rules_of
    from harness.evaluation.regrading import with_explanations
    from harness.evaluation.run import save
    from harness.evaluation.scoring import Scoring
    from harness.importers import report
    from harness.importers.scoring import Options, score_logs
    from harness.reports.terminal import print_wrapped
    from harness.runs.guarding import check_apart
    from harness.stats.context import Context
    from harness.stats.pairing import Pairing
    from harness.stats.run import Run
    from harness.suite.load import load_suite

    pairing = Pairing(base_parts, new_parts)
    if baseline is None and not pairing.is_by_name:
        raise HarnessError("--from and --to need --baseline")
    if baseline:
        check_apart(baseline, out)
    loaded = load_suite(suite) if suite else None

    spending = Budget(budget)
    scoring = click.get_current_context().with_resource(Scoring(loaded, "record", spending))
    scored = score_logs(list(paths), dataset, Options(suite=loaded, **given), scoring)
    if not scored.results:
        raise HarnessError(report.nothing_to_score(scored))
    context = Context(
        prompts={name: texts[0] for name, texts in scored.prompts.items()},
        warnings=report.warnings(scored),
        harness_version=__version__,
        unmatched_questions=len(scored.contents.unmatched),
        damaged_logs=len(scored.contents.damaged),
    )
    if loaded:
        context = with_rules_of(loaded, context)
        context.scope.datasets = [scored.results[0].dataset] if len(loaded.datasets) > 1 else []
    run = Run(scored.results, context)
    if baseline:
        run = stored_beside(run, baseline, pairing, suite, spending)
    run = with_explanations(run, scoring)
    was_saved = save(run, out, {report.UNMATCHED: report.unmatched_file(scored.contents)})
    print_wrapped(report.account(scored))
    finish(run, out, was_saved, record_command=shlex.join(["harness", "show", "--run", str(out)]))
