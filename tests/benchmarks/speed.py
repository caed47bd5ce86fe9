"""CPU, memory and wall time of whole commands, on six-turn quadratics from the loopback server."""

import argparse
import itertools
import json
import math
import os
import shutil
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

from tests.heavy import counting_to, heavy
from tests.project import Project
from tests.server import Server, call, say
from tests.shared import ROOT

TURNS, RELEASE = 6, "dcc599f"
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
    def __init__(self, folder, server, problems, command=HARNESS, tables=""):
        self.project, self.server, self.command, self.tables = Project(folder), server, command, tables
        self.by_question, self.size = problems, len(problems)
        self.problems = [problem for problem, _, _ in problems.values()]

    def harness(self, *arguments, episodes=None, **options):
        """Episodes past the problems are repeats, whose cassettes are links to those of the first."""
        episodes = episodes or self.size
        repeats = max(1, episodes // self.size)
        for first in self.project.folder.glob("cassettes/**/*.1.json") if repeats > 1 else []:
            for repeat in range(2, repeats + 1):
                with suppress(FileExistsError):
                    os.link(first, str(first).replace(".1.json", f".{repeat}.json"))
        self.project.write(self.problems[:episodes], f"repeats = {repeats}", tables=self.tables, name="gpt-6.1-sol")
        cost = measure([*self.command, *arguments], self.project.folder, self.server, **options)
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

    def beside(self, name, count, command=HARNESS, tables=""):
        """Another project, with the first `count` problems."""
        problems = dict(itertools.islice(self.by_question.items(), count))
        return Bench(self.project.folder / name, self.server, problems, command, tables)

    def best_replay(self):
        return min(self.harness("replay") for _ in range(3))

    def report(self, name, cost):
        print(f"{name}: {cost}, {1000 * cost.cpu / (TURNS * self.size):.2f} ms CPU a call", flush=True)


def calls(bench):
    bench.report("bare SDK loop", bench.peer("bare_sdk", sys.executable, "record"))
    replay = bench.best_replay()
    bench.report("harness replay, best of 3", replay)
    few = max(1, bench.size // 10)
    further = (replay.cpu - min(bench.harness("replay", episodes=few) for _ in range(3)).cpu) / (bench.size - few)
    floor = min(reading_cost(bench.project.cassettes()) for _ in range(3))
    print(f"a further episode: {1e6 * further:.0f} µs, {further / floor:.1f} times the {1e6 * floor:.0f} µs to parse")
    print(f"--help, best of 5: {min(measure([*HARNESS, '--help'], '.', bench.server).wall for _ in range(5)):.3f} s")


def reading_cost(paths):
    started = time.process_time()
    for path in paths:
        for interaction in json.loads(path.read_bytes())["interactions"]:
            json.loads(interaction["request"]["body"])
            json.loads(interaction["response"]["body"]["string"])
    return (time.process_time() - started) / len(paths)


def environment(folder, *requirements):
    subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, folder], check=True)
    subprocess.run(
        ["uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, *requirements], check=True
    )
    return folder / "bin/python"


def peer(bench, name):
    python = environment(bench.project.folder / f"env-{name}", *PEERS[name])
    listed = subprocess.run(
        ["uv", "pip", "freeze", "--quiet", "--python", python], capture_output=True, text=True
    ).stdout
    print(*(line for line in listed.split() if line.startswith(f"{PEERS[name][0]}==")))
    bench.report(f"{name} record", bench.peer(name, python, "record"))
    theirs, ours = bench.peer(name, python, "replay"), bench.best_replay()
    bench.report(f"{name} replay", theirs)
    print(f"harness replay right after it, best of 3: {ours}; {theirs.cpu / ours.cpu:.1f} times less CPU", flush=True)


def release(bench):
    """Each replays cassettes that it recorded itself. They take turns, so that the machine's drift hits both."""
    source = bench.project.folder / "release-source"
    source.mkdir()
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    old = bench.beside("old", bench.size, ["env", f"PYTHONPATH={source}", *HARNESS])
    new = bench.beside("new", bench.size)
    recorded = old.harness("record"), new.harness("record")
    rounds = [(old.harness("replay"), new.harness("replay")) for _ in range(5)]
    for mode, (before, now) in [("record", recorded), ("replay, best of 5", map(min, zip(*rounds, strict=True)))]:
        print(f"{mode}: {RELEASE} {before}; now {now}; {now.cpu / before.cpu:.2f} times the CPU", flush=True)


def baseline(bench):
    """A replay against a commit, where every cassette has been recorded anew since."""
    side = bench.beside("branch", bench.size)
    side.harness("record")
    pack_size(side.project.folder, "harness.toml data.jsonl")
    side.harness("record", "--fresh")
    rounds = [(side.harness("replay"), side.harness("replay", "--baseline", "HEAD")) for _ in range(5)]
    plain, compared = map(min, zip(*rounds, strict=True))
    print(f"replay {plain}; with a commit as its baseline {compared}; {compared.cpu / plain.cpu:.2f} times the CPU")


def heavy_model(bench):
    """8 KB of random encrypted reasoning a turn, which the server checks when it comes back."""
    usual = bench.server.model
    for turns in (15, 150):
        bench.server.model = heavy(counting_to(turns))
        project = Project(bench.project.folder / f"heavy-{turns}")
        project.write(top=f"max_turns = {turns}", name="gpt-6.1-sol")
        measure([*HARNESS, "record"], project.folder, bench.server)
        assert (project.column("turns"), project.column("correct")) == ([turns], [True])
        on_disk, packed = project.cassettes()[0].stat().st_size, pack_size(project.folder)
        print(f"a heavy episode of {turns} turns: {on_disk / 1e3:.1f} KB on disk, {packed / 1e3:.1f} KB in a git pack")
    bench.server.model = heavy(usual)
    side = bench.beside("heavy", bench.size)
    side.report("heavy record", side.harness("record"))
    shutil.rmtree(side.project.folder / "cassettes/.recording")
    side.report("heavy replay, best of 3", side.best_replay())
    bench.server.model = usual


def pack_size(folder, more=""):
    """Of a repository that has all of the cassette folder that git does not ignore."""
    git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org", "-c", "commit.gpgsign=false"]
    for command in ("init -q", f"add cassettes {more}", "commit -q -m cassettes", "gc -q"):
        subprocess.run([*git, *command.split()], cwd=folder, check=True)
    return sum(path.stat().st_size for path in folder.glob(".git/objects/pack/*.pack"))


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
    parts = {
        "calls": calls,
        "heavy": heavy_model,
        "release": release,
        "baseline": baseline,
        "latency": latency,
        "scale": scale,
    }
    parts |= {name.removeprefix("with_"): lambda bench, name=name: peer(bench, name) for name in PEERS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--episodes", type=int, default=2000, help="`latency` and `scale` need the default")
    options = parser.parse_args()
    problems = quadratics(options.episodes)
    with tempfile.TemporaryDirectory() as scratch, Server(six_turns(problems)) as running:
        bench = Bench(scratch, running, problems)
        chosen = options.parts or list(parts)
        if set(chosen) - {"heavy", "release", "baseline"}:  # those record projects of their own
            bench.report("harness record", bench.harness("record"))
        for part in chosen:
            parts[part](bench)
