"""One episode's calls to the endpoint: which are let through, and what each is answered with."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harness.agents.calls import Caller, Calls, ModelCall
from harness.agents.pacing import Pacer
from harness.errors import EpisodeError
from harness.traffic.exchange import Exchange
from harness.traffic.protocols import Body, Protocol, requested_effort
from harness.traffic.protocols.base import RawCall
from harness.traffic.session import Session
from harness.transcript import Turn

_LIVE_GAP_S = 0.05


class Refusal(Exception):
    """A call is not passed on. The agent is told why."""


@dataclass(frozen=True)
class Terms:
    """What a variant asks of each request. `params` are added to it. `max_turns` is for each question."""

    model: str
    effort: str | None
    params: Mapping[str, Any]
    max_turns: int


class Visit:
    """It lets through only what belongs under the variant's name."""

    def __init__(self, session: Session, terms: Terms, pacer: Pacer | None = None) -> None:
        self.session = session
        self.calls = Calls()
        self.refused: list[str] = []
        self.hit_turn_limit = False
        self._terms, self._pacer = terms, pacer
        self._session_lock = threading.Lock()
        self._over = False
        self._earlier_turns = 0

    @property
    def turns_taken(self) -> int:
        """For the present question."""
        return len(self.session.played) - self._earlier_turns

    def last_turn(self) -> tuple[Turn, list[RawCall]] | None:
        """Of the present question."""
        if not self.turns_taken:
            return None
        last = self.session.played[-1]
        return last.protocol.read_turn(last.request, last.response)

    def begin_question(self) -> None:
        self._earlier_turns = len(self.session.played)

    def end_question(self) -> None:
        """Wait for the calls that the agent sent and did not wait for. They belong to this question."""
        self.calls.wait_for_all()

    def end(self) -> None:
        with self._session_lock:
            self._over = True
        if self._pacer:
            self._pacer.stop()

    def answer(self, protocol: Protocol, request: Body, caller: Caller) -> Exchange:
        if caller.has_hung_up():  # a task that was cancelled as it sent, perhaps in the episode before
            raise Refusal("nobody waits for this call")
        call, is_new = self.calls.join(request, caller)
        try:
            if is_new:
                self._make(call, protocol)
            call.ready.wait()
            if not isinstance(call.outcome, Exchange):
                raise call.outcome or Refusal("the call was interrupted")
            if self.calls.failures_sent_again > self._terms.max_turns:
                self.hit_turn_limit = True
                raise Refusal("the call has failed, and is not made again")
            if self._pacer:
                self._pacer.hold(call.outcome)
            return call.outcome
        finally:
            self.calls.leave(call, caller)

    def _make(self, call: ModelCall, protocol: Protocol) -> None:
        try:
            # One call at a time: a cassette is a sequence, and responses reach the agent in its order.
            with self._session_lock:
                self._check(protocol, call.request)
                if self.session.can_record and (self.calls.overlapped or self.calls.repeated):
                    time.sleep(_LIVE_GAP_S)  # no replay could repeat a race that was a near tie
                call.outcome = self.session.exchange(protocol, self._with_params(call.request))
        except Exception as error:
            call.outcome = error
        finally:
            call.ready.set()

    def _with_params(self, request: Body) -> Body:
        params = self._terms.params
        merged = {**request, **params}
        if "reasoning" in params:
            merged["reasoning"] = (request.get("reasoning") or {}) | params["reasoning"]
        return merged

    def _check(self, protocol: Protocol, request: Body) -> None:
        if self._over:
            raise Refusal("this episode is over")
        # The session raises its error at this call and every later one, so the agent cannot swallow it.
        self.session.error = (
            self.session.error
            or _difference("model", request.get("model"), self._terms.model)
            or _difference("effort", requested_effort(request), self._terms.effort)
        )
        if self.turns_taken >= self._terms.max_turns and not self.session.error:
            self.session.note_unanswered(protocol, request)
            self.hit_turn_limit = True
            raise Refusal(f"the limit of {self._terms.max_turns} turns is reached")


def _difference(what: str, sent: Any, wanted: str | None) -> EpisodeError | None:
    def named(value: Any) -> str:
        return f"the {what} `{value}`" if value else f"no {what}"

    if sent == wanted:
        return None
    fault = f"the agent sent {named(sent)}, and its variant has {named(wanted)}"
    advice = f"Make the agent send the {what} that it is given, or change the suite."
    return EpisodeError("agent_error", fault, advice)
