"""Answers and solutions that a dataset gives as worked prose, as GSM8K and MATH do."""

import re

from harness.problems.solution import UnreadableSolution, parse_solution

_NOTE = re.compile(r"<<([^<>=]+)=([^<>=]+)>>")
_NUMBER = re.compile(r"\d*\.?\d+")
_WORD = re.compile(r"[^\W\d_]{2,}\s+")
_WORDS_IN_PROSE = 6


def is_prose(solution: object) -> bool:
    return isinstance(solution, str) and ("\\boxed" in solution or len(_WORD.findall(solution)) >= _WORDS_IN_PROSE)


def solution_from_notes(working: str, question: str) -> str | list[str] | None:
    """GSM8K's `<<16-3=13>> ... <<13*2=26>>` as `(16-3)*2`. Steps that no later one uses are listed."""
    given = {float(number) for number in _NUMBER.findall(question.replace(",", ""))}
    expressions: dict[float, str] = {}
    unused: dict[float, str] = {}

    def expand(match: re.Match[str]) -> str:
        number = float(match[0])
        if number in unused or (number in expressions and number not in given):
            unused.pop(number, None)
            return f"({expressions[number]})"
        return match[0]

    for note, _ in _NOTE.findall(working):
        try:
            solution = parse_solution(note)
        except UnreadableSolution:
            continue
        if solution.steps and not isinstance(value := solution.values[0], complex):
            expression = _NUMBER.sub(expand, note.strip())
            expressions[float(value)] = unused[float(value)] = expression
    listed = list(unused.values())
    return listed[0] if len(listed) == 1 else listed or None
