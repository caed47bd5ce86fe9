"""Giving an episode its session: from its cassette, and when recording, back to it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from harness.errors import EpisodeError
from harness.running.job import Actor, Job, Take
from harness.traffic.cassette import CorruptCassette, NewerCassette
from harness.traffic.exchange import Exchange
from harness.traffic.matching import Matcher
from harness.traffic.prices import Pricer
from harness.traffic.session import Session
from harness.traffic.store import Store, Unfinished

if TYPE_CHECKING:
    from harness.running.spending import Spender


class Tapes:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._store = Store(job.suite.cassettes)
        agent = job.suite.settings.agent
        self._matcher = Matcher(agent.ignore_fields, agent.ignore_patterns)

    def replay(self, take: Take, actor: Actor) -> None:
        rehearsing = self._job.mode == "rehearse"
        recorded = self._read(take)
        usable = self._usable(recorded, self._store.unfinished(take.cassette)) if rehearsing else recorded or []
        if not usable:
            fault = "--fresh records it anew" if recorded else "there is no cassette"
            raise EpisodeError("missing", fault, f"expected at {self._shown(take)}")
        take.session = Session(self._shown(take), usable, self._matcher)
        actor.act(take, take.session)
        if not rehearsing:
            take.session.check_all_played()
            take.session.follow_order(usable)

    def record(self, take: Take, actor: Actor, spender: "Spender", price: Pricer) -> None:
        with ExitStack() as held:
            with self._guarding_disk(spender):
                held.enter_context(self._store.lock(take.cassette))
            self._record(take, actor, spender, price)

    def _record(self, take: Take, actor: Actor, spender: "Spender", price: Pricer) -> None:
        try:
            recorded = self._read(take) or []
        except EpisodeError as error:
            if isinstance(error.__cause__, NewerCassette):
                raise
            recorded = []
            take.warnings.append(f"{error.detail} was recorded anew: {error.fault}")

        unfinished = self._store.unfinished(take.cassette)

        def save(exchange: Exchange) -> None:
            with self._guarding_disk(spender):
                unfinished.add(exchange)

        live = spender.live(take.episode.variant, price)
        usable = self._usable(recorded, unfinished)
        session = take.session = Session(self._shown(take), usable, self._matcher, live, save)
        actor.act(take, session)
        spender.note_finished(take.episode.variant, len(session.played))
        if set(map(id, session.played)) == set(map(id, recorded)):
            session.follow_order(recorded)
        else:
            with self._guarding_disk(spender):
                self._store.write(take.cassette, session.played)
                unfinished.discard()

    def _read(self, take: Take) -> list[Exchange] | None:
        try:
            return self._store.read(take.cassette)
        except CorruptCassette as error:
            raise EpisodeError("stale", f"the cassette {error}", self._shown(take)) from error

    def _usable(self, recorded: list[Exchange] | None, unfinished: Unfinished) -> list[Exchange]:
        """Every turn that is already paid for: the cassette's, then those of an unfinished recording."""
        known = list(recorded or [])
        known += [exchange for exchange in unfinished.exchanges if exchange not in known]
        return [exchange for exchange in known if (exchange.recorded_at or "") >= (self._job.fresh_since or "")]

    def _shown(self, take: Take) -> str:
        return f"{self._job.suite.settings.cassettes}/{take.cassette}"

    @contextmanager
    def _guarding_disk(self, spender: "Spender") -> Iterator[None]:
        """Once a file cannot be written, every further call would be paid for and lost."""
        try:
            yield
        except OSError as error:
            fault = f"cannot write to {self._job.suite.settings.cassettes}: {error.strerror or error}"
            spender.halt(fault)
            raise EpisodeError("skipped", fault, "Make room, then run `harness record` again.") from None
