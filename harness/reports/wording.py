"""The sentences and figures that every report shares."""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from harness.results import variant_name, variant_of
from harness.stats.compare import points
from harness.stats.gate import listed

Tone = Literal["bad", "open", "good", "plain"]
Summary = Mapping[str, Any]

# Control characters, halves of surrogate pairs, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_STATES = {
    "stale": ("is stale", "are stale"),
    "missing": ("is missing", "are missing"),
    "unsupported": ("is unsupported", "are unsupported"),
    "skipped": ("was skipped", "were skipped"),
    "api_error": ("met an API error", "met an API error"),
    "agent_error": ("met an agent error", "met an agent error"),
}
_TONES: dict[str, Tone] = {"regressed": "bad", "inconclusive": "open"}
_FAULTS_SHOWN = 8


class Finding(NamedTuple):
    tone: Tone
    sentence: str
    details: tuple[str, ...] = ()


def printable(text: str) -> str:
    """Text from a dataset or a model, with what a terminal or a parser would act on spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"


def interval(entry: Summary) -> str:
    return "-" if entry["low"] is None else f"{100 * entry['low']:.1f}-{100 * entry['high']:.1f}"


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}"


def dollars(value: float | None) -> str:
    if value is None:
        return "-"
    size = abs(value)
    return f"{'-' * (value < 0)}${size:,.{2 if size >= 1 or not size else 4 if size >= 0.001 else 6}f}"


def tokens(variant: Summary) -> float | None:
    sent, received = variant["input_tokens"]["mean"], variant["output_tokens"]["mean"]
    return None if None in (sent, received) else float(sent + received)


def name_of(variant: Summary) -> str:
    return variant_name(variant_of(dict(variant)))


def headline(summary: Summary) -> Finding:
    """The one thing to know."""
    unscored = sum(group["episodes"] for group in summary["unscored"])
    comparison = summary["comparison"]
    verdicts = [pair["verdict"] for pair in comparison["comparisons"]] if comparison else []
    failed = any(entry["failures"] for entry in summary["gate"])
    if "regressed" in verdicts:
        rest = f" {unscored:,} of {count(summary['episodes'], 'episode')} could not be scored." if unscored else ""
        return Finding(
            "bad",
            f"Regressed: accuracy fell in {verdicts.count('regressed')} of {count(len(verdicts), 'comparison')}.{rest}",
        )
    if unscored:
        return Finding(
            "bad", f"Incomplete: {unscored:,} of {count(summary['episodes'], 'episode')} could not be scored."
        )
    if comparison and (holes := comparison["baseline_unscored"]):
        return Finding("bad", f"Incomplete: the baseline has {count(holes, 'unscored episode')}. Accept a whole one.")
    if comparison and comparison["empty"]:
        return Finding("bad", "No verdict: there is nothing to pair with the baseline.")
    if failed:
        return Finding("bad", "The gate failed.")
    if "inconclusive" in verdicts:
        return Finding("open", "Inconclusive: no regression is shown, and none is ruled out.")
    if comparison and (
        comparison["variants_added"] or any(p["added"] or p["edited"] for p in comparison["comparisons"])
    ):
        state = "Unchanged" if set(verdicts) == {"unchanged"} else "No regression"
        return Finding(
            "open", f"{state} where the runs pair, but some variants or problems are new and were not compared."
        )
    if verdicts and set(verdicts) == {"unchanged"}:
        return Finding("good", "Unchanged: the same episodes as the baseline, with the same scores.")
    if verdicts:
        return Finding("good", "Improved, with no regression." if "improved" in verdicts else "No regression.")
    scored = f"Scored {count(summary['episodes'], 'episode')}"
    return Finding("good", f"{scored}, and the gate passed.") if summary["gate"] else Finding("plain", f"{scored}.")


def findings(summary: Summary) -> list[Finding]:
    """What stands under the headline, the most pressing first."""
    found = [_unscored(group) for group in summary["unscored"][:_FAULTS_SHOWN]]
    if rest := summary["unscored"][_FAULTS_SHOWN:]:
        others = count(sum(group["episodes"] for group in rest), "more episode")
        found.append(Finding("bad", f"{others} could not be scored, for other reasons: see results.jsonl."))
    if summary["comparison"]:
        found += comparison_findings(summary["comparison"])
        fell = any(p["verdict"] == "inconclusive" and p["difference"] < 0 for p in summary["comparison"]["comparisons"])
        if fell and not any(entry["failures"] for entry in summary["gate"]):
            advice = "An inconclusive fall passes the gate. To fail it, set `strict` or `min_accuracy` under [gate]."
            found.append(Finding("plain", advice))
    found += [
        Finding("bad", f"{name_of(entry)} fails the gate: {failure}.")
        for entry in summary["gate"]
        for failure in entry["failures"]
        if not failure.startswith("it regressed")  # said above
    ]
    found += [
        Finding(
            "good" if advice["decided"] else "open",
            f"Effort for {advice['model']} / {advice['prompt']}: {advice['sentence']}",
        )
        for advice in summary["effort_advice"]
        if advice["efforts"] or summary["episodes"] > sum(group["episodes"] for group in summary["unscored"])
    ]
    warnings = summary["warnings"]
    found += [Finding("open", f"Warning: {warning}") for warning in warnings[:_FAULTS_SHOWN]]
    if len(warnings) > _FAULTS_SHOWN:
        found.append(Finding("open", f"{count(len(warnings) - _FAULTS_SHOWN, 'more warning')}: see summary.json."))
    return found


def comparison_findings(comparison: Summary) -> list[Finding]:
    pairs = sorted(
        comparison["comparisons"], key=lambda pair: (pair["verdict"] not in _TONES, pair["verdict"] != "regressed")
    )
    found = [
        Finding("bad", f"{name} has no scored problem in common with the baseline.") for name in comparison["empty"]
    ]
    found += [Finding(_TONES.get(pair["verdict"], "good"), pair["sentence"], _details(pair)) for pair in pairs]
    for key, words in (
        ("variants_added", "Not in the baseline, so not compared"),
        ("variants_removed", "Only in the baseline"),
    ):
        if comparison[key]:
            found.append(Finding("open", f"{words}: {listed(comparison[key])}."))
    return found


def _unscored(group: Summary) -> Finding:
    state = _STATES.get(group["outcome"], ("is unscored", "are unscored"))[group["episodes"] != 1]
    detail = group["example"].removeprefix(group["fault"]).strip()
    example = "For example, " * (group["episodes"] > 1 and group["outcome"] in ("stale", "missing"))
    return Finding(
        "bad", f"{count(group['episodes'], 'episode')} {state}: {group['fault']}", (example + detail,) if detail else ()
    )


def _details(pair: Summary) -> tuple[str, ...]:
    lines = [f"{len(pair[key]):,} {key}: {listed(pair[key])}" for key in ("broke", "fixed") if pair[key]]
    lines += [
        f"Left out, {count(len(pair[key]), f'{key} problem')}: {listed(pair[key])}"
        for key in ("added", "removed", "edited", "unscored")
        if pair[key]
    ]
    if any(pair["unscored_episodes"].values()):
        lines.append("Unscored episodes: {base:,} in the baseline, {new:,} now".format(**pair["unscored_episodes"]))
    before, after = pair["causes"].values()
    moved = [cause for cause in {**before, **after} if before.get(cause) != after.get(cause)]
    if moved:
        moved.sort(key=lambda cause: before.get(cause, 0) - after.get(cause, 0))
        lines.append(
            "Causes: " + ", ".join(f"{cause} {before.get(cause, 0)} -> {after.get(cause, 0)}" for cause in moved)
        )
    shifts = [
        f"{label} {show(pair[key]['base'])} -> {show(pair[key]['new'])}"
        for key, label, show in (
            ("turns", "turns", number),
            ("output_tokens", "output tokens", number),
            ("cost_usd", "cost", dollars),
        )
        if None not in pair[key].values() and pair["verdict"] != "unchanged"
    ]
    return (*lines, f"Each episode: {', '.join(shifts)}") if shifts else tuple(lines)


def effort_table(advice: Summary) -> tuple[list[str], list[list[str]]]:
    """What each effort scores, and what the step up to it buys and costs."""
    by_cost = advice.get("measure") == "cost_usd"
    show, measure = (dollars, "cost_usd") if by_cost else (number, "output_tokens")
    rows = []
    for entry, step in zip(advice["efforts"], [None, *advice["steps"]], strict=False):
        gain = f"{points(step['gain'])} ({points(step['low'])} to {points(step['high'])})" if step else ""
        cells = [
            entry["effort"] or "unset",
            percent(entry["accuracy"]),
            show(entry[measure]),
            dollars(entry["cost_per_correct_usd"]),
        ]
        rows.append([*cells, gain, show(step[f"extra_{measure}"]) if step else ""])
    return [
        "effort",
        "accuracy",
        "cost" if by_cost else "tokens out",
        "per correct",
        "step buys (points)",
        "step costs",
    ], rows


def variant_tables(variant: Summary, own_columns: list[str]) -> list[tuple[list[str], list[list[str]]]]:
    """A variant's finer figures, as headers and rows. Tables with nothing in them are left out."""
    repeats = zip(variant["pass_at_k"], variant["pass_all_k"], strict=True)
    spreads = {
        "turns": number,
        "input_tokens": number,
        "output_tokens": number,
        "latency_s": number,
        "cost_usd": dollars,
    }
    means = {name: value for name, value in variant["means"].items() if value is not None}
    tables = [
        (["repeats", "pass@k", "pass^k"], [[f"k = {k}", *map(percent, pair)] for k, pair in enumerate(repeats, 1)]),
        (
            ["each episode", "median", "p95"],
            [[n, show(variant[n]["median"]), show(variant[n]["p95"])] for n, show in spreads.items()],
        ),
        (
            ["score", "mean"],
            [[name + " (yours)" * (name in own_columns), f"{value:.3g}"] for name, value in means.items()],
        ),
    ]
    for kind in ("dataset", "difficulty", "tag"):
        rows = [
            [str(e["name"]), f"{e['problems']:,}", percent(e["accuracy"]), interval(e)]
            for e in variant[f"by_{kind}"][:50]
        ]
        tables.append(([kind, "problems", "accuracy", "95% interval"], rows))
    return [table for table in tables if table[1]]
