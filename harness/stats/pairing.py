"""Which variants are set against which."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from operator import ne
from typing import NamedTuple

from harness.errors import HarnessError, suggest
from harness.names import VariantKey


class Pair(NamedTuple):
    base: VariantKey
    new: VariantKey


@dataclass(frozen=True)
class Pairing:
    """`base` and `new` are --from and --to, as in base={"prompt": "a"}, new={"prompt": "b"}.

    Within one run they give the only pairs. Between two runs, every variant also pairs with its namesake, and one
    that was renamed or replaced pairs with its successor, where it has only one. `comparisons` is the number to
    correct for, where these pairs are only some of those judged together.
    """

    base: Mapping[str, str] = field(default_factory=dict)
    new: Mapping[str, str] = field(default_factory=dict)
    comparisons: int = 1
    is_within_one_run: bool = False

    @property
    def is_by_name(self) -> bool:
        return not (self.base or self.new)

    def pairs(self, base: Iterable[VariantKey], new: Iterable[VariantKey]) -> list[Pair]:
        base, new = dict.fromkeys(base), dict.fromkeys(new)
        named = [] if self.is_by_name else self._named_pairs(list(base), list(new))
        if self.is_within_one_run:
            if pairs := [pair for pair in named if pair.base != pair.new]:
                return pairs
            raise HarnessError("within one run, say what to compare, as in --from prompt=OLD --to prompt=NEW")
        pairs = list(dict.fromkeys([*named, *(Pair(variant, variant) for variant in new if variant in base)]))
        for pair in pairs:
            base.pop(pair.base, None)
            new.pop(pair.new, None)
        return pairs + _successors(list(base), list(new))

    def _named_pairs(self, base: list[VariantKey], new: list[VariantKey]) -> list[Pair]:
        """Variants pair by the parts of their names that neither side mentions."""
        candidates = _chosen(new, self.new, "new run")
        partners = defaultdict(list)
        for old in _chosen(base, self.base, "baseline"):
            partners[self._unmentioned(old)].append(old)
        pairs = [Pair(old, candidate) for candidate in candidates for old in partners[self._unmentioned(candidate)]]
        if not pairs:
            raise HarnessError(
                "nothing to compare: apart from what --from and --to name, no variant has the same name on both sides."
                f"\n  baseline: {_some(base)}\n  new: {_some(new)}"
            )
        return pairs

    def _unmentioned(self, variant: VariantKey) -> tuple[str | None, ...]:
        parts = variant._asdict()
        return tuple(name for kind, name in parts.items() if kind not in self.base and kind not in self.new)


def _successors(gone: list[VariantKey], added: list[VariantKey]) -> list[Pair]:
    """Names that differ in one part pair first, then in two, then in all. One with a choice pairs with none."""
    pairs = []
    for distance in (1, 2, 3):
        near = [Pair(old, new) for new in added for old in gone if sum(map(ne, old, new)) == distance]
        choices = Counter(variant for pair in near for variant in pair)
        pairs += [pair for pair in near if choices[pair.base] == choices[pair.new] == 1]
        gone, added = ([variant for variant in side if variant not in choices] for side in (gone, added))
    return pairs


def _chosen(variants: list[VariantKey], wanted: Mapping[str, str], side: str) -> list[VariantKey]:
    for kind, name in wanted.items():
        names = [variant.part(kind) for variant in variants]
        if name not in names:
            raise HarnessError(f"the {side} has no {kind} `{name}`. {suggest(name, names)}")
        variants = [variant for variant in variants if variant.part(kind) == name]
    return variants


def _some(variants: list[VariantKey]) -> str:
    return "; ".join(variant.name for variant in variants[:6])
