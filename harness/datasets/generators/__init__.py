"""Seeded families of problems. The same seed gives the same problems, and a larger count extends them."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from harness.datasets.generators.chains import chain
from harness.datasets.generators.follow_ups import follow_up
from harness.datasets.generators.quadratics import quadratic
from harness.datasets.generators.systems import system
from harness.datasets.generators.word_problems import word_problem
from harness.errors import HarnessError

DIFFICULTIES = range(1, 11)
FAMILIES: dict[str, tuple[str, Callable[[random.Random, int], dict[str, Any]]]] = {
    "quadratics": ("quad", quadratic),
    "chains": ("chain", chain),
    "systems": ("system", system),
    "word-problems": ("word", word_problem),
    "follow-ups": ("follow", follow_up),
}
_TRIES = 1000


def generate(
    family: str, count: int, seed: int, difficulties: Sequence[int] = DIFFICULTIES
) -> Iterator[dict[str, Any]]:
    """Distinct problems that take the difficulties in turn, so that any first few are a fair sample."""
    prefix, make = FAMILIES[family]
    rng = random.Random(f"{family}:{seed}")
    seen = set()
    for number in range(count):
        difficulty = difficulties[number % len(difficulties)]
        for _ in range(_TRIES):
            problem = make(rng, difficulty)
            if _arithmetic(problem) not in seen:
                break
        else:
            raise HarnessError(
                f"{family} ran out of distinct problems of difficulty {difficulty} after {number}. "
                "Ask for fewer, or for a higher --difficulty."
            )
        seen.add(_arithmetic(problem))
        yield {"id": f"{prefix}-{seed}-{number + 1}", **problem, "difficulty": difficulty}


def _arithmetic(problem: dict[str, Any]) -> str:
    """Two problems that differ only in their wording are not distinct."""
    return str([part["solution"] for part in problem.get("turns", [problem])])
