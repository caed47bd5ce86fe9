"""The command line. It parses arguments and prints; each command imports what it needs when it runs."""

import errno
import io
import os
import sys
from typing import Any

import click

from harness.cli import asking, cassettes, datasets, inspecting, running
from harness.errors import EpisodeError, HarnessError

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HarnessError as error:
            message, code = f"Error: {error}", 2
        except EpisodeError as error:
            message, code = f"Error: {error}", 3
        except BrokenPipeError:
            raise  # click leaves quietly, as `| head` expects
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            message, code = f"Error: {place}{error.strerror or error}", 3 if error.errno in _DISK_FULL else 2
        except KeyboardInterrupt:
            message, code = "Stopped. Whatever was recorded is kept: run the command again to go on.", 130
        from harness.reports.wording import printable

        click.echo(printable(message), err=True)
        raise click.exceptions.Exit(code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 80})
@click.version_option(package_name="math-agent-harness")
def main() -> None:
    """Record, replay and score tool-calling math agents.

    \b
    Exit codes: 0 all scored and the gate passed; 1 the gate failed;
    2 bad usage, suite or dataset; 3 some episodes could not be scored.
    """
    # NumPy's threads spin on import, and nothing here needs them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


for _command in (
    datasets.init,
    running.replay,
    running.record,
    inspecting.compare,
    inspecting.report,
    inspecting.show,
    asking.ask,
    datasets.problems,
    datasets.generate,
    *cassettes.COMMANDS,
):
    main.add_command(_command)
