"""The calls that an agent makes in one episode. Each is made once, however often it is sent."""

import threading
import time
import typing
from dataclasses import dataclass, field

from harness.models import Body
from harness.models.exchange import Exchange


class Caller(typing.Protocol):
    """The agent's end of one HTTP request."""

    @property
    def says_it_is_a_retry(self) -> bool: ...

    def has_hung_up(self) -> bool: ...


@dataclass(eq=False)
class ModelCall:
    """`caller` waits for it. Once `ready` is set, it has its `outcome`."""

    request: Body
    caller: Caller | None
    outcome: Exchange | Exception | None = None
    delivered: bool = False
    ready: threading.Event = field(default_factory=threading.Event)

    @property
    def is_abandoned(self) -> bool:
        return not self.delivered and (self.caller is None or self.caller.has_hung_up())

    @property
    def showed_a_failure(self) -> bool:
        return self.delivered and isinstance(self.outcome, Exchange) and self.outcome.status != 200


class Calls:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self.overlapped = False
        self.repeated = False
        self.failures_sent_again = 0
        self._was_given_up_on = False
        self._calls: list[ModelCall] = []
        self._lock = threading.Lock()
        self._waiting = 0
        self._waiting_since = self._waited = 0.0

    @property
    def waited(self) -> float:
        """The seconds in which some caller waited."""
        with self._lock:
            return self._waited + (time.monotonic() - self._waiting_since if self._waiting else 0)

    @property
    def raced(self) -> bool:
        """Whether what the agent did may depend on when its responses came.

        Equal calls count even if they did not overlap, since a fast server hides that they were sent together.
        """
        return self.overlapped or self.repeated or self._was_given_up_on

    def join(self, request: Body, caller: Caller) -> tuple[ModelCall, bool]:
        """The call that answers this request, and whether it is a new one. `leave` must follow."""
        with self._lock:
            if not self._waiting:
                self._waiting_since = time.monotonic()
            self._waiting += 1
            equal = [call for call in self._calls if call.request == request]
            if earlier := self._sent_again(equal, caller):
                earlier.caller = caller
                return earlier, False
            self.repeated |= bool(equal)
            self.overlapped |= not all(call.delivered for call in self._calls)
            self._calls.append(ModelCall(request, caller))
            return self._calls[-1], True

    def leave(self, call: ModelCall, caller: Caller) -> None:
        with self._lock:
            call.delivered |= not caller.has_hung_up()
            if call.caller is caller:
                call.caller = None
            self._waiting -= 1
            if not self._waiting:
                self._waited += time.monotonic() - self._waiting_since

    def settle(self) -> None:
        """The agent has replied. Wait for the calls that it did not wait for."""
        self._was_given_up_on |= not all(call.delivered for call in self._calls)
        for call in self._calls:  # it takes in those that arrive meanwhile
            call.ready.wait()

    def _sent_again(self, equal: list[ModelCall], caller: Caller) -> ModelCall | None:
        """Which of the equal calls this one repeats. With none, it asks for another sample."""
        for call in equal:
            if call.is_abandoned:  # its client timed out, and the response is paid for
                return call
            if call.showed_a_failure:  # to sample until the model passes would hide its failure
                self.failures_sent_again += 1
                return call
        return equal[-1] if equal and caller.says_it_is_a_retry else None
