"""What reports say of a comparison with the baseline, and of the gate."""

from harness.reports.wording import Detail, Finding, Tone, count, dollars, listed, number, percent, points, would_settle
from harness.stats.compare import Comparison, Comparisons, Shift, Verdict
from harness.stats.gate import Breach, Failure

_TONES: dict[Verdict, Tone] = {Verdict.REGRESSED: "bad", Verdict.INCONCLUSIVE: "open"}
_URGENCY = {Verdict.REGRESSED: 0, Verdict.INCONCLUSIVE: 1}


def comparison_findings(compared: Comparisons) -> list[Finding]:
    found = [Finding("bad", f"{v.name} has no scored problem in common with the baseline.") for v in compared.empty]
    for pair in sorted(compared.comparisons, key=lambda pair: _URGENCY.get(pair.verdict, len(_URGENCY))):
        tone = _TONES.get(pair.verdict, "good")
        found.append(Finding(tone, verdict_sentence(pair, compared.margin), _details(pair), pair.new))
    if added := [variant.name for variant in compared.variants_added]:
        found.append(Finding("open", f"Not in the baseline, so not compared: {listed(added)}."))
    if removed := [variant.name for variant in compared.variants_removed]:
        found.append(Finding("open", f"Only in the baseline: {listed(removed)}."))
    return found


def pair_name(pair: Comparison) -> str:
    return pair.new.name if pair.base == pair.new else f"{pair.new.name} against {pair.base.name}"


def verdict_sentence(pair: Comparison, margin: float) -> str:
    name, problems = pair_name(pair), count(pair.problems, "problem")
    if pair.groups < pair.problems:
        problems += f" in {count(pair.groups, 'group')}"
    before, after = percent(pair.accuracy.base), percent(pair.accuracy.new)
    figures = (
        f"{before} to {after} on {problems} ({points(pair.difference)} points, interval "
        f"{points(pair.low)} to {points(pair.high)}, p = {pair.p_value:.2g})"
    )
    match pair.verdict:
        case Verdict.UNCHANGED:
            return f"{name} is unchanged: the same episodes, {after} on {problems}."
        case Verdict.REGRESSED:
            return f"{name} regressed: accuracy fell from {figures}."
        case Verdict.IMPROVED:
            return f"{name} improved: accuracy rose from {figures}."
        case Verdict.EQUIVALENT:
            return f"{name} is equivalent, within {100 * margin:g} points: accuracy went from {figures}."
        case Verdict.INCONCLUSIVE:
            return f"{name} is inconclusive: accuracy went from {figures}. {_how_to_settle(pair)}"


def _how_to_settle(pair: Comparison) -> str:
    if pair.more_problems:
        return would_settle(pair.more_problems)
    return "With a margin of zero, no number of problems would settle it."


def _details(pair: Comparison) -> tuple[Detail, ...]:
    moved = {"broke": pair.broke, "fixed": pair.fixed}
    left_out = {"added": pair.added, "removed": pair.removed, "edited": pair.edited, "unscored": pair.unscored}
    lines = [Detail(f"{len(names):,} {how}", names) for how, names in moved.items() if names]
    for why, names in left_out.items():
        if names:
            lines.append(Detail(f"Left out, {count(len(names), f'{why} problem')}", names))
    unscored = pair.unscored_episodes
    if unscored.base or unscored.new:
        lines.append(Detail(f"Unscored episodes: {unscored.base:,} in the baseline, {unscored.new:,} now"))
    if causes := _cause_shifts(pair.causes):
        lines.append(Detail(f"Causes: {', '.join(causes)}"))
    if pair.verdict is not Verdict.UNCHANGED and (means := _mean_shifts(pair)):
        lines.append(Detail(f"Each episode: {', '.join(means)}"))
    return tuple(lines)


def _cause_shifts(causes: Shift[dict[str, int]]) -> list[str]:
    """The cause that grew most comes first."""
    counts = {cause: Shift(causes.base.get(cause, 0), causes.new.get(cause, 0)) for cause in causes.base | causes.new}
    moved = [cause for cause, shift in counts.items() if shift.base != shift.new]
    moved.sort(key=lambda cause: counts[cause].base - counts[cause].new)
    return [f"{cause} {counts[cause].base} -> {counts[cause].new}" for cause in moved]


def _mean_shifts(pair: Comparison) -> list[str]:
    means = (
        ("turns", pair.turns, number),
        ("output tokens", pair.output_tokens, number),
        ("cost", pair.cost_usd, dollars),
    )
    return [
        f"{label} {show(shift.base)} -> {show(shift.new)}"
        for label, shift, show in means
        if shift.base is not None and shift.new is not None
    ]


def failure_sentence(failure: Failure) -> str:
    broke = f"{len(failure.problems):,} broke: {listed(failure.problems)}"
    limit = f"{failure.key} = {failure.limit:g}"
    match failure.breach:
        case Breach.REGRESSED:
            return f"it regressed; {broke}"
        case Breach.STRICT:
            return f"the gate is strict, and {broke}"
        case Breach.LOW_ACCURACY:
            return f"its accuracy, {failure.value:.1%}, is below {limit}"
        case Breach.HIGH_MEAN:
            return f"its mean {failure.figure}, {failure.value:.4g}, is above {limit}"
        case Breach.UNKNOWN_MEAN:
            return f"{failure.key} cannot be checked: {failure.figure} is unknown for {failure.value:,} of its episodes"
