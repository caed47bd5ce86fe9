"""The arithmetic in a worked solution: its calculator notes, and the equations of the lines that have none."""

import math
import re
from collections.abc import Iterator

from harness.datasets.solution import UnreadableSolution, parse_solution

_NOTE = re.compile(r"<<([^<>=]+)=[^<>=]+>>")
_EQUATION = re.compile(r"([^=]*)=(?=[\s$]*(\d*\.?\d+))")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_TIMES = re.compile(r"(?<![A-Za-z])[xX](?=\s*[$(]?\.?\d)")
# A slash or a hyphen before a letter belongs to a unit or a word, as in "6 inches/remora".
_TOKEN = re.compile(r"\d*\.?\d+%?|[+*×÷()–−]|[-/](?![A-Za-z])")
_MOST_TOKENS = 30
_LONGEST_LINE = 1000


def steps_of_working(working: str) -> Iterator[str]:
    """An expression for each step, in order."""
    for line in working.splitlines():
        noted = [note for note in _NOTE.findall(line) if _value_of(note) is not None]
        if noted:
            yield from noted
        elif len(line) <= _LONGEST_LINE:
            yield from _steps_in_prose(_NOTE.sub("", line))


def _steps_in_prose(line: str) -> Iterator[str]:
    """`25 cars – 20 cars = 5 cars` as `25–20`. A reading counts only if it gives the result that the line states."""
    for before, result in _EQUATION.findall(_THOUSANDS.sub("", line)):
        tokens = _TOKEN.findall(_TIMES.sub("*", before))[-_MOST_TOKENS:]
        for expression in _readings(tokens):
            value = _value_of(expression)
            if value is not None and math.isclose(value, float(result)):
                yield expression
                break


def _readings(tokens: list[str]) -> Iterator[str]:
    """It is unknown where in the sentence the expression starts, so the longest comes first."""
    for start in range(len(tokens) - 2):
        text = " ".join(tokens[start:])
        yield re.sub(r"([\d.]+)%", r"(\1/100)", text)
        if "%" in text:  # as in `1 / 10 * 100% = 10%`
            yield text.replace("%", "")


def _value_of(expression: str) -> float | None:
    """None unless it is arithmetic with a step in it."""
    try:
        solution = parse_solution(expression)
        value = solution.values[0]
        return float(value) if solution.steps and not isinstance(value, complex) else None
    except (UnreadableSolution, OverflowError):
        return None
