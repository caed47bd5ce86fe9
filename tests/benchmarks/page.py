"""Opening and filtering report.html with 10,000 made-up episodes, beside the page of another release."""

import argparse
import json
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import product
from pathlib import Path

from tests.integration.browser import chromium
from tests.shared import ROOT, read_lines

# Problems, efforts and repeats.
SHAPES = [(10_000, ["low"], 1), (500, ["minimal", "low", "medium", "high"], 5)]
WORDS = ["a", "farmer", "sells", "each", "of", "her", "eggs", "for", "dollars", "and", "buys", "then", "more"]
SET_FILTER = """([name, value]) => {
  const field = document.querySelector(`#filters [name=${name}]`);
  field.focus();
  field.value = value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}"""
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def write_results(file, problems, efforts, repeats):
    """Stored episodes under new names, with questions of about 300 characters. A fifth are wrong."""
    rng = random.Random(0)
    stored = read_lines(ROOT / "tests/release/run/results.jsonl")
    with file.open("w") as lines:
        for number in range(problems):
            question = " ".join(str(rng.randrange(1000)) if n % 6 == 0 else rng.choice(WORDS) for n in range(66))
            for effort, repeat in product(efforts, range(1, repeats + 1)):
                correct = rng.random() > 0.2
                names = {"dataset": "d", "problem": f"p{number}", "effort": effort, "repeat": repeat}
                grade = {"correct": correct, "cause": None if correct else rng.choice(["looped", "miscopied"])}
                print(json.dumps(stored[number % len(stored)] | names | grade | {"question": question}), file=lines)


def one_visit(browser, report):
    """For each action, the wall time until it is painted and the CPU time of the page's thread, in ms."""
    page = browser.new_page(offline=True)
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def cpu():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    def timed(action):
        started, before = time.perf_counter(), cpu()
        action()
        page.evaluate(PAINTED)
        wall = time.perf_counter() - started
        time.sleep(0.2)  # so that work which was put off is counted too
        return 1000 * wall, 1000 * (cpu() - before)

    def open_episode():
        page.evaluate("document.querySelector('#grid .cell').click()")
        page.wait_for_function("document.querySelector('dialog[open] .turns li')")

    costs = {"open the page": timed(lambda: page.goto(report.as_uri()))}
    page.evaluate("document.getElementById('problems').scrollIntoView()")
    page.evaluate(PAINTED)
    # An id finds the same rows in a page that searches only the start of a question.
    for name, value in (("show", "wrong"), ("cause", "looped"), ("search", "p1")):
        costs[f"filter by {name}"] = timed(lambda chosen=(name, value): page.evaluate(SET_FILTER, list(chosen)))
    costs["open an episode"] = timed(open_episode)
    page.close()
    return costs


def compare(browser, reports, rounds):
    costs = defaultdict(lambda: defaultdict(list))
    for _, (name, report) in product(range(rounds), reports.items()):
        for action, cost in one_visit(browser, report).items():
            costs[action][name].append(cost)
    for action, by_page in costs.items():
        for name, visits in by_page.items():
            wall, cpu = map(statistics.median, zip(*visits, strict=True))
            print(f"  {action:17} {name:6} {cpu:5.0f} ms CPU, {wall:5.0f} ms wall")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", help="the other release's command, such as path/to/venv/bin/harness")
    parser.add_argument("--rounds", type=int, default=9)
    given = parser.parse_args()
    commands = {"other": shlex.split(given.other), "this": [sys.executable, "-m", "harness"]}
    with tempfile.TemporaryDirectory() as scratch, chromium() as running:
        for shape in SHAPES:
            write_results(Path(scratch, "results.jsonl"), *shape)
            for side, command in commands.items():
                words = [*command, "report", "results.jsonl", "--out", side]
                subprocess.run(words, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
            pages = {side: Path(scratch, side, "report.html") for side in commands}
            print(shape, {side: f"{page.stat().st_size / 1e6:.1f} MB" for side, page in pages.items()})
            compare(running, pages, given.rounds)
