"""Users' own scorers: functions from an episode's results to more columns."""

import copy
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.references import resolve
from harness.results import RESERVED_NAMES, Result


def load_function(kind: str, reference: str, folder: Path) -> Callable[..., Any]:
    try:
        function = resolve(reference, folder)
    except Exception as error:
        raise HarnessError(f"the {kind} `{reference}` could not be loaded: {type(error).__name__}: {error}") from None
    if not callable(function):
        raise HarnessError(f"the {kind} `{reference}` is a {type(function).__name__}, not a function")
    return function  # type: ignore[no-any-return]


class Scorer:
    def __init__(self, reference: str, folder: Path) -> None:
        self._reference = reference
        self._name = reference.replace(":", ".").split(".")[-1]
        self._function = load_function("scorer", reference, folder)

    def add_scores(self, result: Result, solution: Any) -> None:
        """If the function raises, its score is null, and the result says why."""
        try:
            value = self._function({**result.as_dict(), "solution": copy.copy(solution)})
            scores = value if isinstance(value, dict) else {self._name: value}
            scores = json.loads(json.dumps(scores, allow_nan=False))
        except (Exception, SystemExit) as error:
            failure = f"{type(error).__name__}: {error}"[:300]
            result.scorer_errors = {**(result.scorer_errors or {}), self._reference: failure}
            result.own_scores.setdefault(self._name, None)
            return
        for name, score in scores.items():
            if name in RESERVED_NAMES or result.own_scores.get(name) is not None:
                raise HarnessError(
                    f"the scorer `{self._reference}` gives `{name}`, which is already a column. Rename it."
                )
            result.own_scores[name] = score
