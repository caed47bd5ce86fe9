"""Which variants are set against which."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.errors import HarnessError, suggest
from harness.names import VariantKey


class Pair(NamedTuple):
    base: VariantKey
    new: VariantKey


@dataclass(frozen=True)
class Pairing:
    """As in base={"prompt": "a"}, new={"prompt": "b"}.

    Variants pair by the parts of their names that neither side mentions. `comparisons` is the
    number to correct for, where these pairs are only some of those judged together. Within one
    run, a variant is never set against itself.
    """

    base: Mapping[str, str] = field(default_factory=dict)
    new: Mapping[str, str] = field(default_factory=dict)
    comparisons: int = 1
    is_within_one_run: bool = False

    @property
    def is_by_name(self) -> bool:
        return not (self.base or self.new)

    def pairs(self, base: Iterable[VariantKey], new: Iterable[VariantKey]) -> list[Pair]:
        base, new = list(base), list(new)
        candidates = _chosen(new, self.new, "new run")
        partners = defaultdict(list)
        for old in _chosen(base, self.base, "baseline"):
            partners[self._unmentioned(old)].append(old)
        pairs = [Pair(old, candidate) for candidate in candidates for old in partners[self._unmentioned(candidate)]]
        if not pairs:
            raise HarnessError(
                "nothing to compare: no variant has the same name on both sides.\n"
                f"  baseline: {_some(base)}\n  new: {_some(new)}\n"
                "Set one against another with --from and --to, as in --from model=OLD --to model=NEW."
            )
        if self.is_within_one_run:
            pairs = [pair for pair in pairs if pair.base != pair.new]
            if not pairs:
                raise HarnessError("within one run, say what to compare, as in --from prompt=OLD --to prompt=NEW")
        return pairs

    def _unmentioned(self, variant: VariantKey) -> tuple[str | None, ...]:
        parts = variant._asdict()
        return tuple(name for kind, name in parts.items() if kind not in self.base and kind not in self.new)


def _chosen(variants: list[VariantKey], wanted: Mapping[str, str], side: str) -> list[VariantKey]:
    for kind, name in wanted.items():
        names = [variant.part(kind) for variant in variants]
        if name not in names:
            raise HarnessError(f"the {side} has no {kind} `{name}`. {suggest(name, names)}")
        variants = [variant for variant in variants if variant.part(kind) == name]
    return variants


def _some(variants: list[VariantKey]) -> str:
    return "; ".join(variant.name for variant in variants[:6])
