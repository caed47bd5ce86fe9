"""A suite's recordings: its committed cassettes, and the local store behind them."""

import os
import threading
from contextlib import suppress
from pathlib import Path

from harness.cassettes.cassette import Cassette, CorruptCassette, cassette_file
from harness.cassettes.folder import Folder, repeat_of
from harness.cassettes.keys import Keys
from harness.cassettes.matching import Matcher
from harness.cassettes.store import Store
from harness.secrets import Secrets, split_secret_fields
from harness.suite.load import Suite

_indexing = threading.Lock()
_last_index: dict[tuple[Path, str], dict[str, list[str]]] = {}  # a cluster's worker plays many batches of one run


def secrets_of(suite: Suite) -> Secrets:
    values = []
    for table in suite.settings.models:
        values += split_secret_fields(table.model_dump(exclude={"api_key_env", "headers_env"}))[1]
        values += [os.environ.get(variable, "") for variable in table.secret_variables]
    return Secrets(values)


class Shelf:
    def __init__(self, suite: Suite) -> None:
        self.folder = Folder(suite.cassettes, suite.folder / suite.path.name)
        self.secrets = secrets_of(suite)
        self.matcher = Matcher(suite.settings.agent.ignore_fields, suite.settings.agent.ignore_patterns)

    def readable(self, name: str) -> Cassette | None:
        with suppress(CorruptCassette):
            return self.folder.read(name)
        return None

    def keep(self, store: Store, name: str, cassette: Cassette) -> None:
        """Take a cassette into the store, as if it had been recorded on this machine."""
        cassette, blobs = cassette.upgraded(self.secrets)
        if store.has_episode(cassette.exchanges):
            return
        store.create()
        store.add_blobs(blobs)
        keys = Keys(self.matcher, repeat_of(name))
        for turn, exchange in enumerate(cassette.exchanges):
            store.add_sample(keys.of(exchange.url, exchange.request, cassette.exchanges[:turn]), exchange)
        store.add_episode(cassette.exchanges, {"cassette": name}, cassette_file(cassette))

    def beginning_with(self, key: str, run: str) -> list[str]:
        """The cassettes, under any name, whose first request has this key. The folder is read once a `run`."""
        with _indexing:
            if (self.folder.path, run) not in _last_index:
                _last_index.clear()
                _last_index[self.folder.path, run] = self._index()
            return _last_index[self.folder.path, run].get(key, [])

    def _index(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.folder.names():
            if (cassette := self.readable(name)) and cassette.exchanges:
                first = cassette.exchanges[0]
                names.setdefault(Keys(self.matcher, repeat_of(name)).of(first.url, first.request), []).append(name)
        return names
