"""Users' own scorers: functions from an episode's results to more columns."""

import copy
import json
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.references import resolve


class Scorer:
    def __init__(self, reference: str, folder: Path) -> None:
        self._reference = reference
        try:
            self._function = resolve(reference, folder)
        except Exception as error:
            raise HarnessError(
                f"the scorer `{reference}` could not be loaded: {type(error).__name__}: {error}"
            ) from None

    def add_columns(self, row: dict[str, Any], solution: Any) -> None:
        try:
            value = self._function(copy.deepcopy({**row, "solution": solution}))
            columns = value if isinstance(value, dict) else {self._reference.replace(":", ".").split(".")[-1]: value}
            columns = json.loads(json.dumps(columns, allow_nan=False))
        except Exception as error:
            raise HarnessError(
                f"the scorer `{self._reference}` failed on problem `{row['problem']}`: {type(error).__name__}: {error}"
            ) from None
        for name in columns.keys() & row.keys():
            raise HarnessError(f"the scorer `{self._reference}` gives `{name}`, which is already a column")
        row |= columns
