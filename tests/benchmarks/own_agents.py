"""A user's agent on replay: `python -m tests.benchmarks.own_agents races`, or `cpu OTHER_CHECKOUT`."""

import itertools
import os
import resource
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.project import KEY, Project, sums
from tests.server import Server, call, say, script

CHECKOUT = Path(__file__).parents[2]
REPLAYS = 50
RACER = """
from concurrent.futures import ThreadPoolExecutor, as_completed
from openai import OpenAI
client, pool = OpenAI(), ThreadPoolExecutor(4)

def send_four(question, model):
    return [pool.submit(lambda: client.responses.create(model=model, input=question).output_text) for _ in range(4)]

def first_to_come(question, model):
    return next(as_completed(send_four(question, model))).result()

def last_to_be_sent(question, model):
    return [call.result() for call in send_four(question, model)][-1]
"""
LOOP = """
from openai import OpenAI
client = OpenAI()

def solve(question, model):
    items = [{"role": "user", "content": question}]
    while (response := client.responses.create(model=model, input=items)).output[0].type == "function_call":
        call = response.output[0]
        items += [call, {"type": "function_call_output", "call_id": call.call_id, "output": "4"}]
    return response.output_text
"""


def start(project, server, *arguments, checkout=CHECKOUT):
    environment = {"PYTHONPATH": str(checkout), "OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": KEY}
    return project.start(*arguments, env=os.environ | environment)


def finish(process):
    """Returns the CPU seconds of the command. It reaps its workers, so theirs are counted."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output, _ = process.communicate()
    assert process.returncode in (0, 3), output
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def races(project, server):
    """Every sample has another number, so any other end of the race shows."""
    numbers = itertools.count(101)
    server.model, server.latency = lambda chat: [say(str(next(numbers)))], 0.1
    project.file("racer.py", RACER)
    for name in ("first_to_come", "last_to_be_sent"):
        project.write(sums(1), f'cassettes = "{name}"', tables=f'[agent]\nfunction = "racer:{name}"')
        finish(start(project, server, "record"))
        [recorded] = project.rows()
        ends = Counter()
        for _ in range(REPLAYS):
            finish(start(project, server, "replay"))
            [row] = project.rows()
            ends["as recorded" if row == recorded else "stale" if row["outcome"] == "stale" else "OTHER"] += 1
        print(name, dict(ends), flush=True)


def cpu(project, server, other):
    """The two checkouts replay their own recordings side by side, so that they meet the same noise."""
    server.model = script(*[call("add", x=2, y=2)] * 3, "4")
    for agent in ('function = "loop:solve"', 'tools = "my_tools:TOOLS"'):
        projects = {}
        for checkout in (CHECKOUT, other):
            own = projects[checkout] = Project(tempfile.mkdtemp(dir=project.folder))
            own.file("loop.py", LOOP)
            own.file("my_tools.py", "def add(x: int, y: int):\n    return x + y\nTOOLS = [add]")
            own.write(sums(500), tables=f"[agent]\n{agent}")
            finish(start(own, server, "record", "--concurrency", 2, checkout=checkout))
        for _ in range(3):
            replays = [start(own, server, "replay", checkout=checkout) for checkout, own in projects.items()]
            here, there = map(finish, replays)
            assert all(set(own.column("outcome")) == {"answered"} for own in projects.values())
            print(f"{agent}: {here:.2f} s of CPU here, {there:.2f} s there, {here / there:.2f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Server() as running:
        {"races": races, "cpu": cpu}[sys.argv[1]](Project(folder), running, *sys.argv[2:])
