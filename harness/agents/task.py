"""What a worker is asked, and how a user's agent fails to answer."""

from collections.abc import Callable
from typing import NamedTuple


class Task(NamedTuple):
    """One question, with its variant. `url` is the endpoint's."""

    question: str
    model: str
    effort: str | None
    prompt: str
    max_turns: int
    url: str


Solve = Callable[[Task], str]


class AgentFailed(Exception):
    """The message says all there is to say, so no traceback is shown."""
