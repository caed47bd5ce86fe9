"""Remembering a `--fresh` until it has finished, so that one that is cut short goes on from there."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness.cassettes.cache import Cache
from harness.files import write_whole
from harness.names import digest
from harness.suite.load import Suite
from harness.suite.plan import Selection

_LASTS = timedelta(days=3)
_WHOLE_SUITE = "all"


class Fresh:
    """Each selection of a suite has a mark of its own: finishing a part does not finish the whole."""

    def __init__(self, suite: Suite, selection: Selection) -> None:
        self._cache = Cache(suite.cassettes)
        self._suite = digest(str(suite.folder / suite.path.name))[:12]
        self._part = _WHOLE_SUITE if selection == Selection() else digest(repr(selection))[:12]

    def unfinished(self) -> str | None:
        """When the earliest began that this one goes on from, unless that is so long ago that it was given up."""
        marks = self._covered() if self._part == _WHOLE_SUITE else [self._mark(self._part), self._mark(_WHOLE_SUITE)]
        starts = [mark.read_text() for mark in marks if mark.exists()]
        oldest = (datetime.now(UTC) - _LASTS).isoformat()
        return min((start for start in starts if start > oldest), default=None)

    def begin(self, since: str) -> None:
        self._cache.create()
        write_whole(self._mark(self._part), [since])

    def end(self) -> None:
        for mark in self._covered():
            mark.unlink(missing_ok=True)

    def _covered(self) -> list[Path]:
        """The marks of this selection and of its parts."""
        if self._part == _WHOLE_SUITE:
            return list(self._cache.path.glob(f"{self._suite}.*.fresh"))
        return [self._mark(self._part)]

    def _mark(self, part: str) -> Path:
        return self._cache.path / f"{self._suite}.{part}.fresh"
