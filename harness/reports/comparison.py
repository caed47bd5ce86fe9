"""What reports say of a comparison with the baseline, and how its prompts differ."""

import difflib
import re
from typing import Literal, NamedTuple

from harness.reports.wording import (
    Detail,
    Message,
    Tone,
    as_json,
    at_most_points,
    count,
    dollars,
    listed,
    number,
    percent,
    points,
    would_settle,
)
from harness.stats.compare import Comparison, Comparisons, TagChange, Verdict
from harness.stats.run import Run
from harness.stats.shifts import Shift
from harness.stats.tool_changes import ToolChange
from harness.transcript import Call, describe_call

_URGENCY = {Verdict.REGRESSED: 0, Verdict.INCONCLUSIVE: 1}
_LEAST_SCORE_SHIFT = 0.005
_TOOLS_SHOWN = 3
_LONGEST_RESULT = 120
_SEQUENCES_SHOWN = 3
_LONGEST_SEQUENCE = 150
_CONTEXT = 20  # unchanged words that are kept on each side of a change


def comparison_messages(compared: Comparisons) -> list[Message]:
    found = []
    for pair in sorted(compared.comparisons, key=lambda pair: _URGENCY.get(pair.verdict, len(_URGENCY))):
        found.append(
            Message(_tone(pair, compared.margin), verdict_sentence(pair, compared.margin), _details(pair), pair.new)
        )
    if added := [variant.name for variant in compared.variants_added]:
        found.append(Message("warn", f"Not in the baseline, so not compared: {listed(added)}."))
    return found


def is_open(pair: Comparison) -> bool:
    """Whether it neither shows a fall nor rules one out."""
    return pair.verdict is Verdict.INCONCLUSIVE and pair.ruled_out is None


def stopped_behind(pair: Comparison, margin: float) -> bool:
    """Whether it stopped early while more than the margin down, which is no clean bill of health."""
    return pair.ruled_out is not None and pair.difference < -margin


def _tone(pair: Comparison, margin: float) -> Tone:
    if pair.verdict is Verdict.REGRESSED or pair.fell_with_the_model:
        return "bad"
    return "warn" if is_open(pair) or stopped_behind(pair, margin) or pair.certainly_broke else "good"


def pair_name(pair: Comparison) -> str:
    return pair.new.name if pair.base == pair.new else f"{pair.new.name} against {pair.base.name}"


def verdict_sentence(pair: Comparison, margin: float) -> str:
    sentences = [f"{pair_name(pair)} {_verdict(pair, margin)}."]
    if pair.fell_with_the_model:
        sentences.append("To compare on today's model, re-record the baseline's branch with `harness record --fresh`.")
    elif pair.ruled_out is not None:
        sentences.append(f"It stopped early, with {fall_ruled_out(pair.ruled_out)}.")
    elif pair.more_problems:
        sentences.append(would_settle(pair.more_problems, pair.more_cost_usd))
    elif pair.verdict is Verdict.INCONCLUSIVE:
        sentences.append("With a margin of zero, no number of problems would settle it.")
    if pair.unsure_could_make:
        sentences.append(f"Unsure grades could overturn this, to {' or '.join(pair.unsure_could_make)}.")
    return " ".join(sentences)


def fall_ruled_out(size: float) -> str:
    return f"no fall of more than {at_most_points(size)}" if size > 0 else "any fall ruled out"


def _verdict(pair: Comparison, margin: float) -> str:
    problems = count(pair.problems, "problem")
    before, after = percent(pair.accuracy.base), percent(pair.accuracy.new)
    figures = (
        f"{before} to {after} on {problems} ({points(pair.difference)} points, interval "
        f"{points(pair.low)} to {points(pair.high)}, p = {pair.p_value:.2g})"
    )
    if pair.fell_with_the_model:
        return f"fell from {figures}, and so did the baseline's agent when it was sampled again"
    match pair.verdict:
        case Verdict.UNCHANGED:
            return f"is unchanged: the same episodes, {after} on {problems}"
        case Verdict.REGRESSED:
            return f"regressed: accuracy fell from {figures}"
        case Verdict.IMPROVED:
            return f"improved: accuracy rose from {figures}"
        case Verdict.EQUIVALENT:
            return f"is equivalent, within {100 * margin:g} points: accuracy went from {figures}"
        case Verdict.INCONCLUSIVE:
            in_doubt = is_open(pair) or stopped_behind(pair, margin)
            return f"{'is inconclusive' if in_doubt else 'shows no regression'}: accuracy went from {figures}"


