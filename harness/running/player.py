"""Playing one episode, from its cassette to its line of results. Recording and replay share this path."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from harness.agents.loop import Agent, TurnLimitReached
from harness.agents.tools import MATH_TOOLS
from harness.errors import EpisodeError
from harness.grading.compare import UNDECIDED
from harness.results import Result
from harness.running.scorers import Scorer
from harness.scoring.score import measure, score
from harness.suite.load import Suite
from harness.suite.plan import Episode, turn_limit
from harness.traffic.cassette import CorruptCassette, NewerCassette
from harness.traffic.exchange import Exchange
from harness.traffic.matching import Matcher
from harness.traffic.prices import Pricer
from harness.traffic.session import Session
from harness.traffic.store import Store, Unfinished

if TYPE_CHECKING:
    from harness.agents.hosted import HostedAgent
    from harness.running.spending import Spender


@dataclass(frozen=True)
class Job:
    """All that a process needs to play episodes. `rehearse` is a recording that may call nothing.

    Recordings from before `fresh_since` are made anew.
    """

    suite: Suite
    mode: Literal["replay", "record", "rehearse"]
    concurrency: int = 1
    budget: float | None = None
    fresh_since: str | None = None


@dataclass(slots=True)
class _Take:
    """What is known of an episode so far, should it end in an error."""

    episode: Episode
    cassette: str
    session: Session | None = None
    reply: str | None = None
    warnings: list[str] | None = None


class Player:
    """Safe to share between threads."""

    def __init__(self, job: Job) -> None:
        self.job, settings = job, job.suite.settings
        self._store = Store(job.suite.cassettes)
        self._matcher = Matcher(settings.agent.ignore_fields, settings.agent.ignore_patterns)
        self._scorers = [Scorer(reference, job.suite.folder) for reference in settings.scorers]
        self.prices = {
            table.label or table.name: Pricer(table.name, table.price.model_dump() if table.price else None)
            for table in settings.models
        }
        self.spender: Spender | None = None
        self._hosted: HostedAgent | None = None
        if job.mode == "record":
            from harness.running import spending

            self.spender = spending.Spender(settings, job.concurrency, job.budget)
        if settings.agent.is_users:
            from harness.agents import hosted

            keys = [table.api_key_env for table in settings.models if table.api_key_env]
            self._hosted = hosted.HostedAgent(settings.agent.model_dump(), job.suite.folder, keys)

    def play(self, episode: Episode) -> Result:
        take, error = _Take(episode, episode.cassette), None
        try:
            if self.spender:
                with ExitStack() as held:
                    with self._guarding_disk(self.spender):
                        held.enter_context(self._store.lock(take.cassette))
                    self._record(take, self.spender)
            else:
                self._replay(take)
        except EpisodeError as caught:
            error = caught
        return Result.of(self._row(take, error))

    def close(self) -> None:
        if self._hosted:
            self._hosted.close()

    def _replay(self, take: _Take) -> None:
        rehearsing = self.job.mode == "rehearse"
        recorded = self._read(take)
        usable = self._usable(recorded, self._store.unfinished(take.cassette)) if rehearsing else recorded or []
        if not usable:
            fault = "--fresh records it anew" if recorded else "there is no cassette"
            raise EpisodeError("missing", fault, f"expected at {self._shown(take)}")
        take.session = Session(self._shown(take), usable, self._matcher)
        self._act(take, take.session)
        if not rehearsing:
            take.session.check_all_played()
            take.session.follow_order(usable)

    def _record(self, take: _Take, spender: "Spender") -> None:
        try:
            recorded = self._read(take) or []
        except EpisodeError as error:
            if isinstance(error.__cause__, NewerCassette):
                raise
            recorded, take.warnings = [], [f"{error.detail} was recorded anew: {error.fault}"]

        unfinished = self._store.unfinished(take.cassette)

        def save(exchange: Exchange) -> None:
            with self._guarding_disk(spender):
                unfinished.add(exchange)

        variant = take.episode.variant
        live = spender.live(variant, self.prices[variant.model])
        usable = self._usable(recorded, unfinished)
        session = take.session = Session(self._shown(take), usable, self._matcher, live, save)
        self._act(take, session)
        if set(map(id, session.played)) == set(map(id, recorded)):
            session.follow_order(recorded)
        else:
            with self._guarding_disk(spender):
                self._store.write(take.cassette, session.played)
                unfinished.discard()

    def _read(self, take: _Take) -> list[Exchange] | None:
        try:
            return self._store.read(take.cassette)
        except CorruptCassette as error:
            raise EpisodeError("stale", f"the cassette {error}", self._shown(take)) from error

    def _usable(self, recorded: list[Exchange] | None, unfinished: Unfinished) -> list[Exchange]:
        """Every turn that is already paid for: the cassette's, then those of an unfinished recording."""
        known = list(recorded or [])
        known += [exchange for exchange in unfinished.exchanges if exchange not in known]
        return [exchange for exchange in known if (exchange.recorded_at or "") >= (self.job.fresh_since or "")]

    def _act(self, take: _Take, session: Session) -> None:
        problem, variant = take.episode.problem, take.episode.variant
        limit = turn_limit(self.job.suite, problem)
        if self._hosted:
            from harness.agents.endpoint import Visit

            visit = Visit(session, variant.table.name, variant.effort, variant.table.params, limit)
            take.reply = self._hosted.run(problem.question, variant.prompt_text, visit)
            warnings = [f"the agent asked for {request}, and was refused" for request in dict.fromkeys(visit.refused)]
            if self.job.suite.settings.prompts and not session.has_sent(variant.prompt_text.strip()):
                warnings.append("the agent did not send the suite's prompt, so the prompt's name may mean nothing")
            take.warnings = [*(take.warnings or []), *warnings]
            return
        agent = copy.copy(self._built_in_agent)  # deriving the schemas again would cost more than the replay
        agent.system_prompt, agent.model, agent.params = (variant.prompt_text, variant.table.name, variant.table.params)
        agent.reasoning_effort, agent.max_turns, agent.client = variant.effort, limit, session
        try:
            take.reply = agent.run(problem.question)[1]
        except TurnLimitReached:
            take.reply = None

    @cached_property
    def _built_in_agent(self) -> Agent:
        return Agent("harness", tools=MATH_TOOLS)

    def _row(self, take: _Take, error: EpisodeError | None) -> dict[str, Any]:
        dataset, problem, variant, repeat = take.episode
        session = take.session or Session("", [], self._matcher)
        transcript = session.transcript(self.prices[variant.model])
        transcript.reply, transcript.hit_turn_limit = take.reply or "", take.reply is None
        warnings = take.warnings or []
        for effort in sorted({turn.reported_effort or variant.effort for turn in transcript.turns}, key=str):
            if variant.effort and effort != variant.effort:
                warnings.append(f"the effort `{variant.effort}` was sent, and the server reported `{effort}`")
        row = {
            "dataset": dataset,
            "problem": problem.id,
            "prompt": variant.prompt,
            "model": variant.model,
            "effort": variant.effort,
            "repeat": repeat,
            "question": problem.question,
            "expected": problem.answer,
            "tags": problem.tags,
            "difficulty": problem.difficulty,
            **(measure(transcript) if error else score(problem, transcript)),
            "fault": error and error.fault,
            "error": error and self._error_text(error),
            "warnings": warnings,
        }
        if error:
            row["outcome"] = error.outcome
        else:
            if row["grade_reason"].endswith(UNDECIDED):
                warnings.append(f"for an answer, {UNDECIDED}")
            for scorer in self._scorers:
                scorer.add_columns(row, problem.solution)
        return row

    def _error_text(self, error: EpisodeError) -> str:
        mendable = error.outcome in ("stale", "missing") and not isinstance(error.__cause__, NewerCassette)
        return f"{error}\nTo mend it, run `{self.job.suite.command('record')}`." if mendable else str(error)

    def _shown(self, take: _Take) -> str:
        return f"{self.job.suite.settings.cassettes}/{take.cassette}"

    @contextmanager
    def _guarding_disk(self, spender: "Spender") -> Iterator[None]:
        """Once a file cannot be written, every further call would be paid for and lost."""
        try:
            yield
        except OSError as error:
            fault = f"cannot write to {self.job.suite.settings.cassettes}: {error.strerror or error}"
            spender.halt(fault)
            raise EpisodeError("skipped", fault, "Make room, then run `harness record` again.") from None
