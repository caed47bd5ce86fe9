"""Reading JSON, which is most of what a replay does."""

import json
from typing import Any

from pydantic_core import from_json


def load_json(text: str | bytes) -> Any:
    """As `json.loads`, in half the time."""
    try:
        return from_json(text)
    except (ValueError, TypeError):  # it refuses deep nesting and half of a surrogate pair, which servers do send
        return json.loads(text)
