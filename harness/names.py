"""What names a variant, a problem and an episode."""

import zlib
from typing import NamedTuple


class VariantKey(NamedTuple):
    prompt: str
    model: str
    effort: str | None

    @property
    def name(self) -> str:
        """As reports show it."""
        if self.effort is None:
            return f"{self.model} / {self.prompt}"
        return f"{self.model} / {self.prompt} / {self.effort}"

    def part(self, kind: str) -> str:
        """Its prompt, model or effort, as the command line names them."""
        return getattr(self, kind) or "unset"


class ProblemKey(NamedTuple):
    dataset: str
    problem: str

    def shard(self, of: int) -> int:
        """From 1. By the problem's name alone, so that it stays in its shard whatever else the suite gains."""
        return zlib.crc32(ascii((self.dataset, self.problem)).encode()) % of + 1


class EpisodeKey(NamedTuple):
    problem: ProblemKey
    variant: VariantKey
    repeat: int
