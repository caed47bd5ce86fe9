"""What a real judge fixes and spoils, on the unsure replies of zeroeval_tune.jsonl. It needs the public data.

python -m tests.benchmarks.judge FOLDER MODEL BASE_URL [REPLIES]

It takes every unsure reply that the rules grade wrongly, and REPLIES of those that they grade rightly.
The folder keeps the judge's cassettes, so a later run with more replies pays only for those.
"""

import contextlib
import json
import random
import sys
from collections import Counter
from pathlib import Path

from tests.benchmarks.grading import ours, read_set
from tests.project import Project

SUITE = """datasets = ["problems.jsonl"]
models = ["none-is-called"]
concurrency = 1
request_timeout = 1800

[judge]
name = "{model}"
base_url = "{url}"
effort = "none"
params = {{ temperature = 0, max_output_tokens = 200 }}
"""


def main(folder, model, url, most=None):
    unsure = [row for row in read_set("zeroeval_tune") if ours(row).unsure]
    unsure.sort(key=lambda row: random.Random(row["output"]).random())  # whichever other replies are unsure
    wrong = [row for row in unsure if ours(row).correct != row["correct"]]
    rows = wrong + [row for row in unsure if row not in wrong][: most and int(most)]
    Path(folder).mkdir(exist_ok=True)
    with contextlib.chdir(folder):
        project = Project(Path.cwd())
        project.file("harness.toml", SUITE.format(model=model, url=url))
        problems = {row["question"]: {"question": row["question"], "answer": row["gold"]} for row in rows}
        project.file("problems.jsonl", "\n".join(map(json.dumps, problems.values())))
        roles = {"user": "question", "assistant": "output"}
        log = [{"messages": [{"role": role, "content": row[key]} for role, key in roles.items()]} for row in rows]
        project.file("log.jsonl", "\n".join(map(json.dumps, log)))
        project.run("score", "log.jsonl", "--suite", "harness.toml")
        results = {result["reply"].strip(): result for result in project.rows()}

    counts = Counter()
    for row in rows:
        result, was_right = results[row["output"].strip()], ours(row).correct == row["correct"]
        is_right = result["correct"] == row["correct"]
        counts.update(errors_before=not was_right, left_unsure=result["unsure"])
        counts.update(fixed=is_right and not was_right, made=was_right and not is_right)
        counts.update(false_accepts_made=was_right and not is_right and result["correct"])
    print(f"{len(rows)} of {len(unsure)} unsure replies: {dict(counts)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
