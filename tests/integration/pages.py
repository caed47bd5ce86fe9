"""Made-up runs to open in the browser, and the parts of a page."""

import json

from click.testing import CliRunner

from harness.cli import main

PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}


def result(problem, correct, **fields):
    return {"dataset": "d", "problem": problem, "prompt": "p", "model": "m", "correct": correct} | fields


def stored(folder, results, **context):
    folder.mkdir(parents=True)
    (folder / "results.jsonl").write_text("".join(json.dumps(line) + "\n" for line in results))
    (folder / "summary.json").write_text(json.dumps({"context": context}))
    return folder


def reported(folder, results, *options, **context):
    """A run of made-up results, with its reports."""
    stored(folder, results, **context)
    finished = CliRunner().invoke(main, ["report", str(folder), *map(str, options)], catch_exceptions=False)
    assert (folder / "report.html").exists(), finished.output
    return folder


def choose(page, **filters):
    for name, value in filters.items():
        page.get_by_role("combobox", name=name).select_option(value)


def row_names(page):
    return page.locator("#grid tbody th > :first-child")
