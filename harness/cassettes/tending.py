"""Tending a cassette folder: converting old cassettes, and clearing away unused ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.cassettes.cassette import FORMAT_VERSION, Cassette, CorruptCassette, cassette_file, parse_cassette
from harness.cassettes.packing import canonical
from harness.cassettes.shelf import Shelf
from harness.cassettes.store import Store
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
    """Each file is replaced whole, after its blobs are in the store, so that a kill loses nothing."""
    shelf, store, done = Shelf(suite), Store(suite.cassettes), Migration()
    planned = {episode.cassette for episode in plan(suite).episodes}
    for name in shelf.folder.names():
        with store.lock(name) as scratch:
            try:
                old = shelf.folder.read(name)
            except CorruptCassette as error:
                done.faults[name] = str(error)
                continue
            if old is None or old.version == FORMAT_VERSION:
                done.current += 1
                continue
            new, blobs = old.upgraded(shelf.secrets)
            new.suite = shelf.folder.suite if name in planned else None
            text = cassette_file(new)
            if _contents(parse_cassette(text.encode())) != _contents(new):
                raise InternalError(f"{name} would not read back as it is, and was left in its old format")
            store.add_blobs(blobs)
            done.bytes_before += (suite.cassettes / name).stat().st_size
            shelf.folder.write(name, text, scratch)
            done.bytes_after += len(text)
            done.converted += 1
    return done


def _contents(cassette: Cassette) -> list[tuple[str, str]]:
    return [(canonical(exchange.request), exchange.response_text) for exchange in cassette.exchanges]


class Pruning:
    """`unused` are the cassettes of one folder that belong to none of its `suites`, nor to any other."""

    def __init__(self, suites: Sequence[Suite]) -> None:
        shelves = [Shelf(suite) for suite in suites]
        self._shelf = shelves[0]
        self.path: Path = suites[0].cassettes
        self.store = Store(self.path)
        used = set()
        for suite, shelf in zip(suites, shelves, strict=True):
            for episode in plan(suite).episodes:
                used |= {episode.cassette, shelf.folder.name_beside(episode.cassette)}
        self.unused: list[str] = []
        self.other_suites: set[str] = set()
        for name in sorted(set(self._shelf.folder.names()) - used):
            cassette = self._shelf.readable(name)
            owners = {shelf.folder.other_owner(cassette.suite if cassette else None) for shelf in shelves}
            if None in owners:
                self.unused.append(name)
            else:
                self.other_suites |= set(filter(None, owners))

    def delete(self) -> None:
        """What they hold stays in the store."""
        for name in self.unused:
            if cassette := self._shelf.readable(name):
                self._shelf.keep(self.store, name, cassette)
            self._shelf.folder.delete(name)
