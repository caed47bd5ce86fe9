"""The committed cassettes: where each episode's file lives, and whose it is."""

import os
import re
from contextlib import suppress
from pathlib import Path, PurePosixPath

from harness.cassettes.cassette import Cassette, load_cassette
from harness.files import write_whole
from harness.names import slug

_CASSETTE_NAME = re.compile(r".+\.(?P<repeat>\d+)(?:\+[^+/]+)?\.json")


def repeat_of(name: str) -> int:
    found = _CASSETTE_NAME.fullmatch(name)
    return int(found["repeat"]) if found else 1


def is_the_fixtures(name: str) -> bool:
    """The pytest fixture tends its own cassettes."""
    return name.startswith("pytest/")


class Folder:
    """A cassette folder, as one suite sees it. A name is a path within the folder."""

    def __init__(self, path: Path, suite_file: Path) -> None:
        self.path = path
        try:
            self.suite = Path(os.path.relpath(suite_file, path)).as_posix()
        except ValueError:  # on another of Windows' drives
            self.suite = suite_file.as_posix()

    def read(self, name: str, with_echoes: bool = True) -> Cassette | None:
        return load_cassette(f"{self.path}/{name}", with_echoes)

    def write(self, name: str, text: str, scratch: Path) -> None:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(self.path / name, [text], scratch)

    def other_owner(self, suite: str | None) -> str | None:
        """The name of a cassette's suite, if that is another one than ours and is still there."""
        if suite is None or suite == self.suite or not os.path.isfile(os.path.normpath(self.path / suite)):
            return None
        return PurePosixPath(suite).name

    def name_beside(self, name: str) -> str:
        """Where our cassette goes if another suite's has its usual name."""
        ours = slug(self.suite.removeprefix("../").removesuffix(".toml"))
        return f"{name.removesuffix('.json')}+{ours}.json"

    def names(self) -> list[str]:
        """Of every episode's cassette. Other files are not ours."""
        names = (path.relative_to(self.path).as_posix() for path in self.path.glob("*/*/*/*/*.json"))
        return sorted(name for name in names if _CASSETTE_NAME.fullmatch(name) and not is_the_fixtures(name))

    def delete(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)
        with suppress(OSError):  # stops at the first folder that still holds something
            for parent in Path(name).parents[:-1]:
                (self.path / parent).rmdir()
