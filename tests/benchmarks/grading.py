"""Our grader beside math-verify, on labelled replies of real models."""

import argparse
import logging
import statistics
import time

from tabulate import tabulate

from harness import grade
from tests.shared import DATA, read_lines

SETS = ("zeroeval_gsm_prose", "zeroeval_math_l5_prose", "qwen_math_cot", "math_verify_tests")


def ours(row):
    return grade(row["output"], row["gold"], row["question"]).correct


def theirs(row):
    from math_verify import parse, verify

    gold = row["gold"] if row["source"].endswith("Math-Verify") else f"${row['gold']}$"
    return verify(parse(gold), parse(row["output"]))


def disagreements(rows, grader):
    """The rows falsely accepted, and those falsely rejected."""
    wrong = [row for row in rows if grader(row) != row["correct"]]
    return [row for row in wrong if not row["correct"]], [row for row in wrong if row["correct"]]


def median_ms(rows):
    times = []
    for row in rows:
        started = time.perf_counter()
        ours(row)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", choices=SETS, help="print our disagreements on one set, and nothing else")
    shown = parser.parse_args().show
    logging.disable(logging.WARNING)
    sets = {name: read_lines(DATA / "graded" / f"{name}.jsonl") for name in SETS}
    if shown:
        for row in (row for kind in disagreements(sets[shown], ours) for row in kind):
            found = grade(row["output"], row["gold"], row["question"]).extracted
            print(f"{row['correct']} gold={row['gold'][-60:]!r} got={found!r}\n    {row['output'][-230:]!r}")
        return
    table = []
    for name, rows in sets.items():
        counts = [[len(kind) for kind in disagreements(rows, grader)] for grader in (ours, theirs)]
        table.append([name, len(rows), *(f"{a} / {r} ({1 - (a + r) / len(rows):.1%})" for a, r in counts)])
    print("False accepts / false rejects (agreement)\n")
    print(tabulate(table, ["set", "replies", "harness", "math-verify"], "github"))
    print(f"\nMedian for a numeric answer ({SETS[0]}): {median_ms(sets[SETS[0]]):.3f} ms")


if __name__ == "__main__":
    main()
