"""report.md: short enough for a comment on a pull request."""

import re
from collections.abc import Sequence

from tabulate import tabulate

from harness.reports import wording
from harness.stats.run import Run

_MOST_ROWS = 30
_ACTIVE = re.compile(r"[\\*\[\]|~$!#]|(?<!\w)_|_(?!\w)|(?<=www)\.|:(?=//)")


def render(run: Run) -> str:
    summary = run.summary
    lines = [f"## {_text(wording.headline(summary).sentence)}", ""]
    for finding in wording.findings(summary)[:_MOST_ROWS]:
        lines.append(f"- {'**Failed:** ' * (finding.tone == 'bad')}{_text(finding.sentence)}")
        lines += [f"  - {_text(detail)}" for detail in finding.details]
    rows = [
        [
            wording.name_of(variant),
            wording.percent(variant["accuracy"]),
            wording.interval(variant),
            f"{variant['unscored']:,} of {variant['episodes']:,}",
            wording.number(variant["turns"]["mean"]),
            wording.number(variant["calls"]["mean"]),
            wording.number(wording.tokens(variant)),
            wording.dollars(variant["cost_usd"]["mean"]),
            next(iter(variant["causes"]), "-"),
        ]
        for variant in summary["variants"]
    ]
    headers = ["variant", "accuracy", "95% interval", "unscored", "turns", "calls", "tokens", "cost", "top cause"]
    lines += ["", _table(headers, rows[:_MOST_ROWS])]
    for advice in summary["effort_advice"][:3]:
        if advice["efforts"]:
            lines += [
                "",
                f"Efforts of {_text(advice['model'])} / {_text(advice['prompt'])}:",
                "",
                _table(*wording.effort_table(advice)),
            ]
    more = f" {len(rows) - _MOST_ROWS} more variants are there too." if len(rows) > _MOST_ROWS else ""
    lines += ["", f"Turns, calls, tokens and cost are means for an episode. `report.html` has each episode.{more}"]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)) + "\n"


def _table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return str(tabulate([[_text(cell) for cell in row] for row in rows], headers, "github", disable_numparse=True))


def _text(text: str) -> str:
    """One line in which nothing is markup, a link or a mention."""
    line = " ".join(wording.printable(text).split())[:600]
    line = _ACTIVE.sub(r"\\\g<0>", line).replace("`", "\\`").replace("&", "&amp;").replace("<", "&lt;")
    return line.replace("@", "@\u200b")
