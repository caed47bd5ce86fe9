"""`harness migrate` and `harness prune`: converting old cassettes, and deleting unused ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.cassettes.folder import CassetteFolder
from harness.cassettes.format import Cassette, CorruptCassette, canonical, parse_cassette
from harness.cassettes.placeholders import redacted_cassette
from harness.cassettes.servers import ModelServer
from harness.errors import InternalError
from harness.suite.load import Suite
from harness.suite.plan import plan


@dataclass
class Migration:
    """The sizes are of the converted files. `faults` has each unreadable cassette's name and its fault."""

    converted: int = 0
    current: int = 0
    bytes_before: int = 0
    bytes_after: int = 0
    faults: dict[str, str] = field(default_factory=dict)


def migrate(suite: Suite) -> Migration:
    """Cassettes also learn their server. Each file is replaced whole, after its blobs are in the cache."""
    folder, done = CassetteFolder(suite), Migration()
    planned = {}
    models = {variant: ModelServer(variant.table, suite, can_call=False) for variant in suite.variants}
    for episode in plan(suite).episodes:
        planned[episode.cassette] = planned[folder.name_beside(episode.cassette)] = models[episode.variant]
    for name in folder.names():
        with folder.cache.lock(name):
            try:
                old = folder.read(name)
            except CorruptCassette as error:
                done.faults[name] = str(error)
                continue
            if old is None:
                continue
            new, blobs = redacted_cassette(old, folder.redactor)
            model = None if folder.other_owner(old.suite) else planned.get(name)
            if model and old.server and not model.fault_in(old.server):
                new = replace(new, suite=folder.suite, server=model.completed(old.server))
            if old.redacted and new.server == old.server:
                done.current += 1
                continue
            folder.cache.add_blobs(blobs)
            with folder.cache.draft(new) as draft:
                if _contents(parse_cassette(draft.read_bytes())) != _contents(new):
                    raise InternalError(f"{name} would not read back as it is, and was left in its old format")
                done.bytes_before += (folder.path / name).stat().st_size
                done.bytes_after += draft.stat().st_size
                folder.replace(name, draft)
            done.converted += 1
    return done


def _contents(cassette: Cassette) -> list[tuple[str, str]]:
    return [(canonical(exchange.request), exchange.response_text) for exchange in cassette.exchanges]


class Pruning:
    """`unused` are the cassettes of one folder that belong to none of its `suites`, nor to any other.

    `judge_calls` are those of the judge's that none of them needs.
    """

    def __init__(self, suites: Sequence[Suite], judge_calls: set[str]) -> None:
        folders = [CassetteFolder(suite) for suite in suites]
        self._folder = folders[0]
        self.path: Path = suites[0].cassettes
        self.cache = self._folder.cache
        used = set()
        for suite, folder in zip(suites, folders, strict=True):
            for episode in plan(suite).episodes:
                used |= {episode.cassette, folder.name_beside(episode.cassette)}
        self.unused: list[str] = []
        self.other_suites: set[str] = set()
        for name in sorted(set(self._folder.names()) - used | judge_calls):
            cassette = self._folder.read_if_whole(name)
            owners = {folder.other_owner(cassette.suite if cassette else None) for folder in folders}
            if None in owners:
                self.unused.append(name)
            else:
                self.other_suites |= set(filter(None, owners))

    def delete(self) -> None:
        """What they hold stays in the cache."""
        for name in self.unused:
            if cassette := self._folder.read_if_whole(name):
                self._folder.add_to_cache(self.cache, name, cassette)
            self._folder.delete(name)
