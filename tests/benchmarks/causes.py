"""How often a planted fault gets its cause, and a valid route is marked as faulty."""

import gc
import random
import time
from collections import Counter

from harness.problems.problem import Problem
from harness.scoring.score import score
from tests import routes

FAULTY = {"wrong_operand", "wrong_step", "follows_fault", "failed"}


def misjudged_faults(count, seed):
    for problem, cause, transcript, call in routes.planted_episodes(count, seed):
        scores = score(problem, transcript)
        if scores["cause"] != cause or scores["cause_call"] != call:
            yield problem, cause, scores


def misjudged_routes(count, seed):
    for problem, transcript in routes.alternative_episodes(count, seed):
        scores = score(problem, transcript)
        if any(call["status"] in FAULTY for call in scores["trace"]):
            yield problem, scores


def long_episode_ms(seed):
    """A 60-step chain with a wrong step in the middle, so that every part of the scorer runs."""
    rng = random.Random(seed)
    text = "17"
    for step in range(60):
        text = f"({text} {'+*-/'[step % 4]} {rng.randint(101, 997)})"
    _, (answer,) = routes.play(routes.trees(Problem("long", text, "0", text)))
    problem = Problem("long", f"What is {text}?", str(answer), text, tolerance=0.001)
    calls, values = routes.play(routes.trees(problem), lambda at, op, operands: ("-" if at == 28 else op, operands))
    started = time.perf_counter()
    scores = score(problem, routes.transcript_of(calls, routes.reply_of(problem, values)))
    assert (scores["calls"], scores["cause"], scores["cause_call"]) == (60, "wrong_step", 29)
    return 1000 * (time.perf_counter() - started)


if __name__ == "__main__":
    count, seed = 2000, 7
    wrong = list(misjudged_faults(count, seed))
    missed = Counter((cause, scores["cause"]) for _, cause, scores in wrong if scores["cause"] != cause)
    print(
        f"Planted cause found: {1 - missed.total() / count:.1%} of {count}; with its call: {1 - len(wrong) / count:.1%}"
    )
    for (cause, given), times in missed.most_common():
        print(f"  {times} {cause} taken for {given}")
    print(f"Valid routes with a step marked as faulty: {len(list(misjudged_routes(count, seed)))} of {count}")
    gc.collect()  # or a sweep of the thousands of episodes above falls into one of these timings
    print(f"A 60-call episode, slowest of 20: {max(map(long_episode_ms, range(20))):.1f} ms")
