"""Giving an episode its session: from its cassette, and when recording, from the cache or the API."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, Protocol

from harness.cassettes.cache import Cache, CacheKeys, DryRunCache
from harness.cassettes.folder import CassetteFolder
from harness.cassettes.format import Cassette, CorruptCassette, NewerCassette, compact
from harness.cassettes.placeholders import PLACEHOLDER, Blobs, fit_to_commit, redacted_cassette
from harness.cassettes.redaction import split_secret_fields
from harness.cassettes.session import Live, Session
from harness.errors import EpisodeError
from harness.models import Body
from harness.models import Protocol as ApiProtocol
from harness.models.exchange import Exchange, timestamp
from harness.models.pricing import Pricer
from harness.suite.load import Suite, Variant
from harness.suite.plan import Episode
from harness.transcript import Reply

RESTORED = "restored"  # a dry run's outcome for an episode that the cache can answer whole
DiskGuard = Callable[[], AbstractContextManager[None]]
Mode = Literal["replay", "record", "dry-run"]


@dataclass(frozen=True)
class Job:
    """All that a process needs to play episodes. `dry-run` is a recording that may call nothing.

    Recordings from before `fresh_since` are made anew.
    """

    suite: Suite
    mode: Mode
    fresh_since: str | None = None
    started: str = field(default_factory=timestamp)

    def is_fresh_enough(self, exchange: Exchange) -> bool:
        return (exchange.recorded_at or "") >= (self.fresh_since or "")


@dataclass(slots=True)
class EpisodeState:
    """What is known of an episode so far, should it end in an error.

    `replies` has one for each question that the agent finished.
    """

    episode: Episode
    cassette: str
    session: Session | None = None
    replies: list[Reply] = field(default_factory=list)
    hit_turn_limit: bool = False
    warnings: list[str] = field(default_factory=list)
    error: EpisodeError | None = None


class AgentRunner(Protocol):
    """Runs an agent on an episode's questions, through its session. Safe to share between threads."""

    def run(self, state: EpisodeState, session: Session) -> None:
        """Fill in the state. EpisodeError if the episode cannot be scored."""

    def close(self) -> None: ...


class LiveCalls(Protocol):
    """Answers the requests that no recording can."""

    def live(self, variant: Variant, price: Pricer) -> Live: ...

    def note_finished(self, variant: Variant, turns: int) -> None: ...

    def halt(self, reason: str) -> None: ...


class _BlobsMissing(EpisodeError):
    """The request holds a placeholder whose blob is not on this machine, so it cannot be sent."""


class _Source:
    """Answers what an episode's cassette cannot: from the cache, or else from the API, if it has `live`."""

    def __init__(
        self, job: Job, folder: CassetteFolder, cache: Cache, episode: Episode, live: Live | None, guard: DiskGuard
    ) -> None:
        self.paid = False
        self.starting_over = False
        self._job, self._folder, self._cache, self._episode = job, folder, cache, episode
        self._live, self._guard = live, guard
        self._server = episode.variant.table.url.rstrip("/")
        self._blobs: Blobs = {}
        prompt = [episode.variant.prompt_text] if job.suite.settings.prompts else []
        self._keys = CacheKeys(folder.matcher, episode.repeat, [episode.problem.question, *prompt])

    def __call__(self, protocol: ApiProtocol, request: Body, played: list[Exchange]) -> Exchange | None:
        key = self._keys.of(self._server + protocol.path, request, played)
        with self._guard():
            exchange = self._cached(key, protocol, request, played)
        return exchange or self._pay(key, protocol, request)

    def can_go_on_from(self, exchange: Exchange) -> bool:
        return all(self._blob(placeholder) for placeholder in PLACEHOLDER.findall(exchange.response_text))

    def _cached(self, key: str, protocol: ApiProtocol, request: Body, played: list[Exchange]) -> Exchange | None:
        """The newest sample. Cassettes under other names count too: a clone has nothing else."""
        if self._job.fresh_since is None:
            for name in self._folder.beginning_with(key, self._job.started):
                if cassette := self._folder.read_if_whole(name):
                    self._folder.add_to_cache(self._cache, name, cassette)
        samples = [sample for sample in self._cache.samples(key, protocol, request) if self._may_use(sample, played)]
        if not samples:
            return None
        newest = max(samples, key=lambda sample: sample.recorded_at or "")
        blanked, values = split_secret_fields(request)
        return replace(newest, request=self._folder.redactor.including(values).redact_data(blanked))

    def _may_use(self, sample: Exchange, played: list[Exchange]) -> bool:
        was_played = any(_is_same_call(sample, exchange) for exchange in played)
        if was_played or not self._job.is_fresh_enough(sample):
            return False
        return not self.starting_over or self.can_go_on_from(sample)

    def _pay(self, key: str, protocol: ApiProtocol, request: Body) -> Exchange | None:
        text, swaps = PLACEHOLDER.subn(lambda found: self._blob_to_send(found[0]), compact(request))
        if self._live is None:
            return None
        answered = self._live(protocol, json.loads(text) if swaps else request, text)
        self.paid = True
        blobs: Blobs = {}
        exchange = fit_to_commit(replace(answered, request=request), self._folder.redactor, blobs)
        with self._guard():
            self._cache.add_blobs(blobs)
            self._cache.add_sample(key, exchange)
        self._blobs |= blobs
        return exchange

    def _blob_to_send(self, placeholder: str) -> str:
        if blob := self._blob(placeholder):
            return blob
        raise _BlobsMissing(
            "agent_error", "the agent sent a placeholder that no response of this episode gave", placeholder
        )

    def _blob(self, placeholder: str) -> str | None:
        if placeholder not in self._blobs and (blob := self._cache.blob(placeholder)):
            self._blobs[placeholder] = blob
        return self._blobs.get(placeholder)


