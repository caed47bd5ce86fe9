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

from harness.reports import wording
from harness.reports.charts import charts
from harness.results import Result, Row, problem_of, variant_of
from harness.stats.run import Run

TRANSCRIPT_BYTES = 9_000_000  # compressed; failures go in first
_CHUNK = 100  # transcripts unpacked together when one is opened
_QUESTION_SHOWN = 160
_PAGE = Path(__file__).parent / "page"


def render(run: Run) -> Iterator[str]:
    summary = run.summary
    pairs = summary["comparison"]["comparisons"] if summary["comparison"] else []
    pair_of = {variant_of(pair["new"]): pair for pair in reversed(pairs)}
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
        summary=summary,
        charts=list(charts(summary)),
        own_columns=run.own_columns,
        prompts=run.context.prompts,
        diffs=[(index, diff) for index, key in enumerate(run.groups) if (diff := _prompt_diff(run, pair_of.get(key)))],
        left_out=left_out,
        limit_mb=TRANSCRIPT_BYTES // 10**6,
        style=(_PAGE / "report.css").read_text(encoding="utf-8"),
        script=(_PAGE / "report.js").read_text(encoding="utf-8"),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),  # no text can end the script element
    )


def _pack(run: Run, pair_of: dict[Any, Any]) -> tuple[list[str], dict[str, int], dict[str, int]]:
    """The transcripts that fit, where each line went, and how many of this run's were left out."""
    bases = {variant_of(pair["base"]) for pair in pair_of.values()}
    earlier = [r for r in run.baseline.entries if variant_of(r.row) in bases] if run.baseline else []
    failures = [result for result in run.entries if not result.row["correct"]]
    failed = {problem_of(result.row) for result in failures}
    beside_failures = [result for result in earlier if problem_of(result.row) in failed]
    lines = list(dict.fromkeys(result.line for result in (*failures, *beside_failures, *run.entries, *earlier)))
    chunks: list[str] = []
    size = 0
    for start in range(0, len(lines), _CHUNK):
        chunk = base64.b64encode(zlib.compress("\n".join(lines[start : start + _CHUNK]).encode(), 1)).decode()
        if (size := size + len(chunk)) > TRANSCRIPT_BYTES:
            break
        chunks.append(chunk)
    places = {line: index for index, line in enumerate(lines[: len(chunks) * _CHUNK])}
    absent = [result.row["correct"] for result in run.entries if result.line not in places]
    counts = {"correct": absent.count(True), "failed": len(absent) - absent.count(True)}
    return chunks, places, counts | {"baseline": sum(result.line not in places for result in earlier)}


def _grid(run: Run, pair_of: dict[Any, Any], places: dict[str, int]) -> dict[str, Any]:
    """A row for each problem. An episode is [repeat, correct, index of its label, place of its transcript]."""
    labels: dict[str | None, int] = {None: 0}
    columns = {variant: index for index, variant in enumerate(run.groups)}
    rows: dict[tuple[str, str], list[Any]] = {}

    def episode(result: Result) -> list[int]:
        row = result.row
        label = row["outcome"] if row["correct"] is None else row.get("cause")
        state = -1 if row["correct"] is None else int(row["correct"])
        return [row["repeat"], state, labels.setdefault(label, len(labels)), places.get(result.line, -1)]

    def new_row(row: Row) -> list[Any]:
        question = (row.get("question") or "")[: _QUESTION_SHOWN if len(run.rows) <= 20_000 else 40]
        return [
            *problem_of(row),
            question,
            row.get("tags") or [],
            [[] for _ in columns],
            [[] for _ in columns if pair_of],
        ]

    for result in run.entries:
        key = problem_of(result.row)
        (rows.get(key) or rows.setdefault(key, new_row(result.row)))[4][columns[variant_of(result.row)]].append(
            episode(result)
        )
    for variant, pair in pair_of.items():
        for result in run.baseline.entries if run.baseline else []:
            if variant_of(result.row) == variant_of(pair["base"]) and (found := rows.get(problem_of(result.row))):
                found[5][columns[variant]].append(episode(result))
    variants = [
        {"prompt": key[0], "model": key[1], "effort": key[2]}
        | {name: pair_of.get(key, {}).get(name, []) for name in ("broke", "fixed")}
        for key in columns
    ]
    return {"variants": variants, "labels": list(labels), "problems": list(rows.values())}


def _prompt_diff(run: Run, pair: dict[str, Any] | None) -> list[tuple[str, str]]:
    """Words marked `del`, `ins` or `span`. Empty where the prompt is the same, or unknown."""
    if not (pair and run.baseline):
        return []
    texts = (run.baseline.context.prompts.get(pair["base"]["prompt"]), run.context.prompts.get(pair["new"]["prompt"]))
    if texts[0] is None or texts[1] is None or texts[0] == texts[1]:
        return []
    old, new = (re.findall(r"\S+\s*|\s+", text or "") for text in texts)
    pieces = []
    for change, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        removed, added = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        pieces += [("span", added)] if change == "equal" else [("del", removed), ("ins", added)]
    return [piece for piece in pieces if piece[1]]
