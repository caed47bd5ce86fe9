"""Commands that run an agent, or tend its cassettes."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness.cli import options

if TYPE_CHECKING:
    from harness.stats.run import Run


@click.command()
@options.playing
def replay(**given: Any) -> None:
    """Run the agent against its cassettes. Needs no key."""
    _play("replay", **given)


@click.command()
@options.playing
@click.option("--budget", type=click.FloatRange(0), metavar="USD", help="Make no new call once this much is spent.")
@click.option("--dry-run", is_flag=True, help="Say what would be recorded, why, and at what cost.")
@click.option("--fresh", is_flag=True, help="Record anew even where a cassette matches.")
def record(dry_run: bool, **given: Any) -> None:
    """Replay what still matches, and call the API for the rest."""
    _play("rehearse" if dry_run else "record", **given)


def _play(mode: Any, suite: Path, base_parts: dict[str, str], new_parts: dict[str, str], **given: Any) -> None:
    from harness.cli.progress import watch
    from harness.reports.wording import count, dollars, printable
    from harness.running.evaluate import Options, evaluate, rehearse
    from harness.stats.compare import Pairing
    from harness.suite.load import load_suite
    from harness.suite.plan import Selection

    selection = Selection(**{name: given.pop(name) for name in Selection.__dataclass_fields__})
    chosen = Options(mode, selection=selection, pairing=Pairing(base_parts, new_parts), may_spawn=True, **given)
    loaded = load_suite(suite)
    if mode != "rehearse":
        finish(evaluate(loaded, chosen, watch), given["out"], loaded.command("record") + " --fresh" * chosen.fresh)
        return
    estimate = rehearse(loaded, chosen)
    total = estimate.reasons.total()
    click.echo(f"Would record {total:,} of {count(estimate.episodes, 'episode')}.")
    for reason, episodes in estimate.reasons.most_common(10):
        click.echo(printable(f"  {episodes:,} {reason}"))
    if total > estimate.unpriced:
        click.echo(f"Estimated cost, from existing cassettes: {dollars(estimate.cost_usd)}.")
    if estimate.unpriced:
        click.echo(f"The cost of {count(estimate.unpriced, 'episode')} is unknown: no priced cassette is like them.")


def finish(run: "Run", out: Path, record_command: str = "harness record") -> None:
    """Print a run's summary and the next useful command, and exit with its code."""
    from harness.reports.terminal import print_summary
    from harness.reports.wording import printable

    summary = run.summary
    print_summary(summary)
    show = "harness show" + (f" --run {shlex.quote(str(out))}" if out != options.LATEST else "")
    broken = [name for pair in (summary["comparison"] or {}).get("comparisons", []) for name in pair["broke"]]
    if any(group["outcome"] not in ("agent_error", "unsupported") for group in summary["unscored"]):
        step = record_command
    elif run.context.shard:
        step = "harness report SHARD... --out reports/latest"
    else:
        step = (
            f"{show} -- {shlex.quote(broken[0])}".replace(" -- ", " ", not broken[0].startswith("-"))
            if broken
            else show
        )
    click.echo(printable(f"\nReport: {out / 'report.html'}\nNext: {step}"))
    click.get_current_context().exit(run.exit_code)


@click.command()
@click.argument("question")
@click.option("--model", metavar="NAME", help="By default, the agent's default model.")
@click.option("--effort", default="low", show_default=True, metavar="NAME", help="`unset` sends no reasoning field.")
@click.option("--prompt", metavar="TEXT", help="The system prompt.")
@click.option("--base-url", metavar="URL", help="Another server. It is sent no key unless --api-key-env names one.")
@click.option("--api-key-env", metavar="NAME", help="The variable that holds the key.")
@click.option(
    "--max-turns", type=click.IntRange(1), default=15, show_default=True, metavar="N", help="The most model calls."
)
def ask(
    question: str,
    model: str | None,
    effort: str,
    prompt: str | None,
    base_url: str | None,
    api_key_env: str | None,
    max_turns: int,
) -> None:
    """Run the agent once, showing its tool calls. Records nothing."""
    from harness.agents.loop import DEFAULT_MODEL, Agent, TurnLimitReached
    from harness.agents.tools import MATH_TOOLS
    from harness.errors import EpisodeError
    from harness.reports.wording import printable
    from harness.suite.settings import DEFAULT_PROMPT
    from harness.traffic.live import Api, Server

    class Narrator(Agent):
        def call_tool(self, function_call: Any) -> dict[str, Any]:
            output = super().call_tool(function_call)
            result = json.loads(output["output"])["result"]
            click.echo(printable(f"{function_call.get('name')}({function_call.get('arguments')}) = {result}"))
            return output

    client, sent_effort = (Api(Server.of(base_url, api_key_env)).respond, None if effort in ("unset", "") else effort)
    agent = Narrator(
        "ask", prompt or DEFAULT_PROMPT, model or DEFAULT_MODEL, MATH_TOOLS, None, max_turns, sent_effort, client
    )
    try:
        click.echo(printable(agent.run(question)[1] or "(The model's reply is empty.)"))
    except TurnLimitReached as limit:
        raise click.ClickException(f"{limit}. Raise --max-turns to let it go on.") from None
    except EpisodeError as error:
        hint = "Choose another --effort, or --effort unset." if error.outcome == "unsupported" else error.detail
        raise EpisodeError(error.outcome, error.fault, hint.replace("`harness record`", "the command")) from None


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
