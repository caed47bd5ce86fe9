"""report.html: one file that needs no server and no network."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import jinja2

from harness.reports import wording
from harness.reports.advice import advice_sentence, effort_table
from harness.reports.comparison import prompt_changes
from harness.reports.overview import messages
from harness.reports.page import tables
from harness.reports.page.charts import charts
from harness.reports.page.data import CHUNK, Grid, ProblemLinks, Transcripts, filter_link
from harness.reports.page.tables import variant_tables
from harness.reports.remedies import EXPLANATIONS
from harness.stats.run import Run

TRANSCRIPT_BYTES = 9_000_000  # compressed
_PAGE = Path(__file__).parent
_STYLES = ("base", "overview", "charts", "grid", "episode")
# They share one scope, in this order.
_SCRIPTS = ("elements", "data", "filters", "grid", "commands", "transcript", "episode", "dialog", "address", "start")


def render(run: Run) -> Iterator[str]:
    summary = run.summary
    baselines = tables.baseline_results(run)
    transcripts = Transcripts(run.results, baselines, TRANSCRIPT_BYTES)
    grid = Grid(run, baselines, transcripts)
    data = grid.as_data() | {"chunkSize": CHUNK, "explanations": EXPLANATIONS, "ownScores": run.own_columns}
    page = _templates().get_template("report.html")
    return page.generate(
        summary=summary,
        headline=tables.title(summary),
        messages=messages(summary),
        links=ProblemLinks(grid.keys_by_name),
        worklist=tables.worklist(run),
        variants=tables.variant_rows(summary),
        prompt_changes=prompt_changes(run),
        charts=charts(summary),
        causes=tables.cause_rows(summary),
        own_columns=run.own_columns,
        transcripts=transcripts,
        style=_joined(f"styles/{name}.css" for name in _STYLES),
        script=_joined(f"scripts/{name}.js" for name in _SCRIPTS),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),  # no text can end the script element
    )


def render_plain(template: str, **values: object) -> Iterator[str]:
    """Another page in the report's style, with no script."""
    style = _joined(f"styles/{name}.css" for name in ("base", "overview", "charts"))
    return _templates().get_template(template).generate(style=style, **values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE / "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # a command renders each once
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    templates.globals.update(
        wording=wording,
        advice_sentence=advice_sentence,
        effort_table=effort_table,
        difficulty_table=tables.difficulty_table,
        variant_tables=variant_tables,
        filter_link=filter_link,
    )
    return templates


def _joined(names: Iterable[str]) -> str:
    return "\n".join((_PAGE / name).read_text(encoding="utf-8") for name in names)
