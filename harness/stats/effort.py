"""Which reasoning effort is worth paying for."""

import math
from collections import defaultdict
from itertools import pairwise
from typing import Any

from harness.results import ProblemKey
from harness.stats.compare import Groups, more_problems, would_settle
from harness.stats.groups import ByProblem, accuracy, level_order, mean_of, scored_only, share
from harness.stats.intervals import Difference, Paired

Efforts = dict[str | None, ByProblem]
_MOST_LEVELS = 20


def effort_advice(groups: Groups, margin: float) -> list[dict[str, Any]]:
    """Advice for each model and prompt that has two efforts or more, on the problems that all of them scored."""
    families: dict[tuple[str, str], Efforts] = defaultdict(dict)
    for (prompt, model, effort), problems in groups.items():
        families[prompt, model][effort] = problems
    advice = []
    for (prompt, model), all_efforts in families.items():
        if len(all_efforts) < 2:
            continue
        efforts = {effort: scored for effort, problems in all_efforts.items() if (scored := scored_only(problems))}
        first = next(iter(efforts.values()), {})
        keys = [key for key in first if all(key in problems for problems in efforts.values())]
        levels = defaultdict(list)
        for key in keys:
            if (level := first[key][0].get("difficulty")) is not None:
                levels[level].append(key)
        entry = _advise(efforts, keys, margin)
        if left_out := [_name(effort) for effort in all_efforts if effort not in efforts]:
            entry["sentence"] += f" Left out, with no scored episode: {', '.join(left_out)}."
        shown = sorted(levels, key=level_order) if 1 < len(levels) <= _MOST_LEVELS else []
        by_difficulty = [{"difficulty": level, **_advise(efforts, levels[level], margin)} for level in shown]
        advice.append({"prompt": prompt, "model": model, **entry, "by_difficulty": by_difficulty})
    return advice


def _advise(efforts: Efforts, keys: list[ProblemKey], margin: float) -> dict[str, Any]:
    advice: dict[str, Any] = {
        "recommended": None,
        "decided": False,
        "problems": len(keys),
        "more_problems": None,
        "efforts": [],
        "steps": [],
    }
    if len(efforts) < 2 or not keys:
        return advice | {"sentence": "no two efforts have scored problems in common, so nothing can be decided."}
    figures = {effort: _figures(effort, problems, keys) for effort, problems in efforts.items()}
    measure = next((m for m in ("cost_usd", "output_tokens") if all(f[m] is not None for f in figures.values())), None)
    ranked = sorted(efforts, key=lambda effort: figures[effort][measure] if measure else 0)
    shares = {effort: [share(efforts[effort][key]) for key in keys] for effort in ranked}

    def paired(a: str | None, b: str | None, comparisons: int) -> Paired:
        return Paired([round(x - y, 12) for x, y in zip(shares[a], shares[b], strict=True)], comparisons)

    # The best in this sample may not be the best in truth, so each effort is set against every other.
    tests = {a: [paired(a, b, len(ranked) - 1) for b in ranked if b != a] for a in ranked}
    gaps = {effort: [test.difference() for test in tests[effort]] for effort in ranked}
    good = [effort for effort in ranked if all(gap.low > -margin for gap in gaps[effort])]
    cheaper = ranked[: ranked.index(good[0])] if good else ranked
    undecided = [effort for effort in cheaper if all(gap.high >= 0 for gap in gaps[effort])]
    advice |= {
        "recommended": good[0] if good else None,
        "decided": bool(good) and not undecided,
        "measure": measure,
        "efforts": [figures[effort] for effort in ranked],
        "steps": [_step(figures[a], figures[b], paired(b, a, 1)) for a, b in pairwise(ranked)],
    }
    if not advice["decided"]:
        advice["more_problems"] = more_problems(_problems_to_decide(tests, gaps, margin), len(keys))
    return advice | {"sentence": _sentence(advice, figures, good, undecided or ranked, margin)}


def _problems_to_decide(
    tests: dict[str | None, list[Paired]], gaps: dict[str | None, list[Difference]], margin: float
) -> int | None:
    """The fewest that would show some effort good enough and each cheaper one worse, if results went on like this."""
    fewest, to_rule_out_cheaper = math.inf, 0.0
    for effort in tests:  # cheapest first
        pairs = list(zip(tests[effort], gaps[effort], strict=True))
        good = max((gap.mean > -margin and test.problems_to_show(-margin)) or math.inf for test, gap in pairs)
        worse = min((gap.mean < 0 and test.problems_to_show(0)) or math.inf for test, gap in pairs)
        fewest = min(fewest, max(good, to_rule_out_cheaper))
        to_rule_out_cheaper = max(to_rule_out_cheaper, worse)
    return None if fewest == math.inf else int(fewest)


def _figures(effort: str | None, problems: ByProblem, keys: list[ProblemKey]) -> dict[str, Any]:
    rows = [row for key in keys for row in problems[key]]
    figures = {"effort": effort, **accuracy([problems[key] for key in keys])}
    figures |= {name: mean_of(rows, name) for name in ("cost_usd", "output_tokens", "latency_s")}
    known = figures["cost_usd"] is not None and figures["accuracy"]
    return figures | {"cost_per_correct_usd": round(figures["cost_usd"] / figures["accuracy"], 10) if known else None}


def _step(lower: dict[str, Any], higher: dict[str, Any], test: Paired) -> dict[str, Any]:
    gain = test.difference()
    step = {"from": lower["effort"], "to": higher["effort"], "gain": gain.mean}
    step |= {"low": round(gain.low, 8), "high": round(gain.high, 8)}
    for name in ("cost_usd", "output_tokens"):
        step[f"extra_{name}"] = None if None in (lower[name], higher[name]) else round(higher[name] - lower[name], 10)
    return step


def _name(effort: str | None) -> str:
    return f"`{effort}`" if effort else "no effort setting"


def _sentence(
    advice: dict[str, Any],
    figures: dict[str | None, Any],
    good: list[str | None],
    undecided: list[str | None],
    margin: float,
) -> str:
    within = f"within {100 * margin:g} points of the best"
    more = f" {would_settle(advice['more_problems'])}" if advice["more_problems"] else ""
    caveat = "" if advice["measure"] else " No cost or token count is known, so efforts are taken in their usual order."
    if advice["decided"]:
        chosen = figures[good[0]]
        cost = f", ${chosen['cost_usd']:.3g} an episode" if chosen["cost_usd"] is not None else ""
        return (
            f"use {_name(good[0])}, the cheapest effort shown to be {within} ({chosen['accuracy']:.1%}{cost}).{caveat}"
        )
    if good:
        doubt = f"{_name(good[0])} is {within}, but the cheaper {_name(undecided[0])} may be too"
        return f"the data cannot yet decide: {doubt}.{more}{caveat}"
    worse = [_name(effort) for effort in figures if effort not in undecided]
    ruled_out = f" Shown to be worse: {', '.join(worse)}." if worse else ""
    candidates = ", ".join(f"{_name(effort)} ({figures[effort]['accuracy']:.1%})" for effort in undecided)
    return f"the data cannot yet decide: none of {candidates} is shown to be {within}.{ruled_out}{more}{caveat}"
