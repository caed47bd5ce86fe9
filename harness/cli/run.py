"""The commands `replay` and `record`."""

import shlex
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from harness.cli import options
from harness.cli.cassettes import print_estimate
from harness.outcomes import Outcome

if TYPE_CHECKING:
    from harness.names import VariantKey
    from harness.results import Result
    from harness.stats.run import Run


@click.command()
@options.run_options
def replay(**given: Any) -> None:
    """Run the agent against its cassettes. Needs no key."""
    _run("replay", **given)


@click.command()
@options.run_options
@click.option("--budget", type=click.FloatRange(0), metavar="USD", help="Make no new call once this much is spent.")
@click.option("--dry-run", is_flag=True, help="Say what would be recorded, why, and at what cost.")
@click.option("--fresh", is_flag=True, help="Record anew even where a cassette matches.")
def record(dry_run: bool, **given: Any) -> None:
    """Replay what still matches, and call the API for the rest."""
    _run("dry-run" if dry_run else "record", **given)


def _run(mode: Any, suite: Path, base_parts: dict[str, str], new_parts: dict[str, str], **given: Any) -> None:
    from harness.cassettes.fresh import Fresh
    from harness.cli.progress import show_progress
    from harness.evaluation.run import Options, dry_run, evaluate
    from harness.stats.pairing import Pairing
    from harness.suite.load import load_suite
    from harness.suite.plan import Selection

    selection = Selection(**{name: given.pop(name) for name in Selection.__dataclass_fields__})
    chosen = Options(mode, selection=selection, pairing=Pairing(base_parts, new_parts), may_spawn=True, **given)
    loaded = load_suite(suite)
    if mode == "dry-run":
        print_estimate(dry_run(loaded, chosen))
        return
    run, was_saved, *_ = evaluate(loaded, chosen, show_progress)
    again = ["harness", "record", *typed_arguments()]
    if chosen.fresh and not Fresh(loaded, selection).unfinished():
        again.remove("--fresh")  # it would start over
    finish(run, given["out"], was_saved, shlex.join(again))


def typed_arguments() -> list[str]:
    """The present command's arguments, so that the next keeps the user's budget and filters."""
    context = click.get_current_context()
    words = []
    for parameter in context.command.params:
        name = str(parameter.name)
        if context.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
            continue
        value = context.params[name]
        if isinstance(parameter, click.Argument):
            words.append(str(value))
        elif value is True:
            words.append(parameter.opts[0])
        else:
            words += [word for text in _as_typed(name, value) for word in (parameter.opts[0], text)]
    return words


def _as_typed(name: str, value: Any) -> list[str]:
    if name == "shard":
        return ["/".join(map(str, value))]
    if isinstance(value, dict):
        return [f"{kind}={part}" for kind, part in value.items()]
    if isinstance(value, float):
        return [f"{value:.15g}"]
    return list(value) if isinstance(value, tuple) else [str(value)]


def finish(run: "Run", out: Path, was_saved: bool = True, record_command: str = "harness record") -> None:
    """Print a run's summary and the next useful command, and exit with its code."""
    from harness.reports.terminal import print_summary
    from harness.reports.wording import for_terminal

    print_summary(run.summary)
    if was_saved:
        ending = f"Report: {out / 'report.html'}\nNext: {_next_step(run, out, record_command)}"
    else:
        ending = f"Nothing was written to {out}.\nNext: {record_command}"
    click.echo(for_terminal(f"\n{ending}"))
    click.get_current_context().exit(run.summary.exit_code)


def _next_step(run: "Run", out: Path, record_command: str) -> str:
    from harness.stats.gate import Breach

    summary = run.summary
    needs_the_user = (Outcome.AGENT_ERROR, Outcome.UNSUPPORTED, Outcome.GRADER_ERROR)
    if any(group.outcome not in needs_the_user for group in summary.unscored):
        return record_command
    if Breach.RETESTS_MISSING in summary.breaches:
        return record_command
    if run.context.shard:
        return "harness report SHARD... --out reports/latest"
    words = ["harness", "show"]
    if out != options.LATEST:
        words += ["--run", str(out)]
    pairs = summary.comparison.comparisons if summary.comparison else []
    required = [
        (each.variant, f.names[0]) for each in summary.gate for f in each.failures if f.breach is Breach.REQUIRED
    ]
    if broken := [(pair.new, name) for pair in pairs for name in pair.certainly_broke or pair.broke] + required:
        words += _choosing(run, *broken[0])
    elif worst := _furthest_from_a_limit(run):
        words += ["--dataset", worst.dataset] if len({result.dataset for result in run.results}) > 1 else []
        words += ["--repeat", str(worst.repeat)] if any(result.repeat > 1 for result in run.results) else []
        words += _choosing(run, worst.variant, worst.problem)
    return shlex.join(words)


def _furthest_from_a_limit(run: "Run") -> "Result | None":
    """An episode may break a limit on some score and yet be right, so that `show` would not pick it."""
    from harness.stats.gate import Breach

    for judgement in run.summary.gate:
        for failure in judgement.failures:
            if failure.breach in (Breach.LOW_MEAN, Breach.HIGH_MEAN):
                own = [result for result in run.results if result.variant == judgement.variant]
                known = [result for result in own if isinstance(result.score(failure.figure), int | float)]
                pick = min if failure.breach is Breach.LOW_MEAN else max
                return pick(known, key=methodcaller("score", failure.figure))
    return None


def _choosing(run: "Run", variant: "VariantKey", problem: str) -> list[str]:
    """The arguments of `show`, with only those parts of the variant that tell it from the others."""
    words = []
    for kind in ("model", "prompt", "effort"):
        if any(other.part(kind) != variant.part(kind) for other in run.groups):
            words += [f"--{kind}", variant.part(kind)]
    return [*words, "--", problem] if problem.startswith("-") else [*words, problem]
