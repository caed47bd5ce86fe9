"""Telling whether a candidate prompt quotes a tuning problem or its answer."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from harness.datasets.problem import Problem

Phrase = tuple[str, ...]

_TOKEN = re.compile(r"\d+(?:\.\d+)?|[\u3040-\u9fff]|[^\W\d_]+")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_RUN = 7  # words
_BOILERPLATE = 3  # questions that share a run of words with no number in it, such as how to write the answer
_PLAIN_NUMBERS = ("10", "100", "1000")
_BEFORE_AN_ANSWER = [("answer",), ("answer", "is"), ("answer", "with"), ("result", "is"), ("reply",), ("say",)]


class Quotes:
    """What the present prompt already says is no quotation."""

    def __init__(self, problems: Iterable[Problem], present: str) -> None:
        self._phrases: dict[Phrase, str] = {}
        self._numbers: dict[Phrase, str] = {}
        runs: dict[Phrase, list[str]] = defaultdict(list)
        for problem in problems:
            for part in problem.parts:
                words, what = _tokens(part.question), f"the problem {problem.id}"
                for run in set(_runs(words, _RUN)):
                    runs[run].append(what)
                if 3 <= len(words) < _RUN:
                    self._phrases[words] = what
                numbers = _numbers(words)
                if len(numbers) > 1 and any(map(_stands_out, numbers)):
                    self._numbers[numbers] = what
                for answer in part.answer if isinstance(part.answer, list) else filter(None, [part.answer]):
                    self._phrases |= dict.fromkeys(_ways_to_give(_tokens(answer)), f"the answer to {problem.id}")
        self._phrases |= {run: where[0] for run, where in runs.items() if len(where) < _BOILERPLATE or _numbers(run)}
        self._known = set(self._found(present))

    def quoted_in(self, prompt: str) -> str | None:
        return next((what for phrase, what in self._found(prompt) if (phrase, what) not in self._known), None)

    def _found(self, prompt: str) -> Iterator[tuple[Phrase, str]]:
        words = _tokens(re.sub(r"(?m)^\s*\d+[.)]\s", "", prompt))  # the numbers of a list quote nothing
        for tokens, phrases in ((words, self._phrases), (_numbers(words), self._numbers)):
            for size in sorted(set(map(len, phrases)), reverse=True):
                yield from ((run, phrases[run]) for run in _runs(tokens, size) if run in phrases)


def _ways_to_give(answer: Phrase) -> list[Phrase]:
    """An answer such as 2, B or yes is an everyday word, so it counts only where it is called the answer."""
    if len(answer) > 1 or any(map(_stands_out, _numbers(answer))):
        return [answer]
    return [(*before, *answer) for before in _BEFORE_AN_ANSWER if answer]


def _stands_out(number: str) -> bool:
    return len(number) > 1 and number not in _PLAIN_NUMBERS


def _tokens(text: str) -> Phrase:
    return tuple(_TOKEN.findall(_THOUSANDS.sub("", text.casefold())))


def _numbers(tokens: Phrase) -> Phrase:
    return tuple(token for token in tokens if token[0].isdigit())


def _runs(tokens: Phrase, size: int) -> Iterator[Phrase]:
    return (tokens[start : start + size] for start in range(len(tokens) - size + 1))
