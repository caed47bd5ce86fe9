"""report.html: one file that needs no server and no network."""

import base64
import difflib
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2

from harness.names import ProblemKey, VariantKey
from harness.reports import wording
from harness.reports.advice import advice_sentence, effort_table
from harness.reports.breakdowns import variant_tables
from harness.reports.charts import charts
from harness.reports.findings import findings, headline
from harness.results import Result
from harness.stats.compare import Comparison
from harness.stats.run import Run

TRANSCRIPT_BYTES = 9_000_000  # compressed; failures go in first
_CHUNK = 100  # transcripts unpacked together when one is opened
_QUESTION_SHOWN = 160
_PAGE = Path(__file__).parent / "page"


def render(run: Run) -> Iterator[str]:
    summary = run.summary
    pairs = summary.comparison.comparisons if summary.comparison else []
    pair_of = {pair.new: pair for pair in reversed(pairs)}
    chunks, places, left_out = _pack(run, pair_of)
    data = {"chunk": _CHUNK, "chunks": chunks, **_grid(run, pair_of, places)}
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    return pages.get_template("report.html").generate(
        w=wording,
        headline=headline(summary),
        findings=findings(summary),
        variant_tables=variant_tables,
        effort_table=effort_table,
        advice_sentence=advice_sentence,
        summary=summary,
        charts=charts(summary),
        causes=_causes(run),
        own_columns=run.own_columns,
        prompts=run.context.prompts,
        diffs=[(index, diff) for index, key in enumerate(run.groups) if (diff := _prompt_diff(run, pair_of.get(key)))],
        left_out=left_out,
        limit_mb=TRANSCRIPT_BYTES // 10**6,
        style="".join((_PAGE / name).read_text(encoding="utf-8") for name in ("report.css", "styles/charts.css")),
        script=(_PAGE / "report.js").read_text(encoding="utf-8"),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),  # no text can end the script element
    )


def _causes(run: Run) -> wording.Table:
    variants = run.summary.variants
    causes = dict.fromkeys(cause for each in variants for cause in each.causes)
    rows = [[cause, *(f"{each.causes.get(cause, 0):,}" for each in variants)] for cause in causes]
    return wording.Table(["cause", *(each.variant.name for each in variants)], rows)


def _pack(run: Run, pair_of: dict[VariantKey, Comparison]) -> tuple[list[str], dict[str, int], dict[str, int]]:
    """The transcripts that fit, where each line went, and how many of this run's were left out."""
    bases = {pair.base for pair in pair_of.values()}
    earlier = [r for r in run.baseline.results if r.variant in bases] if run.baseline else []
    failures = [result for result in run.results if not result.correct]
    failed = {result.problem_key for result in failures}
    beside_failures = [result for result in earlier if result.problem_key in failed]
    lines = list(dict.fromkeys(result.line for result in (*failures, *beside_failures, *run.results, *earlier)))
    chunks: list[str] = []
    size = 0
    for start in range(0, len(lines), _CHUNK):
        chunk = base64.b64encode(zlib.compress("\n".join(lines[start : start + _CHUNK]).encode(), 1)).decode()
        if (size := size + len(chunk)) > TRANSCRIPT_BYTES:
            break
        chunks.append(chunk)
    places = {line: index for index, line in enumerate(lines[: len(chunks) * _CHUNK])}
    absent = [result.correct for result in run.results if result.line not in places]
    counts = {"correct": absent.count(True), "failed": len(absent) - absent.count(True)}
    return chunks, places, counts | {"baseline": sum(result.line not in places for result in earlier)}


def _grid(run: Run, pair_of: dict[VariantKey, Comparison], places: dict[str, int]) -> dict[str, Any]:
    """A row for each problem. An episode is [repeat, correct, index of its label, place of its transcript]."""
    labels: dict[str | None, int] = {None: 0}
    columns = {variant: index for index, variant in enumerate(run.groups)}
    rows: dict[ProblemKey, list[Any]] = {}

    def episode(result: Result) -> list[int]:
        label = result.outcome if result.correct is None else result.cause
        state = -1 if result.correct is None else int(result.correct)
        return [result.repeat, state, labels.setdefault(label, len(labels)), places.get(result.line, -1)]

    def new_row(result: Result) -> list[Any]:
        question = (result.question or "")[: _QUESTION_SHOWN if len(run.results) <= 20_000 else 40]
        return [
            *result.problem_key,
            question,
            result.tags or [],
            [[] for _ in columns],
            [[] for _ in columns if pair_of],
        ]

    for result in run.results:
        key = result.problem_key
        (rows.get(key) or rows.setdefault(key, new_row(result)))[4][columns[result.variant]].append(episode(result))
    for variant, pair in pair_of.items():
        for result in run.baseline.results if run.baseline else []:
            if result.variant == pair.base and (found := rows.get(result.problem_key)):
                found[5][columns[variant]].append(episode(result))
    variants = [
        key._asdict() | {name: getattr(pair_of.get(key), name, []) for name in ("broke", "fixed")} for key in columns
    ]
    return {"variants": variants, "labels": list(labels), "problems": list(rows.values())}


def _prompt_diff(run: Run, pair: Comparison | None) -> list[tuple[str, str]]:
    """Words marked `del`, `ins` or `span`. Empty where the prompt is the same, or unknown."""
    if not (pair and run.baseline):
        return []
    texts = (run.baseline.context.prompts.get(pair.base.prompt), run.context.prompts.get(pair.new.prompt))
    if texts[0] is None or texts[1] is None or texts[0] == texts[1]:
        return []
    old, new = (re.findall(r"\S+\s*|\s+", text or "") for text in texts)
    pieces = []
    for change, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        removed, added = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        pieces += [("span", added)] if change == "equal" else [("del", removed), ("ins", added)]
    return [piece for piece in pieces if piece[1]]
