"""One episode's calls to the endpoint: which are let through, and what each is answered with."""

import json
import threading
import time
from collections.abc import Mapping
from typing import Any

from harness.errors import EpisodeError
from harness.traffic.exchange import Exchange
from harness.traffic.protocols import Body, Protocol, requested_effort
from harness.traffic.protocols.base import RawCall
from harness.traffic.session import Session
from harness.transcript import Turn


class Refusal(Exception):
    """A call is not passed on. The agent is told why."""


class Visit:
    """It lets through only what belongs under the variant's name."""

    def __init__(
        self, session: Session, model: str, effort: str | None, params: Mapping[str, Any], max_turns: int
    ) -> None:
        self.session, self.model, self.effort = session, model, effort
        self.params, self.max_turns = dict(params), max_turns
        self.refused: list[str] = []
        self.hit_turn_limit = False
        self._answered: list[tuple[Body, Exchange]] = []
        self._lock = threading.Lock()
        self._over = False
        self._earlier_turns = 0
        self._busy_since: float | None = None
        self._waited = 0.0

    @property
    def waited(self) -> float:
        """Seconds spent on the API's side, which are not the agent's fault."""
        since = self._busy_since
        return self._waited + (time.monotonic() - since if since else 0)

    @property
    def turns_taken(self) -> int:
        """For the present question."""
        return len(self.session.played) - self._earlier_turns

    def last_turn(self) -> tuple[Turn, list[RawCall]] | None:
        """Of the present question."""
        if not self.turns_taken:
            return None
        last = self.session.played[-1]
        return last.protocol.read_turn(json.loads(last.request_text), last.response)

    def begin_question(self) -> None:
        self._earlier_turns = len(self.session.played)

    def end_question(self) -> None:
        """Wait for a call in flight: it is paid for, and belongs to this question."""
        with self._lock:
            pass

    def answer(self, protocol: Protocol, request: Body, is_retry: bool) -> Exchange:
        # One call at a time: a cassette is a sequence, and the same one must come out every time.
        with self._lock:
            if self._over:
                raise Refusal("this episode is over")
            # The agent's client timed out while we were waiting. The answer is already paid for.
            if is_retry and (found := [exchange for sent, exchange in self._answered if sent == request]):
                return found[-1]
            self._check(protocol, request)
            self._busy_since = time.monotonic()
            try:
                exchange = self.session.exchange(protocol, self._with_params(request))
            finally:
                self._waited, self._busy_since = self.waited, None
            self._answered.append((request, exchange))
            return exchange

    def end(self) -> None:
        with self._lock:
            self._over = True

    def _with_params(self, request: Body) -> Body:
        merged = request | self.params
        if "reasoning" in self.params:
            merged["reasoning"] = (request.get("reasoning") or {}) | self.params["reasoning"]
        return merged

    def _check(self, protocol: Protocol, request: Body) -> None:
        # The session raises its error at this call and every later one, so the agent cannot swallow it.
        self.session.error = (
            self.session.error
            or _difference("model", request.get("model"), self.model)
            or _difference("effort", requested_effort(request), self.effort)
        )
        if self.turns_taken >= self.max_turns and not self.session.error:
            self.session.note_unanswered(protocol, request)
            self.hit_turn_limit = True
            raise Refusal(f"the limit of {self.max_turns} turns is reached")


def _difference(what: str, sent: Any, wanted: str | None) -> EpisodeError | None:
    def named(value: Any) -> str:
        return f"the {what} `{value}`" if value else f"no {what}"

    if sent == wanted:
        return None
    fault = f"the agent sent {named(sent)}, and its variant has {named(wanted)}"
    advice = f"Make the agent send the {what} that it is given, or change the suite."
    return EpisodeError("agent_error", fault, advice)
