"""Answering a request that an episode's cassette cannot: from the store if it was ever paid for, else live."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace

from harness.cassettes.job import Job
from harness.cassettes.keys import Keys
from harness.cassettes.packing import compact
from harness.cassettes.session import Live
from harness.cassettes.shelf import Shelf
from harness.cassettes.standins import STAND_IN, Blobs, fit_to_commit
from harness.cassettes.store import Store
from harness.errors import EpisodeError
from harness.models import Body, Protocol
from harness.models.exchange import Exchange
from harness.secrets import split_secret_fields
from harness.suite.plan import Episode

DiskGuard = Callable[[], AbstractContextManager[None]]


class BlobsLacking(EpisodeError):
    """The request holds a stand-in whose blob is not on this machine, so it cannot be sent."""


class Supply:
    """One episode's source. Without `live` it pays for nothing, and has no answer where it would have to."""

    def __init__(
        self, job: Job, shelf: Shelf, store: Store, episode: Episode, live: Live | None, guard: DiskGuard
    ) -> None:
        self.paid = False
        self.starting_over = False
        self._job, self._shelf, self._store, self._episode = job, shelf, store, episode
        self._live, self._guard = live, guard
        self._server = episode.variant.table.url.rstrip("/")
        self._blobs: Blobs = {}
        prompt = [episode.variant.prompt_text] if job.suite.settings.prompts else []
        self._keys = Keys(shelf.matcher, episode.repeat, [episode.problem.question, *prompt])

    def __call__(self, protocol: Protocol, request: Body, played: list[Exchange]) -> Exchange | None:
        key = self._keys.of(self._server + protocol.path, request, played)
        with self._guard():
            exchange = self._stored(key, protocol, request, played)
        return exchange or self._pay(key, protocol, request)

    def can_go_on_from(self, exchange: Exchange) -> bool:
        return all(self._blob(stand_in) for stand_in in STAND_IN.findall(exchange.response_text))

    def _stored(self, key: str, protocol: Protocol, request: Body, played: list[Exchange]) -> Exchange | None:
        """The newest sample. Cassettes under other names count too: a clone has nothing else."""
        if self._job.fresh_since is None:
            for name in self._shelf.beginning_with(key, self._job.started):
                if cassette := self._shelf.readable(name):
                    self._shelf.keep(self._store, name, cassette)
        samples = [sample for sample in self._store.samples(key, protocol, request) if self._may_use(sample, played)]
        if not samples:
            return None
        newest = max(samples, key=lambda sample: sample.recorded_at or "")
        blanked, values = split_secret_fields(request)
        return replace(newest, request=self._shelf.secrets.including(values).blank_data(blanked))

    def _may_use(self, sample: Exchange, played: list[Exchange]) -> bool:
        was_played = any(_is_same_call(sample, exchange) for exchange in played)
        if was_played or not self._job.is_fresh_enough(sample):
            return False
        return not self.starting_over or self.can_go_on_from(sample)

    def _pay(self, key: str, protocol: Protocol, request: Body) -> Exchange | None:
        text, swaps = STAND_IN.subn(lambda found: self._blob_to_send(found[0]), compact(request))
        if self._live is None:
            return None
        answered = self._live(protocol, json.loads(text) if swaps else request, text)
        self.paid = True
        blobs: Blobs = {}
        exchange = fit_to_commit(replace(answered, request=request), self._shelf.secrets, blobs)
        with self._guard():
            self._store.add_blobs(blobs)
            self._store.add_sample(key, exchange)
        self._blobs |= blobs
        return exchange

    def _blob_to_send(self, stand_in: str) -> str:
        if blob := self._blob(stand_in):
            return blob
        raise BlobsLacking("agent_error", "the agent sent a stand-in that no response of this episode gave", stand_in)

    def _blob(self, stand_in: str) -> str | None:
        if stand_in not in self._blobs and (blob := self._store.blob(stand_in)):
            self._blobs[stand_in] = blob
        return self._blobs.get(stand_in)


def _is_same_call(one: Exchange, other: Exchange) -> bool:
    return one.recorded_at == other.recorded_at and one.response_text == other.response_text
