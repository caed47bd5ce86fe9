"""What a worker is asked, and how a user's agent fails to answer."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Task(NamedTuple):
    """One question, with its variant. `url` is the endpoint's. A follow-up continues the task before it."""

    question: str
    model: str
    effort: str | None
    prompt: str
    max_turns: int
    api: str = "responses"
    url: str = ""
    is_follow_up: bool = False
    keeps_own_effort: bool = False


Solve = Callable[[Task], str]
Message = dict[str, Any]


class AgentFailed(Exception):
    """The message says all there is to say, so no traceback is shown."""

    def __init__(self, message: str, is_setup: bool = True) -> None:
        super().__init__(message)
        self.is_setup = is_setup


class History:
    """The messages of the conversation that a worker is in."""

    def __init__(self) -> None:
        self.messages: list[Message] = []

    def before(self, task: Task) -> list[Message]:
        if not task.is_follow_up:
            self.messages = []
        return list(self.messages)

    def ending_in(self, task: Task) -> list[Message]:
        return [*self.before(task), {"role": "user", "content": task.question}]

    def add(self, task: Task, reply: str) -> None:
        self.messages = [*self.ending_in(task), {"role": "assistant", "content": reply}]


def reply_as_text(reply: object) -> str:
    if not isinstance(reply, str | int | float):
        # Chat Completions gives None for an empty reply.
        raise AgentFailed(f"returned {type(reply).__name__}, not the reply as text", is_setup=reply is not None)
    return str(reply)
