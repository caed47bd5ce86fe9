"""The words for why an episode went wrong. Each sentence gives what was done, and what was due."""

import json

from harness.datasets.solution import Node
from harness.scorers.trajectory import findings
from harness.scorers.trajectory.findings import Cause, Finding
from harness.scorers.trajectory.notation import describe_call, describe_operation, describe_step, show
from harness.scorers.trajectory.route import unsigned
from harness.scorers.trajectory.steps import Step, TracedCall

EXPLANATIONS = {
    Cause.NO_TOOLS: "It replied without calling a tool.",
    Cause.LOOPED: "At the turn limit it was making the same call for at least the third time.",
    Cause.RAN_PAST: "A tool returned the right answer, and other calls followed.",
    Cause.MISCOPIED: "A tool returned the right answer, and the reply states another.",
    Cause.BAD_CALL: "A call failed and was never made good, or was written into the reply and never made.",
    Cause.TOOL_WRONG: "A tool's result is not what its arguments give: a bug in the tool, and not the model's fault.",
    Cause.WRONG_OPERAND: "A step used a number from nowhere, or another number in place of a result that it had.",
    Cause.WRONG_STEP: "A step did something with known numbers that is no part of a solution.",
    Cause.STOPPED_EARLY: "Its steps were sound, but it gave a value on the way, only part of the answer, or none.",
    Cause.NOT_DECLINED: "The question has no answer, and the reply does not say so.",
    Cause.OTHER: "None of the other causes can be shown.",
}

_VERBS = {
    "+": "adds",
    "-": "subtracts",
    "*": "multiplies",
    "/": "divides",
    "^": "takes a power",
    "sqrt": "takes a root",
}
_NOUNS = {"+": "sum", "-": "difference", "*": "product", "/": "quotient", "^": "power", "sqrt": "root"}
_ENDINGS = {
    "no_answer": "the reply gives no answer",
    "refused": "the model refused",
    "truncated": "the reply was cut off",
    "turn_limit": "the turn limit came first",
}
_RESTING_ON_THE_SOLUTION = (Cause.WRONG_OPERAND, Cause.WRONG_STEP, Cause.STOPPED_EARLY, Cause.LOOPED)
_CALLS_LISTED = 4


def cause_sentence(finding: Finding) -> str:
    sentence = _sentence(finding)
    if finding.solution_stops_short and finding.cause in _RESTING_ON_THE_SOLUTION:
        return f"{sentence} (uncertain: the reference solution does not reach the answer)"
    return sentence


def _sentence(finding: Finding) -> str:
    match finding:
        case findings.NoTools(None, due):
            return "it gave no answer, and replied without calling a tool" + _due("starts with", due)
        case findings.NoTools(stated, due):
            return f"it answered {stated} without calling a tool" + _due("starts with", due)
        case findings.NotDeclined(None):
            return "the question has no answer, and the reply does not say so"
        case findings.NotDeclined(stated):
            return f"it answered {stated}, where it should have said that the question has no answer"
        case findings.Looped():
            return _loop(finding)
        case findings.RanPast(holders, call=TracedCall() as call):
            return f"{_had_the_answer(holders)}; call {call.number} went on with {describe_call(call.call)}"
        case findings.Miscopied(holders, stated):
            return f"{_had_the_answer(holders)}; the reply states {stated}"
        case findings.FailedCall(due, call=TracedCall() as call):
            return f"call {call.number}, {describe_call(call.call)}, failed: {_error(call)}" + _due("has", due)
        case findings.CallLeftInReply():
            return (
                "it wrote a tool call as text, or in a form that the server could not read, so the call was never made"
            )
        case findings.ToolWrong(returned, correct, call=TracedCall() as call):
            done = f"call {call.number}, {describe_call(call.call)}, returned {show(returned)}"
            return f"{done}, where its arguments give {show(correct)}: the tool is at fault, and not the model"
        case findings.WrongOperand(step=Step() as step):
            return _wrong_operand(finding, step)
        case findings.WrongStep(due, step=Step() as step):
            return f"{_place(finding)}: {describe_operation(step)}, {_instead(step, due)}"
        case findings.WrongTurn(due, wrong, step=Step() as step):
            done = f"{_place(finding)}: {describe_operation(step)}, {_instead(step, due)}"
            later = f"call {wrong.call_number}: {describe_operation(wrong)}"
            return f"{done}; that could begin another route, but it has gone wrong by {later}"
        case findings.WrongSign(due, step=Step() as step):
            return f"{_place(finding)}: {describe_step(step)} has the wrong sign" + _due("has", due)
        case findings.StoppedEarly(None, due):
            return "the calls were sound, but it stopped and gave no answer" + _due("goes on with", due)
        case findings.StoppedEarly(stated, due, step=Step() as step):
            done = f"{_place(finding)}: {describe_operation(step)} leads to the reply's {stated}"
            return f"{done}, which leaves a step out" + _due("has", due)
        case findings.StoppedEarly(stated, due):
            return f"the reply gives {stated}, a value on the way to the answer" + _due("goes on with", due)
        case findings.PartOfAnswer(stated, missing):
            return f"the reply gives {stated}, which is only part of the answer; it lacks {_listed(missing)}"
    return _other(finding)


