"""The reports that stand beside a run's results."""

from collections.abc import Iterable

from harness.reports import html, junit, markdown, sheet, summary_file
from harness.runs.storage import SUMMARY
from harness.stats.run import Run


def reports_of(run: Run) -> dict[str, Iterable[str]]:
    """Each file's name, and its text in pieces."""
    return {
        SUMMARY: summary_file.render(run),
        "results.csv": sheet.render(run),
        "junit.xml": junit.render(run),
        "report.md": [markdown.render(run)],
        "report.html": html.render(run),
    }
