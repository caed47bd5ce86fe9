"""All the scores of one episode."""

from collections import Counter
from functools import reduce

from harness.datasets.problem import Problem
from harness.results import Result
from harness.scorers.answer.verdict import Verdict
from harness.scorers.trajectory import sequences
from harness.scorers.trajectory.answers import any_route_of, stated_values, wanted_values
from harness.scorers.trajectory.attempt import Attempt
from harness.scorers.trajectory.causes import find_cause
from harness.scorers.trajectory.findings import Finding
from harness.scorers.trajectory.flow import Flow
from harness.scorers.trajectory.notation import describe_step
from harness.scorers.trajectory.reading.calls import may_do_arithmetic
from harness.scorers.trajectory.sequences import Match
from harness.scorers.trajectory.statuses import judge_steps
from harness.scorers.trajectory.steps import TracedCall
from harness.scorers.trajectory.traces import trace_of
from harness.scorers.trajectory.usage import Usage, is_answer_from_tool, usage_of
from harness.transcript import Transcript

_TOTALS = ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens", "cost_usd", "latency_s")


def measure(result: Result, transcript: Transcript) -> None:
    """Fill in the fields that need no judgement. An unscored episode has only these."""
    turns = transcript.turns
    result.tool_calls = transcript.calls
    if not turns:
        return
    result.turns, result.calls = len(turns), len(transcript.calls)
    result.turn_texts = {
        str(n): turn.text for n, turn in enumerate(turns, 1) if turn.text not in ("", transcript.reply)
    }
    for name in _TOTALS:
        values = [getattr(turn, name) for turn in turns]
        setattr(result, name, None if None in values else round(sum(values), 10))


def score(result: Result, problem: Problem, transcript: Transcript, verdict: Verdict) -> Finding | None:
    """Fill in the data flow, the sequence scores and the cause of a result that has its grade.

    Returns why it went wrong, if it did. In a conversation, `verdict` is on the question that decided the grade.
    """
    flow = Flow()
    if problem.turns:
        attempts = _attempts_of_conversation(result, problem.turns, transcript, verdict, flow)
    else:
        attempts = [_only_attempt(result, problem, transcript, verdict, flow)]
    for attempt in attempts:
        judge_steps(attempt)

    usages = [usage_of(attempt) for attempt in attempts]
    _count_calls(result, flow.calls)
    _fill_usage(result, attempts, usages)
    if match := _match_of(problem, attempts, usages, transcript.tools_offered):
        _fill_match(result, match)
    result.sequence = sequences.sequence_of(transcript.calls)
    result.trace = [trace_of(call) for call in flow.calls]
    result.answer_from_tool = is_answer_from_tool(attempts)
    if result.correct is not False:
        return None

    failed = attempts[(result.failed_turn or 1) - 1]
    allows_tools = [] not in (problem.expected_tools, failed.problem.expected_tools)
    finding = find_cause(failed, verdict, allows_tools)
    result.cause, result.cause_call, result.cause_step = finding.cause.value, finding.call_number, finding.step_number
    return finding


def _only_attempt(result: Result, problem: Problem, transcript: Transcript, verdict: Verdict, flow: Flow) -> Attempt:
    route = any_route_of(problem)
    calls = flow.trace(problem.question, transcript.calls, route)
    stated = stated_values(problem, verdict)
    return Attempt(problem, str(result.outcome), not result.correct, verdict.extracted, stated, route, calls)


def _attempts_of_conversation(
    result: Result, parts: list[Problem], transcript: Transcript, verdict: Verdict, flow: Flow
) -> list[Attempt]:
    """One for each question that was asked."""
    attempts: list[Attempt] = []
    previous_turn = 0
    for index, (part, grade) in enumerate(zip(parts, result.conversation or [], strict=False)):
        if grade.last_turn is None:
            break
        route = any_route_of(part, earlier=parts[:index])
        made = [call for call in transcript.calls if previous_turn < call.turn <= grade.last_turn]
        calls = flow.trace(part.question, made, route)
        flow.add_reply(grade.reply or "")
        previous_turn = grade.last_turn

        if index + 1 == result.failed_turn:
            is_wrong, stated = True, stated_values(part, verdict)
        else:
            is_wrong, stated = grade.correct is False, wanted_values(part) if grade.correct else []
        attempts.append(Attempt(part, str(grade.outcome), is_wrong, grade.extracted, stated, route, calls))
    return attempts


def _count_calls(result: Result, calls: list[TracedCall]) -> None:
    calls_by_turn = Counter([traced.call.turn for traced in calls])
    result.parallel_turns = sum([count > 1 for count in calls_by_turn.values()])
    result.failed_calls = sum([call.failed for call in calls])
    result.repeated_calls = sum([call.repeats is not None for call in calls])


def _fill_usage(result: Result, attempts: list[Attempt], usages: list[Usage | None]) -> None:
    """Over the questions that have a whole solution. It stays unknown if the calls for one cannot be read."""
    known = [usage for usage in usages if usage]
    if not known or len(known) < sum([attempt.has_whole_solution for attempt in attempts]):
        return
    steps = sum([len(usage.steps) for usage in known])
    by_tool = sum([len(usage.by_tool) for usage in known])
    result.tool_step_share = round(by_tool / steps, 6) if steps else None
    result.steps_without_tools = [describe_step(step) for usage in known for step in usage.without_tools]
    result.unused_calls = sum([usage.unused_calls for usage in known])
    result.wasted_calls = result.unused_calls + (result.repeated_calls or 0)
    other_replies = len(attempts) - len(known)
    result.min_turns = sum([usage.min_turns for usage in known]) + other_replies


def _match_of(problem: Problem, attempts: list[Attempt], usages: list[Usage | None], tools: list[str]) -> Match | None:
    if problem.expected_tools is not None:
        calls = [call for attempt in attempts for call in attempt.calls]
        return sequences.against_expected(calls, problem.expected_tools)
    matches = []
    for attempt, usage in zip(attempts, usages, strict=True):
        if attempt.problem.expected_tools is not None:
            matches.append(sequences.against_expected(attempt.calls, attempt.problem.expected_tools))
        elif usage and (attempt.calls or not tools or any(map(may_do_arithmetic, tools))):
            matches.append(sequences.against_solution(attempt.calls, usage.steps, usage.by_tool))
        elif attempt.has_whole_solution:
            return None
    return reduce(Match.then, matches) if matches else None


def _fill_match(result: Result, match: Match) -> None:
    result.match_exact = match.exact
    result.match_in_order = match.in_order
    result.match_any_order = match.any_order
    result.match_subset = match.subset
    result.match_superset = match.superset
    result.precision = match.precision
    result.recall = match.recall
    result.first_difference = match.difference
