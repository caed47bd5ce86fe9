"""CPU, memory and wall time of whole commands, on six-turn quadratics from the loopback server."""

import argparse
import itertools
import json
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.project import Project
from tests.server import Server, call, say

TURNS, EPISODES = 6, 2000
PEERS = {
    "with_inspect": ["inspect-ai", "openai"],
    "with_pydantic_evals": ["pydantic-evals", "pydantic-ai-slim[openai]", "vcrpy"],
}
HARNESS = [sys.executable, "-m", "harness"]
QUIET = {"OPENAI_API_KEY": "none", "DO_NOT_TRACK": "1", "LOGFIRE_SEND_TO_LOGFIRE": "false", "OTEL_SDK_DISABLED": "true"}


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    output: str

    def __str__(self):
        return f"{self.cpu:.2f} s CPU, {self.wall:.2f} s wall, {self.megabytes:.0f} MB"


def quadratics(count):
    """(2x - p)(x - q), by question."""
    problems = {}
    for p, q in itertools.islice(itertools.product(range(1, 999, 2), range(3, 53)), count):
        b, c = p + 2 * q, p * q
        question = f"Solve 2x² - {b}x + {c} = 0."
        solution = [f"({b} {sign} sqrt((-{b})**2 - 4*2*{c})) / (2*2)" for sign in "+-"]
        answer = [str(root) for root in sorted([q, Fraction(p, 2)], reverse=True)]
        problems[question] = ({"id": f"q{p}-{q}", "question": question, "answer": answer, "solution": solution}, b, c)
    return problems


def six_turns(problems):
    def model(chat):
        problem, b, c = problems[chat.question]
        square = b * b - 8 * c
        reply = (
            f"The discriminant is {square}, so x = ({b} ± {math.isqrt(square)})/4.\n\nSolutions: x = {{}} and x = {{}}."
        )
        turns = [
            call("power", base=-b, exponent=2),
            call("multiply_numbers", a=2, b=c),
            call("multiply_numbers", a=4, b=2 * c),
            call("subtract_numbers", a=b * b, b=8 * c),
            call("square_root", number=square),
            say(reply.format(*problem["answer"])),
        ]
        return [turns[chat.turn - 1]]

    return model


def measure(command, folder, server, one_core=False):
    """The whole process tree: its CPU, and the peak of its summed resident memory."""
    pinned = ["taskset", "-c", "0"] * one_core
    env = {**os.environ, **QUIET, "OPENAI_BASE_URL": server.url, "PYTHONDONTWRITEBYTECODE": ""}
    started, peak, done = time.perf_counter(), [0], threading.Event()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([*pinned, *map(str, command)], cwd=folder, env=env, stdout=output)

        def watch():
            while not done.wait(0.1):
                with suppress(psutil.Error):
                    top = psutil.Process(process.pid)
                    peak[0] = max(peak[0], sum(p.memory_info().rss for p in [top, *top.children(recursive=True)]))

        threading.Thread(target=watch).start()
        _, status, used = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        done.set()
        output.seek(0)
        assert status == 0, output.read()
        return Cost(used.ru_utime + used.ru_stime, wall, peak[0] / 2**20, output.read())


