"""What a process is asked to play, and what is known of an episode while it is played."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from harness.cassettes.session import Session
from harness.errors import EpisodeError
from harness.models.exchange import Exchange, timestamp
from harness.suite.load import Suite
from harness.suite.plan import Episode
from harness.transcript import Reply

Mode = Literal["replay", "record", "dry-run"]


@dataclass(frozen=True)
class Job:
    """All that a process needs to play episodes. `dry-run` is a recording that may call nothing.

    Recordings from before `fresh_since` are made anew.
    """

    suite: Suite
    mode: Mode
    fresh_since: str | None = None
    started: str = field(default_factory=timestamp)

    def is_fresh_enough(self, exchange: Exchange) -> bool:
        return (exchange.recorded_at or "") >= (self.fresh_since or "")


@dataclass(slots=True)
class EpisodeState:
    """What is known of an episode so far, should it end in an error.

    `replies` has one for each question that the agent finished.
    """

    episode: Episode
    cassette: str
    session: Session | None = None
    replies: list[Reply] = field(default_factory=list)
    hit_turn_limit: bool = False
    warnings: list[str] = field(default_factory=list)
    error: EpisodeError | None = None


class AgentRunner(Protocol):
    """Runs an agent on an episode's questions, through its session. Safe to share between threads."""

    def run(self, state: EpisodeState, session: Session) -> None:
        """Fill in the state. EpisodeError if the episode cannot be scored."""

    def close(self) -> None: ...
