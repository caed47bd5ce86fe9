"""Whether each variant passes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from harness.results import VARIANT_PARTS, variant_of

_NAMED = 10


def judge(
    variants: Sequence[Mapping[str, Any]], comparison: Mapping[str, Any] | None, gate: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """`gate` is the suite's [gate] table. Empty where there is neither a baseline nor a limit."""
    if comparison is None and not any(
        gate.get(limit) is not None for limit in ("min_accuracy", "max_mean_turns", "max_mean_cost_usd")
    ):
        return []
    verdicts = []
    for variant in variants:
        pairs = (
            [pair for pair in comparison["comparisons"] if variant_of(pair["new"]) == variant_of(variant)]
            if comparison
            else []
        )
        failures = [*_against_baseline(pairs, gate), *_against_limits(variant, gate)]
        verdicts.append({part: variant[part] for part in VARIANT_PARTS} | {"failures": failures})
    return verdicts


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


def _against_baseline(pairs: Sequence[Mapping[str, Any]], gate: Mapping[str, Any]) -> Iterator[str]:
    for pair in pairs:
        if pair["verdict"] == "regressed":
            yield f"it regressed; {len(pair['broke']):,} broke: {listed(pair['broke'])}"
        elif gate.get("strict") and pair["broke"]:
            yield f"the gate is strict, and {len(pair['broke']):,} broke: {listed(pair['broke'])}"


def _against_limits(variant: Mapping[str, Any], gate: Mapping[str, Any]) -> Iterator[str]:
    if variant["accuracy"] is None:
        return  # its unscored episodes already fail the run
    if (least := gate.get("min_accuracy")) is not None and round(variant["accuracy"], 12) < least:
        yield f"its accuracy, {variant['accuracy']:.1%}, is below min_accuracy = {least:g}"
    for name, figure in (("max_mean_turns", "turns"), ("max_mean_cost_usd", "cost_usd")):
        if (most := gate.get(name)) is None:
            continue
        if (mean := variant[figure]["mean"]) is None:
            yield f"{name} cannot be checked: {figure} is unknown for {variant[figure]['unknown']:,} of its episodes"
        elif mean > most:
            yield f"its mean {figure}, {mean:.4g}, is above {name} = {most:g}"
