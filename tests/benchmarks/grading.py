"""Our grader beside math-verify, on labelled replies of real models, and on each dataset's own answers."""

import argparse
import logging
import statistics
import time

from tabulate import tabulate

from harness import grade, load_problems
from tests.shared import DATA, read_lines

DEVELOPED_ON = ("zeroeval_tune", "zeroeval_gsm_prose", "zeroeval_math_l5_prose", "qwen_math_cot", "math_verify_tests")
# Only its totals are ever shown, so that no rule is fitted to it.
SET_ASIDE = "zeroeval_check"


def read_set(name):
    return read_lines(DATA / "graded" / f"{name}.jsonl")


def ours(row):
    return grade(row["output"], row["gold"], row["question"])


def theirs(row):
    from math_verify import parse, verify

    gold = row["gold"] if row["source"].endswith("Math-Verify") else f"${row['gold']}$"
    return verify(parse(gold), parse(row["output"]))


def disagreements(rows, grades):
    """The rows falsely accepted, and those falsely rejected."""
    wrong = [row for row, found in zip(rows, grades, strict=True) if bool(found) != row["correct"]]
    return [row for row in wrong if not row["correct"]], [row for row in wrong if row["correct"]]


def silent_errors(rows, grades):
    return sum(found.correct != row["correct"] and not found.unsure for row, found in zip(rows, grades, strict=True))


def own_answers_accepted(path):
    """The share of a dataset's problems for which "Answer: " and the stated answer is graded right."""
    problems = load_problems(path)
    accepted = 0
    for problem in problems:
        stated = problem.answer if isinstance(problem.answer, str) else ", ".join(problem.answer)
        accepted += grade(f"Answer: {stated}", problem.answer, problem.question).correct
    return accepted / len(problems)


def timed_grades(rows):
    """The grades, and the median CPU time of one in milliseconds."""
    grades, times = [], []
    for row in rows:
        started = time.thread_time()
        grades.append(ours(row))
        times.append(time.thread_time() - started)
    return grades, 1000 * statistics.median(times)


def errors_cell(rows, grades):
    accepted, rejected = disagreements(rows, grades)
    return f"{len(accepted)} / {len(rejected)}"


def table_line(name, with_peer):
    rows = read_set(name)
    grades, median_ms = timed_grades(rows)
    peer = errors_cell(rows, [theirs(row) for row in rows]) if with_peer else ""
    unsure = sum(found.unsure for found in grades)
    return [name, len(rows), errors_cell(rows, grades), peer, unsure, silent_errors(rows, grades), f"{median_ms:.2f}"]


def show_disagreements(name):
    for row in read_set(name):
        found = ours(row)
        if found.correct != row["correct"]:
            print(f"{row['correct']} gold={row['gold'][-60:]!r} {found.reason}\n    {row['output'][-230:]!r}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", choices=DEVELOPED_ON, help="print our disagreements on one set, and nothing else")
    parser.add_argument("--set-aside", action="store_true", help=f"also measure on {SET_ASIDE}")
    parser.add_argument("--alone", action="store_true", help="leave out math-verify, which takes minutes")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    if options.show:
        show_disagreements(options.show)
        return
    names = (SET_ASIDE, *DEVELOPED_ON) if options.set_aside else DEVELOPED_ON
    table = [table_line(name, with_peer=not options.alone) for name in names]
    print("False accepts / false rejects\n")
    headers = ["set", "replies", "harness", "math-verify", "unsure", "errors not flagged", "median ms"]
    print(tabulate(table, headers, "github"))
    print("\nA dataset's own answers that are accepted\n")
    for path in sorted((DATA / "datasets").iterdir()):
        print(f"{path.name}: {own_answers_accepted(path):.1%}")


if __name__ == "__main__":
    main()
