"""The cassette folder: where each episode's file lives, and how it is replaced safely."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path

from harness.files import write_whole
from harness.traffic.cassette import CorruptCassette, read_cassette, write_cassette
from harness.traffic.exchange import Exchange

WORK_FOLDER = ".recording"
_FRESH_LASTS = timedelta(days=3)
_PLAIN_NAME = re.compile(r"[a-z0-9](?:[a-z0-9._-]{0,30}[a-z0-9])?")
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)")
_CASSETTE_NAME = re.compile(r".+\.\d+\.json")


def cassette_name(model: str, prompt: str, effort: str | None, dataset: str, problem: str, repeat: int) -> str:
    """An episode's path within the folder. Users' stored cassettes are found by it, so it is fixed."""
    effort_folder = "_" if effort is None else _slug(effort)
    return f"{_slug(model)}/{_slug(prompt)}/{effort_folder}/{_slug(dataset)}/{_slug(problem)}.{repeat}.json"


@lru_cache(maxsize=1024)
def _slug(name: str) -> str:
    """A file name that is valid and distinct on every system, those that ignore case too."""
    if _PLAIN_NAME.fullmatch(name) and not _WINDOWS_DEVICE.match(name):
        return name
    readable = re.sub(r"[^a-z0-9]+", "-", name.lower())[:23].strip("-")
    return f"{readable}_~{_digest(name)[:12]}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


class Unfinished:
    """The turns paid for since an episode's cassette was last written.

    Each has a file of its own. Rewriting one file would cost more on every turn, and ext4 flushes a
    file that is renamed over another, which holds up every episode that shares the folder.
    """

    def __init__(self, stem: Path) -> None:
        self._stem, self._files = stem, 0
        self.exchanges: list[Exchange] = []
        with suppress(CorruptCassette):
            while found := read_cassette(self._file(self._files + 1)):
                self.exchanges += found
                self._files += 1

    def add(self, exchange: Exchange) -> None:
        write_cassette(self._file(self._files + 1), [exchange], self._stem.with_suffix(".tmp"), indented=False)
        self._files += 1

    def discard(self) -> None:
        for number in range(self._files, 0, -1):  # last first, so that a kill leaves no gap
            self._file(number).unlink(missing_ok=True)

    def _file(self, number: int) -> Path:
        return self._stem.with_suffix(f".{number}.partial")


class Store:
    """Finished cassettes, and a work folder for unfinished ones, locks and scratch files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._work = folder / WORK_FOLDER

    def read(self, name: str) -> list[Exchange] | None:
        return read_cassette(f"{self.folder}/{name}")

    def unfinished(self, name: str) -> Unfinished:
        return Unfinished(self._work_file(name, "partial"))

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Hold an episode against other processes. The system frees the lock of one that is killed."""
        from filelock import FileLock

        with FileLock(self._work_file(name, "lock")):
            self._work_file(name, "tmp").unlink(missing_ok=True)
            yield
            with suppress(OSError):  # Windows keeps an open file, and filelock then removes it
                self._work_file(name, "lock").unlink()

    def write(self, name: str, exchanges: list[Exchange]) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_cassette(self.folder / name, exchanges, self._work_file(name, "tmp"))

    def unfinished_fresh(self) -> str | None:
        """When a `--fresh` began that has not finished, unless that is so long ago that it was given up."""
        with suppress(FileNotFoundError):
            since = str(json.loads((self._work / "fresh").read_bytes()))
            return since if datetime.now(UTC) - datetime.fromisoformat(since) < _FRESH_LASTS else None
        return None

    def begin_fresh(self, since: str) -> None:
        self._work.mkdir(parents=True, exist_ok=True)
        write_whole(self._work / "fresh", [json.dumps(since)])

    def end_fresh(self) -> None:
        (self._work / "fresh").unlink(missing_ok=True)

    def unused(self, names: set[str]) -> list[Path]:
        """Cassettes and unfinished recordings that belong to none of `names`. Other files are not ours."""
        cassettes = (p for p in self.folder.glob("*/*/*/*/*.json") if _CASSETTE_NAME.fullmatch(p.name))
        wanted = {self._work_file(name, "partial").stem for name in names}
        return sorted(
            [path for path in cassettes if path.relative_to(self.folder).as_posix() not in names]
            + [path for path in self._work.glob("*.partial") if path.name.partition(".")[0] not in wanted]
        )

    def delete(self, paths: list[Path]) -> None:
        for path in paths:
            path.unlink(missing_ok=True)
            with suppress(OSError):  # stops at the first folder that still holds something
                for parent in path.relative_to(self.folder).parents[:-1]:
                    (self.folder / parent).rmdir()

    def _work_file(self, name: str, kind: str) -> Path:
        return self._work / f"{_digest(name)[:24]}.{kind}"