def _details(pair: Comparison) -> tuple[Detail, ...]:
    moved = {
        "certainly broke": pair.certainly_broke,
        "broke": pair.broke,
        "certainly fixed": pair.certainly_fixed,
        "fixed": pair.fixed,
    }
    left_out = {"added": pair.added, "removed": pair.removed, "edited": pair.edited, "unscored": pair.unscored}
    lines = [Detail(f"{len(names):,} {how}", names) for how, names in moved.items() if names]
    lines += [Detail(_tool_change(change)) for change in pair.tool_changes[:_TOOLS_SHOWN]]
    for why, names in left_out.items():
        if names:
            lines.append(Detail(f"Left out, {count(len(names), f'{why} problem')}", names))
    if spared := pair.spared_problems.base:
        lines.append(Detail(f"Left out, {count(spared, 'problem')} that the baseline spared"))
    unscored = pair.unscored_episodes
    if unscored.base or unscored.new:
        lines.append(Detail(f"Unscored episodes: {unscored.base:,} in the baseline, {unscored.new:,} now"))
    shifts = {
        "Tags": [_tag_shift(tag) for tag in pair.by_tag if tag.verdict in (Verdict.REGRESSED, Verdict.IMPROVED)],
        "Causes": _cause_shifts(pair.causes, pair.causes_moved),
        "Each episode": [] if pair.verdict is Verdict.UNCHANGED else _mean_shifts(pair),
        "Scores": _score_shifts(pair.means),
    }
    lines += [Detail(f"{label}: {', '.join(parts)}") for label, parts in shifts.items() if parts]
    for label, sequences in (("new", pair.sequences_new), ("gone", pair.sequences_gone)):
        if sequences:
            lines.append(Detail(f"{count(len(sequences), 'sequence')} {label}: {_sequences(sequences)}"))
    return tuple(lines)


def _tool_change(change: ToolChange) -> str:
    before, after = (as_json(result)[:_LONGEST_RESULT] for result in (change.before, change.after))
    call = describe_call(Call(0, change.tool, change.arguments))
    return (
        f"The tool `{change.tool}` returns something else in {count(change.problems, 'problem')}, of which "
        f"{change.broke:,} broke. In {change.problem}, {call} gave {before}, and now gives {after}"
    )


def _score_shifts(means: dict[str, Shift[float]]) -> list[str]:
    moved = {name: shift for name, shift in means.items() if abs(shift.new - shift.base) >= _LEAST_SCORE_SHIFT}
    return [f"{name} {shift.base:.2f} -> {shift.new:.2f}" for name, shift in moved.items()]


def _sequences(episodes: dict[str, int]) -> str:
    shown = []
    for sequence, times in list(episodes.items())[:_SEQUENCES_SHOWN]:
        text = sequence if len(sequence) <= _LONGEST_SEQUENCE else f"{sequence[:_LONGEST_SEQUENCE]}..."
        shown.append(f"{text or 'no calls'} ({times:,})")
    return "; ".join(shown) + ("; ..." if len(episodes) > _SEQUENCES_SHOWN else "")


def _tag_shift(tag: TagChange) -> str:
    return f"{tag.name} {percent(tag.accuracy.base)} -> {percent(tag.accuracy.new)}"


def _cause_shifts(causes: Shift[dict[str, int]], moved: list[str]) -> list[str]:
    """The cause that grew most comes first."""
    counts = {cause: Shift(causes.base.get(cause, 0), causes.new.get(cause, 0)) for cause in moved}
    ordered = sorted(moved, key=lambda cause: counts[cause].base - counts[cause].new)
    return [f"{cause} {counts[cause].base} -> {counts[cause].new}" for cause in ordered]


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


class Piece(NamedTuple):
    element: Literal["span", "del", "ins"]
    text: str


class PromptChange(NamedTuple):
    """`variants` are the names of those that it applies to."""

    base: str
    new: str
    variants: list[str]
    pieces: list[Piece]
    lines: list[str]  # as a unified diff


def prompt_changes(run: Run) -> list[PromptChange]:
    """A prompt that is the same on both sides, or unknown on one, has none."""
    if not (run.baseline and run.summary.comparison):
        return []
    changes: dict[tuple[str, str], PromptChange] = {}
    for pair in run.summary.comparison.comparisons:
        base, new = pair.base.prompt, pair.new.prompt
        before, after = run.baseline.context.prompts.get(base), run.context.prompts.get(new)
        if before is None or after is None or before == after:
            continue
        if (base, new) not in changes:
            changes[base, new] = PromptChange(base, new, [], word_diff(before, after), line_diff(before, after))
        changes[base, new].variants.append(pair.new.name)
    return list(changes.values())


def line_diff(before: str, after: str) -> list[str]:
    return list(difflib.unified_diff(before.split("\n"), after.split("\n"), lineterm="", n=1))[3:]


def word_diff(before: str, after: str) -> list[Piece]:
    old, new = _words(before), _words(after)
    pieces = []
    for change, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if change == "equal":
            pieces.append(Piece("span", _shortened(new[new_start:new_end])))
        else:
            pieces.append(Piece("del", "".join(old[old_start:old_end])))
            pieces.append(Piece("ins", "".join(new[new_start:new_end])))
    return [piece for piece in pieces if piece.text]


def _words(text: str) -> list[str]:
    """Each with the space that follows it."""
    return re.findall(r"\S+\s*|\s+", text)


def _shortened(words: list[str]) -> str:
    if len(words) > 3 * _CONTEXT:
        words = [*words[:_CONTEXT], "[…] ", *words[-_CONTEXT:]]
    return "".join(words)
