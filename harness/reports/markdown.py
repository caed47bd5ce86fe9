"""report.md: short enough for a comment on a pull request."""

import re
from collections.abc import Iterator, Sequence

from tabulate import tabulate

from harness.reports import wording
from harness.reports.advice import effort_table
from harness.reports.comparison import PromptChange, prompt_changes
from harness.reports.overview import headline, messages
from harness.stats.run import Run, Summary
from harness.stats.summary import VariantSummary

_MOST_ROWS = 30
_MOST_EFFORT_TABLES = 3
_LONGEST_DIFF = 8000  # characters; a comment on GitHub may have 65,536
_ACTIVE = re.compile(r"[\\*\[\]|~$!#]|(?<!\w)_|_(?!\w)|(?<=www)\.|:(?=//)")
_HEADERS = ["variant", "accuracy", "95% interval", "unscored", "turns", "calls", "tokens", "cost", "top cause"]


def render(run: Run) -> str:
    return "\n\n".join(filter(None, [*_blocks(run.summary), *map(_prompt_diff, prompt_changes(run))])) + "\n"


def _blocks(summary: Summary) -> Iterator[str]:
    yield f"## {_text(headline(summary).sentence)}"
    yield "\n".join(_bullet(message) for message in messages(summary)[:_MOST_ROWS])
    yield _table(_HEADERS, [_row(each) for each in summary.variants[:_MOST_ROWS]])
    for family in summary.effort_advice[:_MOST_EFFORT_TABLES]:
        if family.overall.efforts:
            yield f"Efforts of {_text(family.model)} / {_text(family.prompt)}:"
            yield _table(*effort_table(family.overall))
    note = "Turns, calls, tokens and cost are means for an episode. `report.html` has each episode."
    left_out = len(summary.variants) - _MOST_ROWS
    yield f"{note} {left_out} more variants are there too." if left_out > 0 else note


def _prompt_diff(change: PromptChange) -> str:
    """Its fence is longer than any in the prompt."""
    text = wording.printable("\n".join(change.lines))
    if len(text) > _LONGEST_DIFF:
        text = f"{text[:_LONGEST_DIFF]}\n[...]"
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"The prompt {_text(change.new)} changed:\n\n{fence}diff\n{text}\n{fence}"


def _bullet(message: wording.Message) -> str:
    mark = "**Failed:** " if message.tone == "bad" else ""
    details = "".join(f"\n  - {_text(detail.text)}" for detail in message.details)
    return f"- {mark}{_text(message.sentence)}{details}"


def _row(summary: VariantSummary) -> list[str]:
    return [
        summary.variant.name,
        wording.percent(summary.accuracy),
        wording.interval(summary),
        f"{summary.unscored:,} of {summary.episodes:,}",
        wording.number(summary.turns.mean),
        wording.number(summary.calls.mean),
        wording.number(wording.tokens(summary)),
        wording.dollars(summary.cost_usd.mean),
        next(iter(summary.causes), "-"),
    ]


def _table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return str(tabulate([[_text(cell) for cell in row] for row in rows], headers, "github", disable_numparse=True))


def _text(text: str) -> str:
    """One line in which nothing is markup, a link or a mention."""
    line = " ".join(wording.printable(text).split())[:600]
    line = _ACTIVE.sub(r"\\\g<0>", line).replace("`", "\\`").replace("&", "&amp;").replace("<", "&lt;")
    return line.replace("@", "@\u200b")
