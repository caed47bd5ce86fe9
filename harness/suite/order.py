"""A seeded random order of problems, any start of which is a fair sample.

Each group, and then each dataset, is spread evenly along it. Chance comes from a hash of the
question, so the order survives a renaming, and changes little when problems are added.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from harness.datasets.problem import Problem
from harness.names import ProblemKey

_Member = TypeVar("_Member")


def random_order(problems: Mapping[ProblemKey, Problem]) -> list[ProblemKey]:
    datasets = defaultdict(list)
    for key, problem in problems.items():
        datasets[key.dataset].append(problem)
    orders = [[ProblemKey(name, problem.id) for problem in _shuffled(members)] for name, members in datasets.items()]
    return _spread((0.5, order) for order in orders)


def sample(problems: list[Problem], size: int) -> list[Problem]:
    """In the dataset's own order."""
    chosen = {problem.id for problem in _shuffled(problems)[:size]}
    return [problem for problem in problems if problem.id in chosen]


def _shuffled(problems: Sequence[Problem]) -> list[Problem]:
    times_asked: Counter[str] = Counter()
    groups: dict[object, list[tuple[float, Problem]]] = defaultdict(list)
    for index, problem in enumerate(problems):
        times_asked[problem.question] += 1
        draw = _chance(f"{times_asked[problem.question]} {problem.question}")
        groups[index if problem.group is None else problem.group].append((draw, problem))
    strata = []
    for members in groups.values():
        members.sort(key=lambda member: member[0])
        # A random start gives every problem the same chance of an early place, however small its group.
        start = _chance(str(members[0][0]))
        strata.append((start, [problem for _, problem in members]))
    return _spread(strata)


def _spread(strata: Iterable[tuple[float, Sequence[_Member]]]) -> list[_Member]:
    """Each stratum's members at even steps, the first at `start` of a step."""
    placed = [
        ((index + start) / len(members), member) for start, members in strata for index, member in enumerate(members)
    ]
    return [member for _, member in sorted(placed, key=lambda pair: pair[0])]


def _chance(text: str) -> float:
    digest = hashlib.sha256(text.encode(errors="replace")).digest()
    return int.from_bytes(digest[:6]) / 256**6
