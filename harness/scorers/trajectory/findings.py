"""Why an episode went wrong: a code, with the facts that show it. The sentences are in `reports/causes.py`."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import ClassVar

from harness.datasets.solution import Node, Real
from harness.scorers.trajectory.steps import Step, TracedCall


class Cause(StrEnum):
    NO_TOOLS = auto()
    LOOPED = auto()
    RAN_PAST = auto()
    MISCOPIED = auto()
    BAD_CALL = auto()
    TOOL_WRONG = auto()
    WRONG_OPERAND = auto()
    WRONG_STEP = auto()
    STOPPED_EARLY = auto()
    NOT_DECLINED = auto()
    OTHER = auto()


@dataclass(kw_only=True)
class Finding:
    """`call` is the first call at fault, if there is one, and `step` the step within it.

    With `solution_stops_short`, the reference solution does not reach the answer, and is thin evidence.
    """

    cause: ClassVar[Cause] = Cause.OTHER
    call: TracedCall | None = None
    step: Step | None = None
    solution_stops_short: bool = False

    @property
    def call_number(self) -> int | None:
        return self.call.number if self.call else None

    @property
    def step_number(self) -> int | None:
        """From 1, within the call. None where the call is one step."""
        steps = self.call.arithmetic if self.call else []
        return steps.index(self.step) + 1 if len(steps) > 1 and self.step in steps else None


@dataclass
class NoTools(Finding):
    cause = Cause.NO_TOOLS
    stated: str | None
    due: Node | None


@dataclass
class NotDeclined(Finding):
    cause = Cause.NOT_DECLINED
    stated: str | None


@dataclass
class Looped(Finding):
    """`same_calls` are all alike. `earlier_fault` came before the first repeat."""

    cause = Cause.LOOPED
    same_calls: list[TracedCall]
    earlier_fault: Finding | None
    due: Node | None


@dataclass
class RanPast(Finding):
    """`holders` returned the values of the right answer, in order."""

    cause = Cause.RAN_PAST
    holders: list[Step]


@dataclass
class Miscopied(Finding):
    cause = Cause.MISCOPIED
    holders: list[Step]
    stated: str | None


@dataclass
class FailedCall(Finding):
    cause = Cause.BAD_CALL
    due: Node | None


@dataclass
class CallLeftInReply(Finding):
    cause = Cause.BAD_CALL


@dataclass
class ToolWrong(Finding):
    cause = Cause.TOOL_WRONG
    returned: Real
    correct: Real


@dataclass
class WrongOperand(Finding):
    """`wanted` is what the step `due` has in place of `used`. It is None where no step is that much alike.

    `awaited` gave that value in the same turn, so the model had not yet seen it.
    """

    cause = Cause.WRONG_OPERAND
    used: Real
    wanted: Node | None
    due: Node | None
    awaited: Step | None = None


@dataclass
class WrongStep(Finding):
    """`due` is None where the solution has no step left."""

    cause = Cause.WRONG_STEP
    due: Node | None


@dataclass
class WrongTurn(Finding):
    """`step` could have begun another route. It never got back to the solution, and led to the step `wrong`."""

    cause = Cause.WRONG_STEP
    due: Node | None
    wrong: Step


@dataclass
class WrongSign(Finding):
    cause = Cause.WRONG_STEP
    due: Node


@dataclass
class StoppedEarly(Finding):
    """It has a `step` where the value stated leaves out a step of the solution: the first that leads to it."""

    cause = Cause.STOPPED_EARLY
    stated: str | None
    due: Node | None


@dataclass
class PartOfAnswer(Finding):
    cause = Cause.STOPPED_EARLY
    stated: str | None
    missing: list[Real]


@dataclass
class Unfinished(Finding):
    """The episode ended with this outcome and no answer, though `holders` may have returned it."""

    outcome: str
    holders: list[Step]


@dataclass
class RoundedAway(Finding):
    stated: str | None
    exact: list[Real]


@dataclass
class ReplyUnsupported(Finding):
    """No call is at fault, and none led to what the reply states."""

    stated: str | None
    due: Node | None


@dataclass
class Overruled(Finding):
    """The reply has the expected answer, and an override or the user's grader calls it wrong."""

    stated: str | None


@dataclass
class ToolsForbidden(Finding):
    """The problem allows no tools, so there are no steps to check."""

    stated: str | None


@dataclass
class NoReference(Finding):
    """There is no solution to check against. `unexplained` is the first number that the model was never shown."""

    unexplained: Real | None


@dataclass
class CallsUnread(Finding):
    """There is a solution, but what the call `unread` did is unknown."""

    unread: TracedCall
