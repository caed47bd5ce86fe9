"""How each prompt differs from the baseline's."""

import difflib
import re
from typing import Literal, NamedTuple

from harness.stats.run import Run

_CONTEXT = 20  # unchanged words that are kept on each side of a change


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
            changes[base, new] = PromptChange(base, new, [], _pieces(before, after), _lines(before, after))
        changes[base, new].variants.append(pair.new.name)
    return list(changes.values())


def _lines(before: str, after: str) -> list[str]:
    return list(difflib.unified_diff(before.split("\n"), after.split("\n"), lineterm="", n=1))[3:]


def _pieces(before: str, after: str) -> list[Piece]:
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