class Bench:
    def __init__(self, folder, server, problems):
        self.project, self.server = Project(folder), server
        self.problems = [problem for problem, _, _ in problems.values()]

    def harness(self, *arguments, episodes=EPISODES, **options):
        """Past 2,000, episodes are repeats, whose cassettes are links to those of the first."""
        repeats = max(1, episodes // EPISODES)
        for first in self.project.folder.glob("cassettes/**/*.1.json") if repeats > 1 else []:
            for repeat in range(2, repeats + 1):
                with suppress(FileExistsError):
                    os.link(first, str(first).replace(".1.json", f".{repeat}.json"))
        self.project.write(self.problems[:episodes], f"repeats = {repeats}", name="gpt-6.1-sol")
        cost = measure([*HARNESS, *arguments], self.project.folder, self.server, **options)
        (variant,) = self.project.summary()["variants"]
        assert (variant["episodes"], variant["accuracy"]) == (episodes, 1)
        return cost

    def peer(self, name, python, mode):
        self.project.write(self.problems)
        before = len(self.server.requests)
        script = Path(__file__).parent / "peers" / f"{name}.py"
        cost = measure([python, script, "data.jsonl", name, mode], self.project.folder, self.server)
        assert int(cost.output.split()[-1]) == len(self.problems)
        assert len(self.server.requests) - before == (TURNS * len(self.problems) if mode == "record" else 0)
        return cost


def per_call(name, cost):
    print(f"{name}: {cost}, {1000 * cost.cpu / (TURNS * EPISODES):.2f} ms CPU a call", flush=True)


def calls(bench):
    per_call("bare SDK loop", bench.peer("bare_sdk", sys.executable, "record"))
    replay = min(bench.harness("replay") for _ in range(3))
    per_call("harness replay, best of 3", replay)
    further = (replay.cpu - min(bench.harness("replay", episodes=200) for _ in range(3)).cpu) / (EPISODES - 200)
    floor = min(reading_cost(bench.project.cassettes()) for _ in range(3))
    print(f"a further episode: {1e6 * further:.0f} µs, {further / floor:.1f} times the {1e6 * floor:.0f} µs to parse")
    print(f"--help, best of 5: {min(measure([*HARNESS, '--help'], '.', bench.server).wall for _ in range(5)):.3f} s")


def reading_cost(paths):
    started = time.process_time()
    for path in paths:
        for interaction in json.loads(path.read_bytes())["interactions"]:
            json.loads(interaction["response"]["body"]["string"])
    return (time.process_time() - started) / len(paths)


def peer(bench, name):
    env = bench.project.folder / f"env-{name}"
    subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, env], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", env, *PEERS[name]], check=True)
    listed = subprocess.run(["uv", "pip", "freeze", "--quiet", "--python", env], capture_output=True, text=True).stdout
    print(*(line for line in listed.split() if line.startswith(f"{PEERS[name][0]}==")))
    for mode in ("record", "replay"):
        per_call(f"{name} {mode}", bench.peer(name, env / "bin/python", mode))


def latency(bench):
    bench.server.latency = 0.5
    cost = bench.harness("record", "--fresh", "--concurrency", 64, episodes=1000)
    bench.server.latency, ideal = 0, 1000 * TURNS * 0.5 / 64
    print(f"record at concurrency 64: {cost}, {cost.wall / ideal - 1:.1%} above the ideal {ideal:.1f} s")


def scale(bench):
    small = bench.harness("replay", episodes=10_000)
    print(
        f"10,000 episodes: {small}; the page: {page_cost(bench.project.folder / 'reports/latest/report.html')}",
        flush=True,
    )
    large = bench.harness("replay", episodes=100_000)
    print(f"100,000 episodes: {large}, {large.wall / small.wall / 10:.2f} of linear", flush=True)
    alone = bench.harness("replay", episodes=100_000, one_core=True)
    print(f"100,000 episodes on one core: {alone}; two are {alone.wall / large.wall:.2f} times as fast")


def page_cost(path):
    from tests.integration.browser import chromium

    with chromium() as browser:
        page, started = browser.new_page(offline=True), time.perf_counter()
        page.goto(path.as_uri())
        page.locator("#grid .cell").first.click()
        page.locator("dialog[open] .turns li").first.wait_for()
        return f"{path.stat().st_size / 1e6:.1f} MB, an episode open after {time.perf_counter() - started:.2f} s"


if __name__ == "__main__":
    parts = {"calls": calls, "latency": latency, "scale": scale}
    parts |= {name.removeprefix("with_"): lambda bench, name=name: peer(bench, name) for name in PEERS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    problems = quadratics(EPISODES)
    with tempfile.TemporaryDirectory() as scratch, Server(six_turns(problems)) as running:
        bench = Bench(scratch, running, problems)
        per_call("harness record", bench.harness("record"))
        for part in parser.parse_args().parts or parts:
            parts[part](bench)
