"""A suite's cassette folder: where each episode's file lives, whose it is, and the cache behind it."""

import os
import re
import threading
from contextlib import suppress
from pathlib import Path, PurePosixPath

from harness.cassettes.cache import Cache, CacheKeys
from harness.cassettes.format import Cassette, CorruptCassette, load_cassette
from harness.cassettes.matching import Matcher
from harness.cassettes.placeholders import redacted_cassette
from harness.cassettes.redaction import redactor_for
from harness.names import slug
from harness.suite.load import Suite

_CASSETTE_NAME = re.compile(r".+\.(?P<repeat>\d+)(?:\+[^+/]+)?\.json")

_indexing = threading.Lock()
_last_index: dict[tuple[Path, str], dict[str, list[str]]] = {}  # a cluster's worker runs many batches of one run


def repeat_of(name: str) -> int:
    found = _CASSETTE_NAME.fullmatch(name)
    return int(found["repeat"]) if found else 1


class CassetteFolder:
    """A name is a path within the folder. `suite` is the suite's file, as a path from the folder."""

    def __init__(self, suite: Suite) -> None:
        self.path = suite.cassettes
        self.cache = Cache(self.path)
        self.redactor = redactor_for(suite)
        self.matcher = Matcher(suite.settings.agent.ignore_fields, suite.settings.agent.ignore_patterns)
        suite_file = suite.folder / suite.path.name
        try:
            self.suite = Path(os.path.relpath(suite_file, self.path)).as_posix()
        except ValueError:  # on another of Windows' drives
            self.suite = suite_file.as_posix()

    def read(self, name: str, with_echoes: bool = True) -> Cassette | None:
        return load_cassette(f"{self.path}/{name}", with_echoes)

    def read_if_whole(self, name: str) -> Cassette | None:
        with suppress(CorruptCassette):
            return self.read(name)
        return None

    def replace(self, name: str, draft: Path) -> None:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        draft.replace(self.path / name)

    def delete(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)
        with suppress(OSError):  # stops at the first folder that still holds something
            for parent in Path(name).parents[:-1]:
                (self.path / parent).rmdir()

    def names(self) -> list[str]:
        """Of every episode's cassette. Other files are not ours."""
        names = (path.relative_to(self.path).as_posix() for path in self.path.glob("*/*/*/*/*.json"))
        return sorted(name for name in names if _CASSETTE_NAME.fullmatch(name) and self.is_episode(name))

    def is_episode(self, name: str) -> bool:
        """The pytest fixture looks after its own cassettes."""
        return not name.startswith("pytest/")

    def other_owner(self, suite: str | None) -> str | None:
        """The name of a cassette's suite, if that is another one than ours and is still there."""
        if suite is None or suite == self.suite or not os.path.isfile(os.path.normpath(self.path / suite)):
            return None
        return PurePosixPath(suite).name

    def name_beside(self, name: str) -> str:
        """Where our cassette goes if another suite's has its usual name."""
        ours = slug(self.suite.removeprefix("../").removesuffix(".toml"))
        return f"{name.removesuffix('.json')}+{ours}.json"

    def add_to_cache(self, cache: Cache, name: str, cassette: Cassette) -> None:
        """As if it had been recorded on this machine."""
        cassette, blobs = redacted_cassette(cassette, self.redactor)
        if cache.has_episode(cassette.exchanges):
            return
        cache.create()
        cache.add_blobs(blobs)
        keys = CacheKeys(self.matcher, repeat_of(name))
        for turn, exchange in enumerate(cassette.exchanges):
            cache.add_sample(keys.of(exchange.url, exchange.request, cassette.exchanges[:turn]), exchange)
        cache.add_episode(cassette, {"cassette": name})

    def beginning_with(self, key: str, run: str) -> list[str]:
        """The cassettes, under any name, whose first request has this key. The folder is read once a `run`."""
        with _indexing:
            if (self.path, run) not in _last_index:
                _last_index.clear()
                _last_index[self.path, run] = self._index()
            return _last_index[self.path, run].get(key, [])

    def _index(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.names():
            if (cassette := self.read_if_whole(name)) and cassette.exchanges:
                first = cassette.exchanges[0]
                key = CacheKeys(self.matcher, repeat_of(name)).of(first.url, first.request)
                names.setdefault(key, []).append(name)
        return names
