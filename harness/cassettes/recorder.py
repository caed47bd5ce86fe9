"""Giving an episode its session: from its cassette, and when recording, back to it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from harness.cassettes.cassette import Cassette, CorruptCassette, NewerCassette, cassette_file
from harness.cassettes.job import AgentRunner, EpisodeState, Job
from harness.cassettes.labels import labels_of
from harness.cassettes.session import Live, Session
from harness.cassettes.shelf import Shelf
from harness.cassettes.store import PretendStore, Store
from harness.cassettes.supply import BlobsLacking, Supply
from harness.errors import EpisodeError
from harness.models.exchange import Exchange
from harness.models.pricing import Pricer
from harness.suite.load import Variant
from harness.suite.plan import Episode

RESTORED = "restored"  # a rehearsal's outcome for an episode that the store can answer whole


class LiveCalls(Protocol):
    """Answers the requests that no recording can."""

    def live(self, variant: Variant, price: Pricer) -> Live: ...

    def note_finished(self, variant: Variant, turns: int) -> None: ...

    def halt(self, reason: str) -> None: ...


class Recorder:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._shelf = Shelf(job.suite)
        self._store = Store(job.suite.cassettes)
        self._needs_echoes = job.mode != "replay" or job.suite.settings.agent.is_users

    def replay(self, state: EpisodeState, runner: AgentRunner) -> None:
        cassette = self._read(state)
        if cassette is None or not cassette.exchanges:
            raise self._missing(state, "there is no cassette")
        session = self._open_session(state, cassette.exchanges, cassette.race)
        runner.run(state, session)
        session.check_all_played()
        session.follow_order(cassette.exchanges)

    def rehearse(self, state: EpisodeState, runner: AgentRunner) -> None:
        """Go as far as a recording would before it had to pay. Nothing is written."""
        store = PretendStore(self._job.suite.cassettes)
        old = self._read_to_replace(state, store)
        supply = Supply(self._job, self._shelf, store, state.episode, None, nullcontext)
        try:
            session = self._run_agent(state, runner, old, supply, can_record=False)
        except EpisodeError as error:
            if error.outcome != "stale":
                raise
            raise self._reason_to_pay(state, old, supply, error) from None
        if not set(map(id, session.played)) <= set(map(id, old.exchanges)):
            raise EpisodeError(RESTORED, "it was paid for before")

    def record(self, state: EpisodeState, runner: AgentRunner, spender: LiveCalls, price: Pricer) -> None:
        guard = partial(self._guarding_disk, spender)
        with ExitStack() as held:
            with guard():
                scratch = held.enter_context(self._store.lock(state.cassette))
                held.enter_context(self._store.lock(_what_is_asked(state.episode)))
                old = self._read_to_replace(state, self._store)
            live = spender.live(state.episode.variant, price)
            supply = Supply(self._job, self._shelf, self._store, state.episode, live, guard)
            try:
                session = self._run_agent(state, runner, old, supply, can_record=True)
            except EpisodeError:
                if supply.paid and state.session:
                    with suppress(OSError):  # the first error says more
                        self._note_unfinished(state, state.session.played)
                raise
            spender.note_finished(state.episode.variant, len(session.played))
            if set(map(id, session.played)) == set(map(id, old.exchanges)):
                session.follow_order(old.exchanges)
                if session.race == old.race and old.exchanges:
                    return
            with guard():
                self._replace(state, old, Cassette(session.played, self._shelf.folder.suite, session.race), scratch)

    def _run_agent(
        self, state: EpisodeState, runner: AgentRunner, old: Cassette, supply: Supply, can_record: bool
    ) -> Session:
        usable = list(filter(self._job.is_fresh_enough, old.exchanges))
        warnings = list(state.warnings)
        session = self._open_session(state, usable, old.race if usable else None, supply, can_record)
        try:
            runner.run(state, session)
        except BlobsLacking:
            supply.starting_over = True
            state.replies, state.hit_turn_limit, state.warnings = [], False, warnings
            session = self._open_session(state, list(filter(supply.can_go_on_from, usable)), None, supply, can_record)
            runner.run(state, session)
        return session

    def _open_session(
        self,
        state: EpisodeState,
        recorded: list[Exchange],
        race: str | None,
        supply: Supply | None = None,
        can_record: bool = False,
    ) -> Session:
        shelf = self._shelf
        state.session = Session(self._shown(state), recorded, shelf.matcher, shelf.secrets, supply, can_record)
        state.session.race = race
        return state.session

    def _read(self, state: EpisodeState) -> Cassette | None:
        """If the episode's cassette lies beside another suite's, the state is told its name."""
        folder = self._shelf.folder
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

    def _read_to_replace(self, state: EpisodeState, store: Store) -> Cassette:
        """In the present format, and empty if there is none to use."""
        try:
            cassette = self._read(state)
        except EpisodeError as error:
            if isinstance(error.__cause__, NewerCassette):
                raise
            cassette = None
            state.warnings.append(f"{error.detail} was recorded anew: {error.fault}")
        old, blobs = (cassette or Cassette([])).upgraded(self._shelf.secrets)
        store.add_blobs(blobs)
        if unfinished := store.turns_of_first_release(state.cassette):
            self._shelf.keep(store, state.cassette, Cassette(unfinished, version=1))
        return old

    def _replace(self, state: EpisodeState, old: Cassette, new: Cassette, scratch: Path) -> None:
        if self._shelf.folder.other_owner(old.suite):
            self._move_beside(state, old)
        elif old.exchanges:
            self._shelf.keep(self._store, state.cassette, old)
        text = cassette_file(new)
        self._store.add_episode(new.exchanges, labels_of(state, self._job.suite, self._shelf.secrets, True), text)
        self._shelf.folder.write(state.cassette, text, scratch)

    def _note_unfinished(self, state: EpisodeState, played: list[Exchange]) -> None:
        """So that the history counts what it cost."""
        labels = labels_of(state, self._job.suite, self._shelf.secrets, False)
        self._store.add_episode(played, labels, cassette_file(Cassette(played, self._shelf.folder.suite)))

    def _move_beside(self, state: EpisodeState, usual: Cassette | None) -> None:
        state.cassette = self._shelf.folder.name_beside(state.cassette)
        if usual:
            state.warnings.append(
                f"{self._shelf.folder.other_owner(usual.suite)} shares this suite's cassette folder, and has other "
                "recordings under the same names. Both are kept. Give each suite its own `cassettes` to end this."
            )

    def _reason_to_pay(
        self, state: EpisodeState, old: Cassette, supply: Supply, mismatch: EpisodeError
    ) -> EpisodeError:
        if supply.starting_over:
            return EpisodeError("stale", "the episode starts over, since its encrypted reasoning is not in the store")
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
    def _guarding_disk(self, spender: LiveCalls) -> Iterator[None]:
        """Once a file cannot be written, every further call would be paid for and lost."""
        try:
            yield
        except OSError as error:
            fault = f"cannot write to {self._job.suite.settings.cassettes}: {error.strerror or error}"
            spender.halt(fault)
            raise EpisodeError("skipped", fault, "Make room, then run `harness record` again.") from None


def _what_is_asked(episode: Episode) -> str:
    """Episodes that differ only in their names take turns, so that only the first pays."""
    variant, table = episode.variant, episode.variant.table
    model = (table.base_url, table.name, table.params_for(variant.effort), table.sent_effort(variant.effort))
    return ascii((model, variant.prompt_text, episode.problem.question, episode.repeat))
