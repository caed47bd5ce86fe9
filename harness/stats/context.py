"""What a run keeps of its suite, so that reports and comparisons need nothing else."""

from dataclasses import dataclass, field
from typing import Any

from harness.datasets.problem import hashed_split
from harness.results import Result


@dataclass
class Scope:
    """The filters that a run was made with. `capped` are the datasets that --limit or --sample cut short."""

    datasets: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    capped: list[str] = field(default_factory=list)
    filters_variants: bool = False
    split: str | None = None


@dataclass
class Context:
    """`gate` has the keys that the suite sets, and `shard` is [I, N].

    `prompts_were_sent` says that `prompts` come from the agent's requests, since the suite has none.
    `overrides` has the grade for each overruled reply, by its digest. `regraded` counts the grades of the
    baseline that moved when it was graded again. `suite` is the suite's path, unless that is the usual one.
    `own_settings` has an agent object's own "model", "effort" and "prompt", where the suite overrides them.
    `commit` was checked out in the suite's folder, and `recorded_at` is when the newest call was recorded.
    Of logs that were scored, `unmatched_questions` match no problem, and `damaged_logs` could not be read.
    """

    prompts: dict[str, str] = field(default_factory=dict)
    gate: dict[str, Any] = field(default_factory=dict)
    shard: list[int] | None = None
    warnings: list[str] = field(default_factory=list)
    scope: Scope = field(default_factory=Scope)
    prompts_were_sent: bool = False
    grader: str | None = None
    overrides: dict[str, bool] = field(default_factory=dict)
    regraded: int = 0
    suite: str | None = None
    own_settings: dict[str, str | None] = field(default_factory=dict)
    commit: str | None = None
    harness_version: str | None = None
    recorded_at: str | None = None
    unmatched_questions: int = 0
    damaged_logs: int = 0

    def may_have_left_out(self, result: Result) -> bool:
        """Whether a filter or a shard could be why the run lacks this result's problem."""
        scope = self.scope
        if result.dataset in scope.capped or (scope.datasets and result.dataset not in scope.datasets):
            return True
        if scope.tags and set(scope.tags).isdisjoint(result.tags or ()):
            return True
        if scope.split and scope.split != (result.split or hashed_split(result.question or "", result.group)):
            return True
        return self.shard is not None and result.problem_key.shard(of=self.shard[1]) != self.shard[0]
