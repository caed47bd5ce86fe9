"""Comparing two LaTeX expressions with math-verify.

It runs in a process of its own. Its timeouts need the main thread and cannot interrupt a huge
integer power, and a process can always be killed.
"""

import atexit
import threading
from functools import lru_cache

from harness.child import Child, ChildDied, serve
from harness.errors import HarnessError

TIME_LIMIT_S = 5
_START_LIMIT_S = 120
_lock = threading.Lock()
_running: list[Child] = []


@lru_cache(maxsize=4096)
def equivalent(expected: str, given: str) -> bool | None:
    """None if the comparison does not finish in time."""
    with _lock:
        if not _running:
            _start()
        _running[0].send([expected, given])
        try:
            return bool(_running[0].receive(TIME_LIMIT_S))
        except (TimeoutError, ChildDied):  # a death here is the system ending a runaway for its memory
            _stop()
            return None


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


def _compare(pair: list[str]) -> bool:
    from math_verify import LatexExtractionConfig, parse, verify

    config = [LatexExtractionConfig()]
    expected, given = (parse(rf"$\boxed{{{text}}}$", config, parsing_timeout=None) for text in pair)
    return bool(verify(expected, given, allow_set_relation_comp=True, timeout_seconds=None))


if __name__ == "__main__":
    serve(_compare)
