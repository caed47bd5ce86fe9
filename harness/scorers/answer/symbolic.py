"""Comparing two LaTeX expressions with math-verify.

It runs in a process of its own. Its timeouts need the main thread and cannot interrupt a huge
integer power, and a process can always be killed.
"""

import atexit
import math
import re
import threading
from functools import lru_cache
from typing import Any, NamedTuple

from harness.child import Child, ChildDied, serve
from harness.errors import HarnessError

TIME_LIMIT_S = 5
_START_LIMIT_S = 120
_DEEPEST_BRACKETS = 3
_PLAIN_NAME = re.compile(r"(?<![\\a-zA-Z])(sqrt|pi|exp|ln|log|(?:arc)?(?:sin|cos|tan)h?|sec|csc|cot)(?![a-zA-Z])")
_IN_BRACKETS = re.compile(r"(\\sqrt|\^) ?\(((?:[^()]|\([^()]*\))*)\)")
_lock = threading.Lock()
_running: list[Child] = []


class Comparison(NamedTuple):
    """The values are those of formulas with no unknowns, such as `\\ln 2`."""

    equal: bool
    expected_value: float | None
    given_value: float | None


@lru_cache(maxsize=4096)
def compare_formulas(expected: str, given: str) -> Comparison | None:
    """None if one of them cannot be read, or the comparison does not finish in time."""
    with _lock:
        if not _running:
            _start()
        _running[0].send([_latex(expected), _latex(given)])
        try:
            compared = _running[0].receive(TIME_LIMIT_S)
        except (TimeoutError, ChildDied):  # a death here is the system ending a runaway for its memory
            _stop()
            return None
    return Comparison(*compared) if compared else None


def _latex(formula: str) -> str:
    """Plain notation, such as `2 sin(x) * e^(x + 1)`, in the LaTeX that math-verify reads."""
    formula = _PLAIN_NAME.sub(r"\\\1", formula.replace("**", "^"))
    for _ in range(_DEEPEST_BRACKETS):
        formula = _IN_BRACKETS.sub(r"\1{\2}", formula)
    formula = re.sub(r"(\^|\\sqrt ?)(-?\d+(?:\.\d+)?)", r"\1{\2}", formula)
    return formula.replace("≈", "\\approx ")


def _start() -> None:
    _running.append(child := Child(__name__))
    child.send(["1", "1"])
    try:
        child.receive(_START_LIMIT_S)
    except (TimeoutError, ChildDied):
        output = child.output()
        _stop()
        raise HarnessError(f"math-verify, which grades symbolic answers, did not start:\n{output}") from None


@atexit.register
def _stop() -> None:
    while _running:
        _running.pop().close()


def _compare(pair: list[str]) -> list[bool | float | None] | None:
    from math_verify import LatexExtractionConfig, parse, verify

    config = [LatexExtractionConfig()]
    expected, given = (parse(rf"$\boxed{{{text}}}$", config, parsing_timeout=None) for text in pair)
    equal = bool(verify(expected, given, allow_set_relation_comp=True, timeout_seconds=None))
    # What it cannot parse, it returns as text.
    if not equal and any(not parsed or isinstance(parsed[0], str) for parsed in (expected, given)):
        return None
    return [equal, *(_value(parsed[0]) for parsed in (expected, given))]


def _value(expression: Any) -> float | None:
    try:
        value = float(expression.doit()) if expression.is_number else math.nan
    except (AttributeError, TypeError, ValueError, OverflowError):  # a set, a matrix, a complex number
        return None
    return value if math.isfinite(value) else None


if __name__ == "__main__":
    serve(_compare)
