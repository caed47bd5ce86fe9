"""Why a wrong attempt went wrong. The rules are tried in order, and the first that applies wins."""

from harness.datasets.solution import Node, Real, to_real
from harness.scorers.answer.verdict import Reason, Verdict
from harness.scorers.trajectory import findings
from harness.scorers.trajectory.answers import is_within, wanted_values
from harness.scorers.trajectory.attempt import Attempt
from harness.scorers.trajectory.due import skipped
from harness.scorers.trajectory.faults import first_fault, next_due, where_it_left
from harness.scorers.trajectory.findings import Finding
from harness.scorers.trajectory.numbers import is_rounding, is_stated, same_number, size_of
from harness.scorers.trajectory.route import Route
from harness.scorers.trajectory.steps import Step

_REPLIED = ("answered", "no_answer")
_MATCHING = (Reason.MATCHES, Reason.SYMBOLS_EQUAL, Reason.NO_REAL_SOLUTION, Reason.NONE_COUNTED, Reason.DECLINED)


def find_cause(attempt: Attempt, verdict: Verdict, allows_tools: bool) -> Finding:
    finding = _first_that_applies(attempt, verdict.reason, allows_tools)
    finding.solution_stops_short = attempt.route is not None and not attempt.route.reaches_answer
    return finding


def _first_that_applies(attempt: Attempt, reason: Reason, allows_tools: bool) -> Finding:
    if reason is Reason.TOOL_CALL_LEFT:
        return findings.CallLeftInReply()
    if attempt.problem.declines and attempt.outcome in _REPLIED and reason not in _MATCHING:
        return findings.NotDeclined(attempt.extracted)
    if not attempt.calls and attempt.outcome in _REPLIED:
        if not allows_tools:
            return findings.ToolsForbidden(attempt.extracted)
        return findings.NoTools(attempt.extracted, next_due(attempt))

    wanted = wanted_values(attempt.problem)
    fault = first_fault(attempt, wanted)
    if reason in _MATCHING:
        return fault or findings.Overruled(attempt.extracted)
    holders = _holders(attempt, wanted)
    if isinstance(fault, findings.ToolWrong) and not holders:
        return fault
    if holders and _spoilt_before(holders[-1], fault, attempt):
        holders = []
    return (
        _looped(attempt, fault)
        or _after_the_answer(attempt, holders)
        or fault
        or _stopped_early(attempt, wanted)
        or _undecided(attempt)
    )


def _looped(attempt: Attempt, fault: Finding | None) -> Finding | None:
    if attempt.outcome != "turn_limit" or not attempt.calls:
        return None
    last = attempt.calls[-1]
    if last.repeats is None:
        return None
    repeats = [call for call in attempt.calls if call.repeats is last.repeats]
    # One repeat as the limit strikes is chance, unless there was room for no more.
    if len(repeats) < min(2, last.call.turn - attempt.calls[0].call.turn):
        return None
    same_calls = [last.repeats, *repeats]
    if fault and fault.call and fault.call.number < repeats[0].number:
        return findings.Looped(same_calls, fault, None, call=fault.call, step=fault.step)
    return findings.Looped(same_calls, None, next_due(attempt), call=repeats[0])


def _holders(attempt: Attempt, wanted: list[Real]) -> list[Step]:
    """The steps that first returned each value of the right answer. Empty unless all of it was returned."""
    holders = set()
    for value in wanted:
        holder = next((step for step in attempt.steps if _returns(step, value, attempt)), None)
        if holder is None:
            return []
        holders.add(holder)
    return sorted(holders, key=attempt.steps.index)


def _returns(step: Step, value: Real, attempt: Attempt) -> bool:
    if not step.is_shown:
        return False
    if is_within(attempt.problem.tolerance, step.value, value):
        return True
    if not same_number(step.meant, value) and not same_number(step.value, value):
        return False
    # A step on the way, or a wrong one, can equal the answer by chance.
    route = attempt.route
    if route and step.reaches:
        return step.reaches in route.finals or route.finals.isdisjoint(route.steps[step.size])
    if route and size_of(value) in route.steps:
        return False
    return step.value == value or not step.has_strayed


