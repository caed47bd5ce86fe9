"""Replaying an agent whose calls raced: it gives the recorded replies, or its cassette is stale.

Requests and responses alone do not fix what such an agent replies. One that sends four calls and takes the
first response to come matches its cassette whichever that is. So the cassette also keeps a digest of its replies.
"""

import hashlib
import json
from collections.abc import Callable

from harness.agents.hosted import Conversation
from harness.agents.pacing import Delay, Pacer
from harness.cassettes.session import Session
from harness.errors import EpisodeError
from harness.models.exchange import Exchange

Play = Callable[[Pacer | None], Conversation]

_UNCHECKED = (
    "the agent sends equal calls at once, and its cassette does not say what it replied then, so its score may "
    "differ from the recorded one. `harness record` adds that, with no API call"
)


def _briefly(_: Exchange) -> float:
    return 0.05


def _as_long_as_it_took(exchange: Exchange) -> float:
    """An agent that gave up on a slow call does so again."""
    return 0.2 + (exchange.latency_s or 0)


_TRIES: tuple[Delay | None, ...] = (None, _briefly, _briefly, _as_long_as_it_took)


def play_as_recorded(play: Play, session: Session, warnings: list[str]) -> Conversation:
    if session.reply_digest:
        conversation = _play_checked(play, session, warnings)
    else:
        conversation = _play_unchecked(play, session, warnings)
    if session.can_record:
        session.reply_digest = _digest(conversation) if conversation.raced else None
    return conversation


def _play_checked(play: Play, session: Session, warnings: list[str]) -> Conversation:
    try:
        conversation = _reproduce(play, session)
    except EpisodeError as error:
        if error.outcome != "stale" or not session.can_record:
            raise
        session.rewind(offline=False)
        conversation = play(Pacer(session.recorded, _briefly))
        has_same_turns = not session.unplayed and len(session.played) == len(session.recorded)
        if has_same_turns and _digest(conversation) != session.reply_digest:
            warnings.append("the agent gave another reply to the same responses, and that is now the recorded one")
        return conversation
    conversation.raced = True  # a replay may be too fast to show it
    return conversation


def _reproduce(play: Play, session: Session) -> Conversation:
    """From the cassette alone, and more slowly at each try."""
    for delay in _TRIES:
        session.rewind(offline=True)
        try:
            conversation = play(Pacer(session.recorded, delay) if delay else None)
            session.check_all_played()
        except EpisodeError as error:
            if error.outcome != "stale" or not session.played:  # timing cannot change a first request
                raise
            failure = error
            continue
        if _digest(conversation) == session.reply_digest:
            return conversation
        failure = EpisodeError(
            "stale",
            "the agent's calls overlap or are equal, and its reply is not the recorded one",
            "Its code has changed, or its reply depends on which of its threads got which response.",
        )
    raise failure


def _play_unchecked(play: Play, session: Session, warnings: list[str]) -> Conversation:
    """Nothing raced, or nothing is recorded yet, or the cassette is from before there were digests."""
    if _has_equal_requests(session.recorded):
        conversation = play(Pacer(session.recorded, _briefly))
        if conversation.overlapped and not session.can_record:
            warnings.append(_UNCHECKED)
        return conversation
    conversation = play(None)
    if not session.can_record and (conversation.overlapped or not _was_played_in_order(session)):
        session.rewind(offline=False)
        return play(Pacer(session.recorded, _briefly))
    return conversation


def _was_played_in_order(session: Session) -> bool:
    return all(played is recorded for played, recorded in zip(session.played, session.recorded, strict=False))


def _has_equal_requests(exchanges: list[Exchange]) -> bool:
    requests = [exchange.request for exchange in exchanges]
    return any(request in requests[:index] for index, request in enumerate(requests))


def _digest(conversation: Conversation) -> str:
    said = [conversation.hit_turn_limit, *(reply.text for reply in conversation.replies)]
    return hashlib.sha256(json.dumps(said).encode()).hexdigest()[:16]
