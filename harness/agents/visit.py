"""One episode's calls to the endpoint: which are let through, and what each is answered with."""

import threading
import time

from harness.agents.calls import Caller, Calls, ModelCall
from harness.agents.pacing import Pacer
from harness.agents.terms import Terms
from harness.cassettes.session import Session
from harness.models import Body, Protocol
from harness.models.exchange import Exchange

_LIVE_GAP_S = 0.05


class Refusal(Exception):
    """A call is not passed on. The agent is told why."""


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

    def last_turn_failed(self) -> bool:
        """Whether the present question's last turn was refused, cut off or broken."""
        return self.turns_taken > 0 and _failed(self.session.played[-1])

    def model_failed(self) -> bool:
        """Of calls that were made at once, any may be the one that the agent heard of last."""
        if self.calls.overlapped:
            return any(map(_failed, self.session.played[self._earlier_turns :]))
        return self.last_turn_failed()

    def model_wants_tools(self) -> bool:
        last = self.session.played[-1]
        return not _failed(last) and bool(last.protocol.function_calls(last.response))

    def begin_question(self) -> None:
        self._earlier_turns = len(self.session.played)

    def end_question(self) -> None:
        """Calls that are still in flight belong to this question."""
        self.calls.settle()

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
                call.outcome = self.session.exchange(protocol, self._terms.completed(call.request))
        except Exception as error:
            call.outcome = error
        finally:
            call.ready.set()

    def _check(self, protocol: Protocol, request: Body) -> None:
        if self._over:
            raise Refusal("this episode is over")
        # The session raises its error at this call and every later one, so the agent cannot swallow it.
        self.session.error = self.session.error or self._terms.breach(protocol, request)
        if self.turns_taken >= self._terms.max_turns and not self.session.error:
            self.session.note_unanswered(protocol, request)
            self.hit_turn_limit = True
            raise Refusal(f"the limit of {self._terms.max_turns} turns is reached")


def _failed(exchange: Exchange) -> bool:
    return exchange.protocol.ending(exchange.request, exchange.response) is not None
