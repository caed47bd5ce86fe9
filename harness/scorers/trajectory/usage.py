"""How much of the solution an attempt did with its tools, and which calls were of no use."""

from dataclasses import dataclass

from harness.datasets.solution import Node
from harness.scorers.trajectory.attempt import Attempt
from harness.scorers.trajectory.numbers import is_stated
from harness.scorers.trajectory.steps import SOUND, Step, TracedCall


@dataclass(slots=True)
class Usage:
    """`without_tools` are the rest of the solution's `steps`; in a wrong attempt, those whose values it used."""

    steps: list[Node]
    by_tool: set[Node]
    without_tools: list[Node]
    min_turns: int
    unused_calls: int


def usage_of(attempt: Attempt) -> Usage | None:
    """None without a whole solution, or where a call did something that cannot be read."""
    if attempt.route is None or not attempt.route.reaches_answer:
        return None
    unused = 0
    for call in attempt.calls:
        if not call.is_read and call.call.result is not None:
            return None
        if not _is_of_use(call, attempt):
            unused += 1
    solution = attempt.route.solution
    unaided = {operand.unaided for step in attempt.steps for operand in step.operands if operand.unaided}
    by_tool = _steps_by_tool(attempt.steps, unaided)
    without_tools = [node for node in solution.steps if node not in by_tool]
    if attempt.is_wrong:
        without_tools = [node for node in without_tools if node in unaided]
    return Usage(solution.steps, by_tool, without_tools, solution.depth + 1, unused)


def is_answer_from_tool(attempts: list[Attempt]) -> bool | None:
    """Whether each value that a reply states had been returned by a tool."""
    shown: list[Step] = []
    is_known = False
    for attempt in attempts:
        shown += [step for step in attempt.steps if step.is_shown]
        for value in attempt.stated:
            is_known = True
            if not any(is_stated(step.value, [value]) for step in reversed(shown)):
                return False
    return is_known or None


def _steps_by_tool(steps: list[Step], unaided: set[Node]) -> set[Node]:
    """Steps that a call did, and those that another route through the tools made needless."""
    done = {step.reaches for step in steps if step.reaches}
    waiting = [step.reaches for step in steps if step.reaches and not step.is_as_written and _ends_a_detour(step)]
    while waiting:
        for node in waiting.pop().operands:
            if node.operator and node not in done and node not in unaided:
                waiting.append(node)
                if node.operator != "neg":
                    done.add(node)
    return done


def _ends_a_detour(step: Step) -> bool:
    return any(operand.origin and not operand.origin.reaches for operand in step.operands)


def _is_of_use(call: TracedCall, attempt: Attempt) -> bool:
    """Failed and repeated calls are counted apart. A result that no call took up may be used in the reply."""
    if call.failed or call.repeats or call.call.result is None:
        return True
    for step in reversed(call.steps):
        is_result = step.is_shown or step is call.steps[-1]
        if is_result and (step.is_used or step.status in SOUND or is_stated(step.value, attempt.stated)):
            return True
    return False
