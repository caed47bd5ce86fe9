"""Users' own scorers: functions from an episode's results to more columns."""

import copy
import json
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.references import resolve
from harness.results import Result


class Scorer:
    def __init__(self, reference: str, folder: Path) -> None:
        self._reference = reference
        try:
            self._function = resolve(reference, folder)
        except Exception as error:
            raise HarnessError(
                f"the scorer `{reference}` could not be loaded: {type(error).__name__}: {error}"
            ) from None

    def add_scores(self, result: Result, solution: Any) -> None:
        line = result.as_dict()
        try:
            value = self._function({**line, "solution": copy.copy(solution)})
            columns = value if isinstance(value, dict) else {self._reference.replace(":", ".").split(".")[-1]: value}
            columns = json.loads(json.dumps(columns, allow_nan=False))
        except Exception as error:
            raise HarnessError(
                f"the scorer `{self._reference}` failed on problem `{result.problem}`: {type(error).__name__}: {error}"
            ) from None
        for name in columns.keys() & line.keys():
            raise HarnessError(f"the scorer `{self._reference}` gives `{name}`, which is already a column")
        result.own_scores |= columns
