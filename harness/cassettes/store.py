"""The local store: all that was paid for on this machine. Git ignores it, and replay never reads it.

turns/     the responses, in a file for each request
blobs/     what the stand-ins stand for
episodes/  a copy of each cassette that was ever written or replaced, with its labels
"""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.cassettes.cassette import CorruptCassette, read_cassette
from harness.cassettes.packing import compact
from harness.cassettes.standins import Blobs, stand_in_for
from harness.files import write_whole
from harness.models import Body, Protocol
from harness.models.exchange import Exchange
from harness.names import digest

STORE_FOLDER = ".recording"
_PARTS = ("episodes", "turns", "blobs")
_SAVED_FIELDS = ("url", "status", "content_type", "latency_s", "recorded_at", "response_text")


def sample_id(exchange: Exchange) -> str:
    """Tells one paid call from any other, in whichever files it is held."""
    return digest(f"{exchange.recorded_at} {exchange.response_text}")[:32]


def episode_id(exchanges: list[Exchange]) -> str:
    return digest(" ".join(map(sample_id, exchanges)))[:32]


class Store:
    def __init__(self, cassettes: Path) -> None:
        self.path = cassettes / STORE_FOLDER

    def create(self) -> None:
        ignore = self.path / ".gitignore"
        if not (ignore.is_file() and ignore.stat().st_size):
            self.path.mkdir(parents=True, exist_ok=True)
            ignore.write_bytes(b"*\n")

    @contextmanager
    def lock(self, name: str) -> Iterator[Path]:
        """Hold a name against other processes, and give a scratch file. A process that is killed lets go."""
        from filelock import FileLock

        self.create()
        lock_file = self.path / f"{digest(name)[:24]}.lock"
        with FileLock(lock_file):
            yield lock_file.with_suffix(".tmp")
            with suppress(OSError):  # Windows keeps an open file, and filelock then removes it
                lock_file.unlink()

    def samples(self, key: str, protocol: Protocol, request: Body) -> list[Exchange]:
        """Every response that was stored under this key, as an answer to `request`."""
        found = []
        for line in self._read(f"turns/{key}").splitlines():
            with suppress(ValueError, TypeError, KeyError):  # a kill may have torn it
                saved = json.loads(line)
                response = protocol.parse(saved["response_text"])
                found.append(Exchange(protocol=protocol, request=request, response=response, **saved))
        return found

    def add_sample(self, key: str, exchange: Exchange) -> None:
        line = compact({name: getattr(exchange, name) for name in _SAVED_FIELDS})
        if line not in self._read(f"turns/{key}"):
            self._append(f"turns/{key}", line)

    def blob(self, stand_in: str) -> str | None:
        lines = self._read(f"blobs/{stand_in}").splitlines()
        return next((line for line in lines if stand_in_for(line) == stand_in), None)

    def add_blobs(self, blobs: Blobs) -> None:
        for stand_in, blob in blobs.items():
            if self.blob(stand_in) is None:
                self._append(f"blobs/{stand_in}", blob)

    def has_episode(self, exchanges: list[Exchange]) -> bool:
        return self._episode_file(exchanges).exists()

    def add_episode(self, exchanges: list[Exchange], labels: Body, cassette_text: str) -> None:
        path = self._episode_file(exchanges)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, [compact(labels), "\n", cassette_text], _scratch_for(path))

    def labels(self, exchanges: list[Exchange]) -> Body:
        with suppress(FileNotFoundError, ValueError), self._episode_file(exchanges).open("rb") as file:
            return dict(json.loads(file.readline()))
        return {}

    def episodes(self) -> Iterator[tuple[Body, bytes]]:
        """The labels and the cassette of each."""
        for path in sorted(self.path.glob("episodes/*.episode")):
            labels, _, cassette = path.read_bytes().partition(b"\n")
            with suppress(ValueError):
                yield json.loads(labels), cassette

    def turns_of_first_release(self, name: str) -> list[Exchange]:
        """It kept an unfinished recording as a cassette for each turn."""
        turns: list[Exchange] = []
        with suppress(CorruptCassette):
            while found := read_cassette(self.path / f"{digest(name)[:24]}.{len(turns) + 1}.partial"):
                turns += found
        return turns

    def size(self) -> int:
        """In bytes."""
        files = [*self.path.glob("*.partial"), *(path for part in _PARTS for path in self.path.glob(f"{part}/*"))]
        return sum(path.stat().st_size for path in files)

    def empty(self) -> None:
        for part in _PARTS:
            with suppress(FileNotFoundError):
                shutil.rmtree(self.path / part)
        for path in [*self.path.glob("*.partial"), *self.path.glob("*.tmp")]:
            path.unlink(missing_ok=True)

    def _episode_file(self, exchanges: list[Exchange]) -> Path:
        return self.path / "episodes" / f"{episode_id(exchanges)}.episode"

    def _read(self, name: str) -> str:
        try:
            with open(f"{self.path}/{name}", encoding="ascii", errors="replace") as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return ""

    def _append(self, name: str, line: str) -> None:
        """The line break comes first, so that a torn line spoils no other."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(f"\n{line}".encode())


class PretendStore(Store):
    """Reads the store, and holds in memory what would be written to it."""

    def __init__(self, cassettes: Path) -> None:
        super().__init__(cassettes)
        self._added: dict[str, str] = {}

    def create(self) -> None:
        """Nothing reaches the disk."""

    def add_episode(self, exchanges: list[Exchange], labels: Body, cassette_text: str) -> None:
        """A rehearsal leaves no history."""

    def _read(self, name: str) -> str:
        return super()._read(name) + self._added.get(name, "")

    def _append(self, name: str, line: str) -> None:
        self._added[name] = f"{self._added.get(name, '')}\n{line}"


def _scratch_for(path: Path) -> Path:
    """Two episodes that asked the same may write one file at once."""
    return path.with_suffix(f".{uuid.uuid4().hex}.tmp")