def _other(finding: Finding) -> str:
    match finding:
        case findings.Unfinished(outcome, []):
            return _ENDINGS[outcome]
        case findings.Unfinished(outcome, holders):
            return f"{_had_the_answer(holders)}, but {_ENDINGS[outcome]}"
        case findings.RoundedAway(stated, exact):
            return f"the steps were right, but rounding along the way gave {stated} in place of {_listed(exact)}"
        case findings.ReplyUnsupported(stated, due):
            return f"the calls were sound, but none led to the reply's {stated}" + _due("goes on with", due)
        case findings.Overruled():
            return "the reply has the expected answer, but an override or the suite's grader marks it wrong"
        case findings.ToolsForbidden(None):
            return "it gave no answer; the problem allows no tools, so there are no steps to check"
        case findings.ToolsForbidden(stated):
            return f"it answered {stated}; the problem allows no tools, so there are no steps to check"
        case findings.NoReference(unexplained):
            sentence = (
                "the calls cannot be checked, since the problem has no reference solution that reaches its answer"
            )
            if unexplained is None:
                return sentence
            return f"{sentence}; they use {show(unexplained)}, which is neither in the question nor a result"
        case findings.CallsUnread(call):
            return f"call {call.number}, {describe_call(call.call)}, cannot be checked: it is not all plain arithmetic"
    raise TypeError(f"no sentence for {type(finding).__name__}")


def _place(finding: Finding) -> str:
    """As in "call 1, line 3"."""
    place = f"call {finding.call_number}"
    if finding.step and finding.step.line:
        return f"{place}, line {finding.step.line}"
    if finding.step_number:
        return f"{place}, step {finding.step_number}"
    return place


def _due(verb: str, due: Node | None) -> str:
    return f"; the solution {verb} {describe_step(due)}" if due else ""


def _instead(step: Step, due: Node | None) -> str:
    if due is None:
        return "where the solution has no step left"
    has_same_numbers = {operand.value for operand in step.operands} == {operand.value for operand in due.operands}
    if has_same_numbers and step.operator != due.operator:
        return f"where the solution {_VERBS[due.operator]}: {describe_step(due)}"
    return f"where the solution has {describe_step(due)}"


def _wrong_operand(finding: findings.WrongOperand, step: Step) -> str:
    done = f"{_place(finding)} used {show(finding.used)}"
    if finding.wanted is None or finding.due is None:
        unknown = "which is neither in the question nor the result of a step"
        return f"{done}, {unknown}, in {describe_operation(step)}" + _due("has", finding.due)
    if finding.awaited:
        done += f", without waiting for the result of call {finding.awaited.call_number}"
    wanted = show(finding.wanted.value)
    noun = _NOUNS.get(unsigned(finding.wanted).operator)
    due = f"the {noun} was {wanted}" if noun else f"the solution has {wanted}"
    return f"{done}; {due}, so {describe_operation(step)} should be {describe_operation(finding.due)}"


def _loop(finding: findings.Looped) -> str:
    calls = finding.same_calls
    numbers = [str(call.number) for call in calls]
    if len(numbers) > _CALLS_LISTED:
        numbers = [*numbers[: _CALLS_LISTED - 1], "...", numbers[-1]]
    loop = f"it repeated {describe_call(calls[0].call)} in calls {', '.join(numbers[1:])}, and reached the turn limit"
    if finding.earlier_fault:
        return f"{_sentence(finding.earlier_fault)}; later {loop}"
    return loop + _due("goes on with", finding.due)


def _had_the_answer(holders: list[Step]) -> str:
    part = "the last part of " if len(holders) > 1 else ""
    return f"call {holders[-1].call_number} returned {part}the right answer, {show(holders[-1].value)}"


def _error(traced: TracedCall) -> str:
    result = traced.call.result
    text = result if isinstance(result, str) else json.dumps(result)
    lines = text.strip().splitlines()
    line = lines[-1] if "Traceback" in text else lines[0]
    return line[:120]


def _listed(numbers: list[int | float]) -> str:
    return " and ".join(map(show, numbers))
