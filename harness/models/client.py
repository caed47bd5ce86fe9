"""Live calls: acting on each error as `blame` says. Only recording imports this module."""

import json
import random
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace

from harness.errors import EpisodeError
from harness.models import RESPONSES, Body, Protocol, requested_effort
from harness.models.connection import Connection, Received, Server
from harness.models.errors import Asked, Failure, Fault, ServerError, as_stored, blame, read_error
from harness.models.exchange import Exchange, timestamp
from harness.models.retries import REJECTIONS_THAT_STOP, Probation, Throttle
from harness.outcomes import Outcome

_FIRST_WAIT_S, _LONGEST_WAIT_S, _LONGEST_RETRY_AFTER_S = 0.25, 8, 120
_RETRIES_BEFORE_FIRST_CONTACT = 2
_MOST_TIMEOUTS = 3  # the server may finish each, and bill it
_FAILURES_THAT_STOP_A_MODEL = 5


def _nothing() -> None:
    pass


@dataclass(frozen=True)
class Caller:
    """On whose behalf a call is made. `effort` is the name of the variant's, however it is sent.

    `permit` runs before each attempt, and may raise to forbid it. `on_lost` runs after each attempt
    that the server may bill although no reply was kept.
    """

    variant: Hashable
    effort: str | None
    tier: str | None = None
    permit: Callable[[], None] = _nothing
    on_lost: Callable[[], None] = _nothing


@dataclass
class _Tries:
    """The failed attempts of one call."""

    failed: int = 0
    lost: int = 0
    began: float = field(default_factory=time.monotonic)


