"""The unsure grades of a run, each with the command that overrules it."""

import shlex
from pathlib import Path

from harness.reports.wording import answer_text, count
from harness.results import Result

_REPLY_SHOWN = 240


def unsure_text(results: list[Result], run: Path | None) -> str:
    """`run` is its folder, unless that is the usual one."""
    unsure = [result for result in results if result.unsure]
    if not unsure:
        return "No grade is unsure."
    entries = [_unsure_entry(result, run) for result in unsure]
    return "\n\n".join([*entries, f"{count(len(unsure), 'unsure grade')}. Each command gives the other grade."])


def _unsure_entry(result: Result, run: Path | None) -> str:
    deciding = [turn for turn in result.conversation or [] if turn.unsure and turn.correct == result.correct]
    graded = deciding[0] if deciding else result
    reply = " ".join((graded.reply or "").split())
    lines = [
        f"{result.dataset}/{result.problem}, repeat {result.repeat}: {result.variant.name}",
        f"reply: {'...' if len(reply) > _REPLY_SHOWN else ''}{reply[-_REPLY_SHOWN:]}",
        f"graded {'right' if graded.correct else 'wrong'}: {graded.grade_reason}",
        f"extracted: {graded.extracted or 'nothing'}; expected: {answer_text(graded.expected) or 'no answer'}",
        _override_command(result, run),
    ]
    return "\n  ".join(lines)


def _override_command(result: Result, run: Path | None) -> str:
    named = {
        "dataset": result.dataset,
        "model": result.model,
        "prompt": result.prompt,
        "effort": result.effort or "unset",
        "repeat": result.repeat,
        "run": run,
    }
    flags = ["--wrong" if result.correct else "--correct"]
    flags += [f"--{name}={value}" for name, value in named.items() if value is not None]
    if result.problem.startswith("-"):
        return shlex.join(["harness", "override", *flags, "--", result.problem])
    return shlex.join(["harness", "override", result.problem, *flags])
