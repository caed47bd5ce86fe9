"""What happened in an episode, as read from its API traffic."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Call:
    """A tool call. `arguments` is the raw text where that was not JSON.

    `result` is None if no later request carried one, as for the calls of the last turn.
    """

    turn: int
    name: str
    arguments: Any
    result: Any = None

    @property
    def failed(self) -> bool:
        if isinstance(self.result, str):
            return self.result.lstrip().lower().startswith(("error", "an error occurred"))
        return isinstance(self.result, dict) and bool(self.result.get("error"))


@dataclass(slots=True)
class Turn:
    """One model call. A count that the server did not report is None.

    With `broken_call`, the server could not read a call of the model's, or would not take it back.
    `long_cache_write_tokens` are those of `cache_write_tokens` that are kept for 12 hours.
    """

    text: str = ""
    refused: bool = False
    truncated: bool = False
    broken_call: bool = False
    input_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    long_cache_write_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    served_model: str | None = None
    reported_effort: str | None = None
    service_tier: str | None = None
    latency_s: float | None = None
    cost_usd: float | None = None


@dataclass(slots=True)
class Reply:
    """The agent's reply to one question. `last_turn` counts the episode's model calls up to it."""

    text: str
    last_turn: int


@dataclass(slots=True)
class Transcript:
    """`reply` answers the last question that was asked. In a conversation, `earlier` answer those before it."""

    turns: list[Turn] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    tools_offered: list[str] = field(default_factory=list)
    reply: str = ""
    hit_turn_limit: bool = False
    earlier: list[Reply] = field(default_factory=list)
    first_request: dict[str, Any] | None = None

    @property
    def served_model(self) -> str | None:
        """The names that the responses give their model, sorted so that equal sets compare equal."""
        return ", ".join(sorted({turn.served_model for turn in self.turns if turn.served_model})) or None

    def end_with(self, replies: list[Reply], hit_turn_limit: bool) -> None:
        """`replies` are to the questions that were finished. At the turn limit, one more was asked."""
        self.hit_turn_limit = hit_turn_limit
        if hit_turn_limit or not replies:
            self.earlier, self.reply = replies, ""
        else:
            self.earlier, self.reply = replies[:-1], replies[-1].text
