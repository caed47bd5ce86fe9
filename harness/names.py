"""What names a variant, a problem and an episode."""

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


class EpisodeKey(NamedTuple):
    problem: ProblemKey
    variant: VariantKey
    repeat: int
