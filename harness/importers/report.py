"""What `harness score` says of the logs that it read."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from harness.importers.episodes import Contents, Unmatched
from harness.importers.matching import Why
from harness.importers.scoring import Scored
from harness.reports.wording import count, listed

UNMATCHED = "unmatched.jsonl"
_SHOWN = 10
_LONGEST_QUESTION = 80


def account(scored: Scored) -> str:
    contents = scored.contents
    calls, episodes = count(contents.model_calls, "model call"), count(len(scored.results), "episode")
    sentences = [f"Read {calls} in {count(contents.logs, 'log')}, and found {episodes}."]
    passed_over = [
        (contents.other_requests, "request", "to neither the Responses nor the Chat Completions API"),
        (contents.other_files, "file", "with no cassette"),
        (scored.retried, "failed attempt", "at a problem that was tried again"),
    ]
    if parts := [f"{count(number, noun)} {rest}" for number, noun, rest in passed_over if number]:
        sentences.append(f"Passed over {'; '.join(parts)}.")
    return " ".join(sentences)


def warnings(scored: Scored) -> list[str]:
    contents = scored.contents
    found = [f"{message}, so it was left out" for message in contents.damaged]
    if contents.unmatched:
        found.append(f"{count(len(contents.unmatched), 'question')} matched no problem. {UNMATCHED} lists them all.")
    if scored.left_out:
        found.append(f"--scored-only left out {count(scored.left_out, 'episode')} that could not be scored.")
    if absent := scored.absent_problems:
        found.append(f"the logs lack {count(len(absent), 'problem')} of the dataset: {listed(absent)}")
    for name, texts in scored.prompts.items():
        if len(texts) > 1:
            found.append(f"{len(texts):,} different texts count as the prompt `{name}`. Reports show the commonest.")
    # The unmatched questions go last, since reports show only the first few warnings.
    return [*found, *scored.dataset_notes, *map(_unmatched_line, contents.unmatched[:_SHOWN])]


def nothing_to_score(scored: Scored) -> str:
    contents = scored.contents
    lines = [f"there is nothing to score. {account(scored)}", *contents.damaged[:_SHOWN]]
    if scored.left_out:
        lines.append(f"--scored-only left out {count(scored.left_out, 'episode')}.")
    if contents.unmatched:
        lines.append(f"{count(len(contents.unmatched), 'question')} matched no problem:")
        lines += [f"  {_unmatched_line(each)}" for each in contents.unmatched[:_SHOWN]]
        lines.append("If the agent puts words around each question, give them, as in --template 'Solve: {question}'.")
    return "\n".join(lines)


def unmatched_file(contents: Contents) -> Iterator[str]:
    return (f"{json.dumps(asdict(each))}\n" for each in contents.unmatched)


def _unmatched_line(unmatched: Unmatched) -> str:
    question = " ".join(unmatched.question.split())
    if len(question) > _LONGEST_QUESTION:
        question = f"{question[:_LONGEST_QUESTION]}…"
    reasons = {
        Why.NO_PROBLEM: "is not in the dataset",
        Why.SEVERAL_PROBLEMS: f"could be any of {listed(unmatched.problems)}",
        Why.OTHER_FOLLOW_UP: f"opens {listed(unmatched.problems)}, and has another follow-up",
    }
    return f'{unmatched.file}, interaction {unmatched.interaction}: "{question}" {reasons[unmatched.why]}'
