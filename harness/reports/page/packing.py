"""Text that the page unpacks only when it is needed. scripts/data.js reads it."""

import base64
import zlib
from collections.abc import Mapping, Sequence

from harness.names import VariantKey
from harness.results import Result

CHUNK = 100  # transcripts that are unpacked together when one is opened


def packed(text: str) -> str:
    return base64.b64encode(zlib.compress(text.encode(), level=1)).decode()


class Transcripts:
    """The lines of results that fit in `limit` bytes. Those that someone is likely to open go in first."""

    def __init__(self, results: Sequence[Result], baselines: Mapping[VariantKey, list[Result]], limit: int) -> None:
        earlier = [result for baseline in baselines.values() for result in baseline]
        lines = _by_urgency(results, earlier)
        self.limit = limit
        self.chunks = _chunks_within(limit, lines)
        self._places = {line: place for place, line in enumerate(lines[: len(self.chunks) * CHUNK])}

        left_out = [result.correct for result in results if result.line not in self._places]
        self.correct_left_out = left_out.count(True)
        self.failures_left_out = left_out.count(False)
        self.unscored_left_out = left_out.count(None)
        self.baseline_left_out = sum(result.line not in self._places for result in earlier)
        self.is_whole = len(self._places) == len(lines)

    def place_of(self, result: Result) -> int | None:
        return self._places.get(result.line)


def _by_urgency(results: Sequence[Result], earlier: Sequence[Result]) -> list[str]:
    """Each line once: a baseline often has the very same."""
    to_review = [result for result in results if result.correct is False or result.unsure or result.is_unscored]
    problems = {result.problem_key for result in to_review}
    beside_them = [result for result in earlier if result.problem_key in problems]
    return list(dict.fromkeys(result.line for result in (*to_review, *beside_them, *results, *earlier)))


def _chunks_within(limit: int, lines: Sequence[str]) -> list[str]:
    chunks = []
    size = 0
    for start in range(0, len(lines), CHUNK):
        chunk = packed("\n".join(lines[start : start + CHUNK]))
        size += len(chunk)
        if size > limit:
            break
        chunks.append(chunk)
    return chunks
