"""Ranking versions on the problems that they share."""

from collections import defaultdict
from dataclasses import dataclass

from harness.history.versions import Version
from harness.names import ProblemKey
from harness.stats.clusters import find_clusters
from harness.stats.groups import Accuracy, ByProblem, accuracy, episodes_of


@dataclass
class Standing:
    """`recorded` counts the version's own scored problems. A version that is not ranked has no accuracy."""

    version: Version
    recorded: int
    score: Accuracy


@dataclass
class Ranking:
    """`standings` are best first, and `shared` is how many problems they are ranked on."""

    standings: list[Standing]
    shared: int

    @property
    def ranked(self) -> list[Standing]:
        return [standing for standing in self.standings if standing.score.accuracy is not None]


def rank(versions: list[Version], min_problems: int = 1) -> Ranking:
    """The largest versions come first. One that would leave fewer than `min_problems` shared is not ranked."""
    scored = [(version, _by_problem(version)) for version in versions]
    scored.sort(key=lambda pair: (len(pair[1]), pair[0].last_tried), reverse=True)
    shared: set[ProblemKey] = set()
    for _, problems in scored:
        remaining = shared & problems.keys() if shared else set(problems)
        if len(remaining) >= min_problems:
            shared = remaining

    standings = []
    for version, problems in scored:
        common = {key: problems[key] for key in sorted(shared)} if shared <= problems.keys() else {}
        score = accuracy(common, find_clusters(episodes_of(common.values())))
        standings.append(Standing(version, len(problems), score))
    standings.sort(key=_order)
    return Ranking(standings, len(shared))


def _by_problem(version: Version) -> ByProblem:
    problems = defaultdict(list)
    for (problem, _), (_, result) in version.results.items():
        problems[problem].append(result)
    return dict(problems)


def _order(standing: Standing) -> tuple[bool, float, str]:
    """Of equals, the earlier try comes first."""
    score = standing.score.accuracy
    return (score is None, -(score or 0), standing.version.first_tried)