class Api:
    """One server. It remembers lasting faults, so that later calls in their scope cost nothing."""

    def __init__(self, server: Server, *, concurrency: int = 64, retries: int = 8, timeout: float = 600) -> None:
        self._server, self._retries, self._concurrency, self._timeout = server, retries, concurrency, timeout
        self._connection = Connection(server, concurrency, timeout)
        self.url = self._connection.url
        self._throttles: dict[str, Throttle] = {}
        self._probations: dict[tuple[Hashable, bool], Probation] = {}
        self._stopped: dict[Hashable, Fault] = {}
        self._failures_in_a_row: dict[str, int] = {}
        self._contacted = False

    def respond(self, request: Body, protocol: Protocol = RESPONSES) -> Body:
        """One call outside any suite."""
        effort = requested_effort(request)
        caller = Caller((request.get("model"), effort), effort)
        return self.call(protocol, request, json.dumps(request), caller).response

    def call(self, protocol: Protocol, request: Body, text: str, caller: Caller) -> Exchange:
        """Make one model call. The exchange's status is other than 200 only if the model is to blame."""
        if self._server.unset:
            raise EpisodeError(Outcome.API_ERROR, f"{self._server.unset} is not set", "Set it to record.")
        asked = protocol.asked(request, caller.effort)
        probation = self.probation(caller.variant, asked.is_first_turn)
        with probation.call() as hopeless:
            if hopeless:
                advice = (
                    f"The first {REJECTIONS_THAT_STOP} such calls were all rejected, so the variant was stopped. "
                    f"{hopeless.advice or 'Correct its [[models]] table or the tools.'}"
                )
                self._stopped.setdefault(("variant", caller.variant), replace(hopeless, advice=advice))
            result = self._keep_trying(protocol, request, text, caller, asked)
            if isinstance(result, Exchange):
                probation.accepted()
                return result
            if not result.transient:
                probation.rejected(result)
            raise self._error(result, attempted=True)

    def probation(self, variant: Hashable, is_first_turn: bool) -> Probation:
        """Later turns have one of their own, since a server may take every question and no history."""
        return self._probations.setdefault((variant, is_first_turn), Probation())

    def _keep_trying(
        self, protocol: Protocol, request: Body, text: str, caller: Caller, asked: Asked
    ) -> Exchange | Fault:
        model = str(request.get("model"))
        scopes = {"server": None, "model": model, "variant": caller.variant}
        throttle = self._throttles.setdefault(model, Throttle(self._concurrency))
        sent = json.dumps(request | {"service_tier": caller.tier}) if caller.tier else text
        tries = _Tries()
        while True:
            with throttle.slot():
                caller.permit()
                for scope in scopes.items():
                    if stop := self._stopped.get(scope):
                        raise self._error(stop, attempted=tries.failed > 0)
                received = self._connection.post(protocol.path, sent)
            result = received if isinstance(received, Fault) else self._read(protocol, request, received, asked)
            if isinstance(result, Exchange):
                throttle.succeeded()
                self._failures_in_a_row[model] = 0
                return result

            tries.failed += 1
            if result.may_be_billed:
                tries.lost += 1
                caller.on_lost()
            waits_for_capacity = result.no_capacity and "flex" in (caller.tier, request.get("service_tier"))
            if result.throttled and not waits_for_capacity:
                throttle.throttled()
            if not self._may_try_again(result, tries, waits_for_capacity):
                fault = self._given_up(result, model, waits_for_capacity)
                if fault.scope != "call":
                    self._stopped.setdefault((fault.scope, scopes[fault.scope]), fault)
                return fault
            backoff = min(_LONGEST_WAIT_S, _FIRST_WAIT_S * 2 ** min(tries.failed - 1, 10)) * random.uniform(0.5, 1)
            time.sleep(max(backoff, result.retry_after))

    def _may_try_again(self, fault: Fault, tries: _Tries, waits_for_capacity: bool) -> bool:
        if not fault.transient or fault.retry_after > _LONGEST_RETRY_AFTER_S or tries.lost >= _MOST_TIMEOUTS:
            return False
        if waits_for_capacity and time.monotonic() - tries.began < self._timeout:
            return True
        if fault.scope == "server" and not self._contacted:
            return tries.failed <= min(self._retries, _RETRIES_BEFORE_FIRST_CONTACT)
        return tries.failed <= self._retries

    def _given_up(self, fault: Fault, model: str, waited_for_capacity: bool) -> Fault:
        """The fault, with what it stops now that the call has failed for good."""
        if not fault.transient:
            return fault
        if fault.retry_after > _LONGEST_RETRY_AFTER_S:
            advice = f"The server asks for a wait of {fault.retry_after:.0f} s. Run `harness record` then."
            return replace(fault, scope="model", advice=advice)
        if waited_for_capacity:
            advice = "The flex tier has no capacity. Run `harness record` later, or without `tier` at the full price."
            return replace(fault, scope="model", advice=advice)
        failures = self._failures_in_a_row[model] = self._failures_in_a_row.get(model, 0) + 1
        if fault.scope == "call" and failures >= _FAILURES_THAT_STOP_A_MODEL:
            fault = replace(fault, scope="model")
        return replace(fault, advice=fault.advice or "Retries did not help. Run `harness record` again later.")

    def _read(self, protocol: Protocol, request: Body, received: Received, asked: Asked) -> Exchange | Fault:
        self._contacted = True
        status, body_text = received.status, received.text
        error: ServerError | None
        if status == 200:
            try:
                body = protocol.parse(body_text)
                error = protocol.error_in(body)
                if error is None:
                    protocol.read_turn(request, body)  # what cannot be read must never be recorded
            except (ValueError, TypeError, AttributeError, RecursionError):
                shown = " ".join(body_text[:10_000].split())[:120]
                return Fault(f"the reply is not a whole response: {shown}", transient=True)
        else:
            error = read_error(status, body_text)

        if error:
            verdict = blame(error, asked, received.retry_after, received.may_retry)
            if not isinstance(verdict, Failure):
                return verdict
            status, body_text = _stored_failure(error, received)
            body = json.loads(body_text)
        return Exchange(
            url=self.url + protocol.path,
            protocol=protocol,
            request=request,
            response_text=body_text,
            content_type="application/json" if body_text.lstrip().startswith("{") else "text/event-stream",
            latency_s=received.latency_s,
            recorded_at=timestamp(),
            response=body,
            status=status,
        )

    def _error(self, fault: Fault, attempted: bool) -> EpisodeError:
        outcome = fault.outcome if attempted or fault.outcome is Outcome.UNSUPPORTED else Outcome.SKIPPED
        return EpisodeError(outcome, self._connection.without_secrets(fault.words), fault.advice)


def _stored_failure(error: ServerError, received: Received) -> tuple[int, str]:
    """The status and body to record. An error inside a 200 becomes an ordinary one, on which any SDK raises."""
    if received.status != 200:
        return received.status, as_stored(received.text)
    status = 400 if error.status == 200 else error.status
    return status, json.dumps({"error": {"message": error.message, "code": " ".join(sorted(error.codes)) or None}})