def _is_same_call(one: Exchange, other: Exchange) -> bool:
    return one.recorded_at == other.recorded_at and one.response_text == other.response_text


class Recorder:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._folder = CassetteFolder(job.suite)
        self._cache = self._folder.cache
        self._needs_echoes = job.mode != "replay" or job.suite.settings.agent.is_users

    def replay(self, state: EpisodeState, runner: AgentRunner) -> None:
        cassette = self._read(state)
        if cassette is None or not cassette.exchanges:
            raise self._missing(state, "there is no cassette")
        session = self._open_session(state, cassette.exchanges, cassette.reply_digest)
        runner.run(state, session)
        session.check_all_played()
        session.follow_order(cassette.exchanges)

    def dry_run(self, state: EpisodeState, runner: AgentRunner) -> None:
        """Go as far as a recording would before it had to pay. Nothing is written."""
        cache = DryRunCache(self._job.suite.cassettes)
        old = self._read_to_replace(state, cache)
        source = _Source(self._job, self._folder, cache, state.episode, None, nullcontext)
        try:
            session = self._run_agent(state, runner, old, source, can_record=False)
        except EpisodeError as error:
            if error.outcome != "stale":
                raise
            raise self._reason_to_pay(state, old, source, error) from None
        if not set(map(id, session.played)) <= set(map(id, old.exchanges)):
            raise EpisodeError(RESTORED, "it was paid for before")

    def record(self, state: EpisodeState, runner: AgentRunner, calls: LiveCalls, price: Pricer) -> None:
        guard = partial(self._guarding_disk, calls)
        with ExitStack() as held:
            with guard():
                held.enter_context(self._cache.lock(state.cassette))
                held.enter_context(self._cache.lock(_what_is_asked(state.episode)))
                old = self._read_to_replace(state, self._cache)
            live = calls.live(state.episode.variant, price)
            source = _Source(self._job, self._folder, self._cache, state.episode, live, guard)
            try:
                session = self._run_agent(state, runner, old, source, can_record=True)
            except EpisodeError:
                if source.paid and state.session:
                    with suppress(OSError):  # the first error says more
                        self._note_unfinished(state, state.session.played)
                raise
            calls.note_finished(state.episode.variant, len(session.played))
            if set(map(id, session.played)) == set(map(id, old.exchanges)):
                session.follow_order(old.exchanges)
                if session.reply_digest == old.reply_digest and old.exchanges:
                    return
            with guard():
                self._replace(state, old, Cassette(session.played, self._folder.suite, session.reply_digest))

    def _run_agent(
        self, state: EpisodeState, runner: AgentRunner, old: Cassette, source: _Source, can_record: bool
    ) -> Session:
        usable = list(filter(self._job.is_fresh_enough, old.exchanges))
        warnings = list(state.warnings)
        session = self._open_session(state, usable, old.reply_digest if usable else None, source, can_record)
        try:
            runner.run(state, session)
        except _BlobsMissing:
            source.starting_over = True
            state.replies, state.hit_turn_limit, state.warnings = [], False, warnings
            session = self._open_session(state, list(filter(source.can_go_on_from, usable)), None, source, can_record)
            runner.run(state, session)
        return session

    def _open_session(
        self,
        state: EpisodeState,
        recorded: list[Exchange],
        reply_digest: str | None,
        source: _Source | None = None,
        can_record: bool = False,
    ) -> Session:
        folder = self._folder
        state.session = Session(self._shown(state), recorded, folder.matcher, folder.redactor, source, can_record)
        state.session.reply_digest = reply_digest
        return state.session

    def _read(self, state: EpisodeState) -> Cassette | None:
        """If the episode's cassette lies beside another suite's, the state is told its name."""
        folder = self._folder
        try:
            cassette = folder.read(state.cassette, self._needs_echoes)
            if cassette and not folder.other_owner(cassette.suite):
                return cassette
            if (folder.path / folder.name_beside(state.cassette)).exists():
                self._move_beside(state, cassette)
                return folder.read(state.cassette, self._needs_echoes)
        except CorruptCassette as error:
            raise EpisodeError("stale", f"the cassette {error}", self._shown(state)) from error
        return cassette

    def _read_to_replace(self, state: EpisodeState, cache: Cache) -> Cassette:
        """Redacted, and empty if there is none to use."""
        try:
            cassette = self._read(state)
        except EpisodeError as error:
            if isinstance(error.__cause__, NewerCassette):
                raise
            cassette = None
            state.warnings.append(f"{error.detail} was recorded anew: {error.fault}")
        old, blobs = redacted_cassette(cassette or Cassette([]), self._folder.redactor)
        cache.add_blobs(blobs)
        if unfinished := cache.unfinished_turns(state.cassette):
            self._folder.add_to_cache(cache, state.cassette, Cassette(unfinished, redacted=False))
        return old

    def _replace(self, state: EpisodeState, old: Cassette, new: Cassette) -> None:
        if self._folder.other_owner(old.suite):
            self._move_beside(state, old)
        elif old.exchanges:
            self._folder.add_to_cache(self._cache, state.cassette, old)
        with self._cache.draft(new) as draft:
            self._cache.add_episode(new, self._notes(state, finished=True), draft)
            self._folder.replace(state.cassette, draft)

    def _note_unfinished(self, state: EpisodeState, played: list[Exchange]) -> None:
        """So that the history counts what it cost."""
        self._cache.add_episode(Cassette(played, self._folder.suite), self._notes(state, finished=False))

    def _notes(self, state: EpisodeState, finished: bool) -> Body:
        """What the history needs beyond the traffic, to score the episode again without its agent."""
        problem, variant = state.episode.problem, state.episode.variant
        notes = {
            "cassette": state.cassette,
            "prompt": variant.prompt,
            "model": variant.model,
            "effort": variant.effort,
            "text": None if self._job.suite.agent_has_the_prompt else variant.prompt_text,
            "questions": [part.question for part in problem.parts],
            "replies": [[reply.text, reply.last_turn] for reply in state.replies],
            "hit_turn_limit": state.hit_turn_limit,
            "finished": finished,
        }
        return dict(self._folder.redactor.redact_data(notes))

    def _move_beside(self, state: EpisodeState, usual: Cassette | None) -> None:
        state.cassette = self._folder.name_beside(state.cassette)
        if usual:
            state.warnings.append(
                f"{self._folder.other_owner(usual.suite)} shares this suite's cassette folder, and has other "
                "recordings under the same names. Both are kept. Give each suite its own `cassettes` to end this."
            )

    def _reason_to_pay(
        self, state: EpisodeState, old: Cassette, source: _Source, mismatch: EpisodeError
    ) -> EpisodeError:
        if source.starting_over:
            return EpisodeError("stale", "the episode starts over, since its encrypted reasoning is not in the cache")
        if not old.exchanges:
            return self._missing(state, "there is no cassette")
        if not any(map(self._job.is_fresh_enough, old.exchanges)):
            return self._missing(state, "--fresh records it anew")
        return mismatch

    def _missing(self, state: EpisodeState, fault: str) -> EpisodeError:
        return EpisodeError("missing", fault, f"expected at {self._shown(state)}")

    def _shown(self, state: EpisodeState) -> str:
        return f"{self._job.suite.settings.cassettes}/{state.cassette}"

    @contextmanager
    def _guarding_disk(self, calls: LiveCalls) -> Iterator[None]:
        """Once a file cannot be written, every further call would be paid for and lost."""
        try:
            yield
        except OSError as error:
            fault = f"cannot write to {self._job.suite.settings.cassettes}: {error.strerror or error}"
            calls.halt(fault)
            raise EpisodeError("skipped", fault, "Make room, then run `harness record` again.") from None


def _what_is_asked(episode: Episode) -> str:
    """Episodes that differ only in their names take turns, so that only the first pays."""
    variant, table = episode.variant, episode.variant.table
    model = (table.base_url, table.name, table.params_for(variant.effort), table.sent_effort(variant.effort))
    return ascii((model, variant.prompt_text, episode.problem.question, episode.repeat))
