"""The episodes in a set of logs, and an account of all else that they hold."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.agents.loop import Agent
from harness.cassettes.redaction import Redactor
from harness.datasets.problem import Problem
from harness.errors import EpisodeError, HarnessError
from harness.importers.calls import ModelCall, model_calls
from harness.importers.files import BadLog, Log, NoCassette, find_files, read_log
from harness.importers.history import Kind
from harness.importers.matching import Finder, Match, Miss, Why
from harness.importers.naming import Setup, filed_under, setup_of
from harness.importers.threads import Step, conversations_in
from harness.models.exchange import Price, read_transcript
from harness.outcomes import Outcome
from harness.transcript import Reply, Transcript


@dataclass(slots=True)
class LoggedEpisode:
    """With `error` it cannot be scored. `goes_on` marks a follow-up in the log that is no part of the problem."""

    problem: Problem
    setup: Setup
    transcript: Transcript
    error: EpisodeError | None
    goes_on: bool


@dataclass(slots=True)
class Unmatched:
    """A line of unmatched.jsonl. `problems` are those that it might have been."""

    file: str
    interaction: int
    question: str
    why: Why
    problems: list[str]


@dataclass
class Contents:
    """`damaged` has a message for each file that could not be read."""

    episodes: list[LoggedEpisode] = field(default_factory=list)
    unmatched: list[Unmatched] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    logs: int = 0
    other_files: int = 0
    model_calls: int = 0
    other_requests: int = 0


class LogReader:
    def __init__(self, dataset: str, finder: Finder, price: Price) -> None:
        self._dataset = dataset
        self._finder = finder
        self._price = price
        self._secrets = Redactor()

    def read(self, paths: list[Path]) -> Contents:
        """A bad file is an error if it was named. Found in a folder, it does not stop the rest."""
        contents = Contents()
        for file in find_files(paths):
            try:
                self._add(read_log(file), contents)
            except BadLog as error:
                if file in paths:
                    raise HarnessError(f"{file}: {error}") from None
                if isinstance(error, NoCassette):
                    contents.other_files += 1
                else:
                    contents.damaged.append(f"{file}: {error}")
        return contents

    def _add(self, log: Log, contents: Contents) -> None:
        calls = model_calls(log)
        contents.logs += 1
        contents.model_calls += len(calls)
        contents.other_requests += len(log.interactions) - len(calls)
        seen: set[Step] = set()
        for conversation in conversations_in(calls):
            for found in self._finder.find(conversation):
                found = self._settled_by_name(found, log)
                last = (found.steps if isinstance(found, Match) else found.question.steps)[-1]
                if last in seen:  # another branch of the same history
                    continue
                seen.add(last)
                if isinstance(found, Match):
                    contents.episodes.append(self._episode(found, conversation[0].call, log))
                else:
                    contents.unmatched.append(_unmatched(found, log))

    def _settled_by_name(self, found: Match | Miss, log: Log) -> Match | Miss:
        """Our own cassette is named for its problem, which tells apart two that ask the same."""
        if log.is_ours and isinstance(found, Miss) and found.why is Why.SEVERAL_PROBLEMS:
            for problem in found.problems:
                if not problem.turns and filed_under(log.path, self._dataset, problem.id):
                    return Match(problem, [found.question])
        return found

    def _episode(self, match: Match, opening: ModelCall, log: Log) -> LoggedEpisode:
        calls = [step.call for step in match.steps]
        last = calls[-1]
        answered = [call for call in calls if call.exchange]
        transcript = read_transcript(
            [call.request for call in answered],
            [call.exchange for call in calls if call.exchange],
            self._price,
            (last.protocol, last.request) if last.error else None,
        )
        for call in transcript.calls:  # as JSON within a string, an escape could hide a key's shape
            call.arguments, call.result = self._secrets.redact_data([call.arguments, call.result])
        hit_turn_limit = _hit_turn_limit(last, log)
        transcript.end_with(_replies(match, hit_turn_limit), hit_turn_limit)
        error = None if hit_turn_limit else _error(match, log)
        folders = filed_under(log.path, self._dataset, match.problem.id) if log.is_ours else None
        return LoggedEpisode(match.problem, setup_of(opening, calls[0], folders), transcript, error, match.goes_on)


def _hit_turn_limit(last: ModelCall, log: Log) -> bool:
    """Only the built-in agent is known to stop at a call for no other reason. A user's may answer through a tool."""
    is_built_in = any(text.startswith(Agent.BASE_SYSTEM_PROMPT) for text in last.history.texts(Kind.SYSTEM))
    return log.is_ours and is_built_in and bool(last.tool_calls) and not last.is_cut_short


def _replies(match: Match, hit_turn_limit: bool) -> list[Reply]:
    replies, turns = [], 0
    for question in match.questions:
        turns += len(question.steps)
        if question.steps[-1].call.exchange:
            replies.append(Reply(question.steps[-1].call.text, turns))
    return replies[:-1] if hit_turn_limit else replies


def _error(match: Match, log: Log) -> EpisodeError | None:
    first, last = match.steps[0], match.steps[-1].call
    place = f"interaction {last.number} of {log.path}"
    if last.error:
        return EpisodeError(last.error.outcome, last.error.fault, place)
    if first.begins_midway:
        return EpisodeError(Outcome.MISSING, "the log begins after the first tool calls", place)
    if last.is_cut_short:
        return None
    if last.tool_calls:
        return EpisodeError(Outcome.MISSING, "the log ends with a tool call, before any reply", place)
    if len(match.questions) < len(match.problem.parts):
        return EpisodeError(Outcome.MISSING, "the log ends before the conversation's last question", place)
    return None


def _unmatched(miss: Miss, log: Log) -> Unmatched:
    number = miss.question.steps[0].call.number
    return Unmatched(str(log.path), number, miss.question.text, miss.why, [problem.id for problem in miss.problems])
