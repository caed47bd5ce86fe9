"""`harness score` on each format of log, at the usual size and ten times that, with 1 GB of address space.

With `grades`, it lists the published episodes whose grade is not their source's label. That needs the public data.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tabulate import tabulate

from tests.project import Project
from tests.shared import DATA, read_lines

SIZES = (1000, 10_000)
SCORE = """
import resource, sys, time
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
from harness.cli import main
try:
    main(sys.argv[1:])
except SystemExit as ended:
    peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
    print(ended.code, f"{time.process_time():.1f}", int(peak) >> 10)
"""
WORKING = "We add the two numbers, and check the sum by taking one of them away again. " * 8


def texts(count):
    return ((n, f"What is {n} + 100?", f"{WORKING}\nAnswer: {n + 100}") for n in range(count))


def chat(question, reply=None):
    said = [{"role": "assistant", "content": reply}] if reply else []
    return [{"role": "user", "content": question}, *said]


def messages(count):
    return "\n".join(json.dumps({"messages": chat(question, reply)}) for _, question, reply in texts(count))


def inspect(count):
    samples = [
        {"id": n, "epoch": 1, "input": question, "target": str(n + 100), "messages": chat(question, reply)}
        for n, question, reply in texts(count)
    ]
    header = {"task": "sums", "model": "m", "dataset": {}, "config": {}}
    return json.dumps({"status": "success", "eval": header, "samples": samples})


def opentelemetry(count):
    def export(n, question, reply):
        def parts(role, text):
            return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}], "finish_reason": "stop"}])

        values = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "m",
            "gen_ai.input.messages": parts("user", question),
            "gen_ai.output.messages": parts("assistant", reply),
        }
        attributes = [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
        span = {"traceId": f"{n + 1:032x}", "spanId": f"{n + 1:016x}", "attributes": attributes}
        return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})

    return "\n".join(export(*each) for each in texts(count))


def vcrpy(count):
    def interaction(question, reply):
        request = json.dumps({"model": "m", "messages": chat(question)})
        response = json.dumps({"choices": [{"message": chat(question, reply)[1], "finish_reason": "stop"}]})
        return {
            "request": {"method": "POST", "uri": "http://127.0.0.1/v1/chat/completions", "body": request},
            "response": {"status": {"code": 200}, "body": {"string": response}},
        }

    return json.dumps({"interactions": [interaction(question, reply) for _, question, reply in texts(count)]})


def sizes(project):
    rows = []
    for write in (messages, inspect, opentelemetry, vcrpy):
        for count in SIZES:
            problems = (json.dumps({"question": question, "answer": n + 100}) for n, question, _ in texts(count))
            project.file("problems.jsonl", "\n".join(problems))
            log = project.file("log.json", write(count))
            command = [sys.executable, "-c", SCORE, "score", log, "--dataset", "problems.jsonl"]
            figures = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1]
            assert project.column("correct") == [True] * count
            rows.append([write.__name__, count, f"{log.stat().st_size / 2**20:.1f}", *figures.split()])
    print(tabulate(rows, ["format", "episodes", "MB", "exit code", "CPU s", "peak MB"]))


def grades(project):
    for log in sorted((DATA / "episodes").glob("*.jsonl")):
        counts = Counter()
        for number, line in enumerate(read_lines(log), 1):
            project.run("score", project.file("one.jsonl", json.dumps(line)), code=None)
            (result,) = project.rows()
            label = bool(next(line[name] for name in ("correct", "reward", "source_reward") if name in line))
            counts["unscored" if result["correct"] is None else "same" if result["correct"] == label else "other"] += 1
            if result["correct"] != label:
                print(f"{log.name}:{number} {label=} {result['expected']} {result['grade_reason'] or result['fault']}")
                print(f"    {(result['reply'] or '')[-160:]!r}")
        print(log.name, dict(counts))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        (grades if sys.argv[1:] == ["grades"] else sizes)(Project(Path(folder)))