def _spoilt_before(holder: Step, fault: Finding | None, attempt: Attempt) -> bool:
    """Whether the reply's value builds on a fault that came before the right answer went by."""
    if fault is None or fault.call is None or fault.call.number >= holder.call_number:
        return False
    return any(step.status == "follows_fault" and is_stated(step.value, attempt.stated) for step in attempt.steps)


def _after_the_answer(attempt: Attempt, holders: list[Step]) -> Finding | None:
    if not holders:
        return None
    last = holders[-1]
    for call in attempt.calls:
        if call.call.turn > last.turn:
            return findings.RanPast(holders, call=call)
    if attempt.outcome != "answered":
        return findings.Unfinished(attempt.outcome, holders)
    was_rounded = any(step.size != size_of(step.value) for step in holders)
    if was_rounded and all(is_stated(step.value, attempt.stated) for step in holders):
        return findings.RoundedAway(attempt.extracted, [to_real(step.meant) for step in holders])
    return findings.Miscopied(holders, attempt.extracted)


def _stopped_early(attempt: Attempt, wanted: list[Real]) -> Finding | None:
    route = attempt.route
    is_on_track = all(call.status for call in attempt.calls)
    if attempt.outcome == "no_answer" and route and is_on_track:
        return findings.StoppedEarly(None, next_due(attempt))
    if attempt.outcome != "answered" or not attempt.stated:
        return None

    missing = [value for value in wanted if not any(_states(number, value) for number in attempt.stated)]
    wrong = [number for number in attempt.stated if not any(_states(number, value) for value in wanted)]
    if not missing:
        return None
    if not wrong:
        return findings.PartOfAnswer(attempt.extracted, missing)
    if route is None:
        return None

    on_the_way = [node.value for node in route.solution.steps if not is_stated(node.value, wanted)]
    pieces = [step for step in attempt.steps if step.operator and step.status == "other_route"]
    sound = on_the_way + [piece.value for piece in pieces]
    if not all(any(is_stated(value, [number]) for value in sound) for number in wrong):
        return None
    if piece := next((piece for piece in pieces if is_stated(piece.value, wrong)), None):
        start = where_it_left(piece, attempt)
        due = skipped(route, attempt.steps, start)
        return findings.StoppedEarly(attempt.extracted, due, call=attempt.call_of(start), step=start)
    due = next_due(attempt)
    if due and (step := _went_past(due, attempt, route)):
        return findings.StoppedEarly(attempt.extracted, due, call=attempt.call_of(step), step=step)
    return findings.StoppedEarly(attempt.extracted, due)


def _went_past(due: Node, attempt: Attempt, route: Route) -> Step | None:
    """The step that gave the reply's value, if the solution has the undone step `due` before it."""
    later = route.solution.steps[route.solution.steps.index(due) :]
    giving = (step for step in attempt.steps if step.operator and is_stated(step.value, attempt.stated))
    return next((step for step in giving if step.reaches in later), None)


def _states(number: Real, value: Real) -> bool:
    return same_number(number, value) or (is_rounding(number, value) and (number < 0) == (value < 0))


def _undecided(attempt: Attempt) -> Finding:
    """No fault can be shown, so the finding says what is known and why it is no more."""
    if attempt.outcome != "answered":
        return findings.Unfinished(attempt.outcome, [])
    if not attempt.has_whole_solution:
        return findings.NoReference(_first_unexplained(attempt))
    for call in attempt.calls:
        if not call.is_read or (call.steps and call.status is None):
            return findings.CallsUnread(call)
    return findings.ReplyUnsupported(attempt.extracted, next_due(attempt))


def _first_unexplained(attempt: Attempt) -> Real | None:
    operands = (operand for step in attempt.steps if step.operator for operand in step.operands)
    return next((operand.value for operand in operands if operand.source in (None, "nowhere")), None)
