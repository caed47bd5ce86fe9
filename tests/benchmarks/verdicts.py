"""False alarms on a real model's results, and the time to compare many variants. It needs the public data."""

import random
import tempfile
import time
from functools import cache

from tabulate import tabulate

from harness.stats.compare import Verdict
from tests.benchmarks.marks import ONLY, real_marks, run_of
from tests.benchmarks.stopping import comparison_of
from tests.project import Project


@cache
def prompts():
    return list(real_marks("prompts_gpt35.csv", "prompt").values())


def no_change(rng, problems, repeats):
    """A comparison of two disjoint sets of one prompt's ten samples, on a random subset of the problems."""
    marks = rng.choice(prompts())
    names, samples = rng.sample(sorted(marks), problems), rng.sample(range(10), 2 * repeats)
    before, after = ({name: [marks[name][s] for s in side] for name in names} for side in (samples[::2], samples[1::2]))
    return comparison_of(run_of({ONLY: after}, run_of({ONLY: before})))


def false_alarms(rng, problems, trials, repeats=1):
    """Called regressed or improved."""
    verdicts = [no_change(rng, problems, repeats).verdict for _ in range(trials)]
    return (verdicts.count(Verdict.REGRESSED) + verdicts.count(Verdict.IMPROVED)) / trials


def false_certain_breaks(rng, problems, trials):
    return sum(bool(no_change(rng, problems, 5).certainly_broke) for _ in range(trials)) / trials


def seconds_to_compare(rng, variants, problems=50):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        names = [(f"prompt-{n}", "m", None) for n in range(variants)]
        base, new = (
            project.imported(side, {name: [rng.random() < 0.7 for _ in range(problems)] for name in names})
            for side in ("base", "new")
        )
        started = time.process_time()
        project.run("report", new, "--baseline", base)
        return time.process_time() - started


if __name__ == "__main__":
    rng, trials, rows = random.Random(1), 500, []
    for size in (20, 100, 1000):
        rates = [false_alarms(rng, size, trials), false_certain_breaks(rng, size, trials)]
        rows.append([size, *(f"{rate:.1%}" for rate in rates)])
    print(tabulate(rows, ["problems", "false alarms", "a false certain break, five repeats"], "github"))
    seconds_to_compare(rng, 2)  # the imports
    few, many = (seconds_to_compare(rng, variants) for variants in (100, 400))
    print(
        f"\nA report with a baseline: {few:.1f} s of CPU for 100 variants, {many:.1f} s for 400, {many / few:.1f} times"
    )
