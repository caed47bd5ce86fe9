"""An agent's work on one question. A conversation has an attempt for each question that was asked."""

from dataclasses import dataclass, field

from harness.datasets.problem import Problem
from harness.datasets.solution import Real
from harness.scorers.trajectory.route import Route
from harness.scorers.trajectory.steps import Step, TracedCall


@dataclass(slots=True)
class Attempt:
    """`extracted` is the reply's answer, and `stated` holds its real numbers."""

    problem: Problem
    outcome: str
    is_wrong: bool
    extracted: str | None
    stated: list[Real]
    route: Route | None
    calls: list[TracedCall]
    steps: list[Step] = field(init=False)

    def __post_init__(self) -> None:
        self.steps = [step for call in self.calls for step in call.steps]

    @property
    def has_whole_solution(self) -> bool:
        return self.route is not None and self.route.reaches_answer

    def call_of(self, step: Step) -> TracedCall:
        return next(call for call in self.calls if call.number == step.call_number)
