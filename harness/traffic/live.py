"""Live calls through the `openai` SDK, with retries. Only recording imports this module.

The SDK's own retries are off. They wait on an empty account, pass an HTML page or a `failed`
response as success, and hide throttling from the limit on calls in flight.
"""

import os
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import httpx2
import openai

from harness.errors import EpisodeError, HarnessError
from harness.traffic import faults
from harness.traffic.exchange import Exchange, timestamp
from harness.traffic.faults import Fault
from harness.traffic.protocols import RESPONSES, Body, Protocol, requested_effort
from harness.traffic.session import encode_request
from harness.traffic.throttle import Throttle

_FIRST_WAIT_S, _LONGEST_WAIT_S, _LONGEST_RETRY_AFTER_S = 0.25, 8, 120
_RETRIES_BEFORE_FIRST_CONTACT = 2
_FAILURES_THAT_STOP_A_MODEL = 5
_SHORTEST_SECRET = 8  # blanking a placeholder key such as "x" would garble the text around it


@dataclass(frozen=True)
class Server:
    base_url: str | None
    key_variable: str | None
    key: str | None = field(repr=False)
    is_default: bool

    @classmethod
    def of(cls, base_url: str | None, api_key_env: str | None) -> "Server":
        """A model with its own `base_url` never gets OPENAI_API_KEY unless it names that variable."""
        url = base_url or os.environ.get("OPENAI_BASE_URL") or None
        variable = api_key_env or (None if base_url else "OPENAI_API_KEY")
        key = os.environ.get(variable, "").strip() if variable else ""
        if not (key.isascii() and key.isprintable()):
            raise HarnessError(f"{variable} holds a line break, or another character that no key has")
        needs_key = bool(api_key_env) or url is None
        return cls(url, variable, key or (None if needs_key else "no-key"), is_default=base_url is None)


class Api:
    """One server. It remembers permanent faults, so that later calls in their scope cost nothing."""

    def __init__(self, server: Server, *, concurrency: int = 64, retries: int = 8, timeout: float = 600) -> None:
        self._server, self._retries, self._concurrency = server, retries, concurrency
        self._client = _connect(server, concurrency, timeout)
        self._url = str(self._client.base_url.copy_with(userinfo=b"", query=None)).rstrip("/")
        self._throttles: dict[str, Throttle] = {}
        self._stopped: dict[tuple[str | None, ...], Fault] = {}
        self._failures_in_a_row: dict[str, int] = {}
        self._contacted = threading.Event()
        if server.key is None:
            self._stopped[()] = Fault(f"{server.key_variable} is not set", "server", "Set it to record.")

    def respond(self, request: Body) -> Body:
        return self.call(RESPONSES, request, encode_request(request)).response

    def call(
        self, protocol: Protocol, request: Body, text: str, label: str = "", permit: Callable[[], None] = lambda: None
    ) -> Exchange:
        """Make one model call. `permit` runs before each attempt, and may raise to forbid it."""
        model, effort = str(request.get("model")), requested_effort(request)
        scopes: dict[str, tuple[str | None, ...]] = {"server": (), "model": (model,), "variant": (label, effort)}
        throttle = self._throttles.setdefault(model, Throttle(self._concurrency))
        attempt = 0
        while True:
            with throttle.slot():
                permit()
                for scope in scopes.values():
                    if stop := self._stopped.get(scope):
                        raise self._error(stop, attempted=attempt > 0 or self._server.key is None)
                result = self._attempt(protocol, request, text)
            if isinstance(result, Exchange):
                throttle.succeeded()
                self._failures_in_a_row[model] = 0
                return result
            if result.throttled:
                throttle.throttled()
            if fault := self._give_up(result, attempt, model):
                if fault.scope != "call":
                    self._stopped.setdefault(scopes[fault.scope], fault)
                raise self._error(fault, attempted=True)
            backoff = min(_LONGEST_WAIT_S, _FIRST_WAIT_S * 2 ** min(attempt, 10)) * random.uniform(0.5, 1)
            time.sleep(max(backoff, result.retry_after))
            attempt += 1

    def _give_up(self, fault: Fault, attempt: int, model: str) -> Fault | None:
        if not fault.transient:
            return fault
        if fault.retry_after > _LONGEST_RETRY_AFTER_S:
            advice = f"The server asks for a wait of {fault.retry_after:.0f} s. Run `harness record` then."
            return replace(fault, scope="model", advice=advice)
        never_reached = fault.scope == "server" and not self._contacted.is_set()
        if attempt < (min(self._retries, _RETRIES_BEFORE_FIRST_CONTACT) if never_reached else self._retries):
            return None
        failures = self._failures_in_a_row[model] = self._failures_in_a_row.get(model, 0) + 1
        if fault.scope == "call" and failures >= _FAILURES_THAT_STOP_A_MODEL:
            fault = replace(fault, scope="model")
        return replace(fault, advice=fault.advice or "Retries did not help. Run `harness record` again later.")

    def _attempt(self, protocol: Protocol, request: Body, text: str) -> Exchange | Fault:
        started = time.perf_counter()
        try:
            # `post` sends the very bytes that are recorded, and skips the SDK's costly type conversion.
            response = self._client.post(
                protocol.path, cast_to=httpx2.Response, content=text.encode(), options={"follow_redirects": False}
            )
        except openai.APIStatusError as error:
            self._contacted.set()
            failed = error.response
            return faults.from_status(
                failed.status_code,
                self._without_key(failed.text, _SHORTEST_SECRET),
                failed.headers,
                requested_effort(request),
            )
        except openai.APIConnectionError as error:
            cause = error.__cause__
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.UnsupportedProtocol):
                advice = "Check that the server is running, and `base_url` or OPENAI_BASE_URL."
                return Fault(f"cannot reach {self._url}: {cause}", "server", advice, transient=True)
            return Fault(f"{error.message.rstrip('.')}: {cause}", transient=True)
        latency = round(time.perf_counter() - started, 4)
        self._contacted.set()
        body_text = self._without_key(response.content.decode(errors="replace"), shortest=20)
        try:
            body = protocol.parse(body_text)
            protocol.check(body)
            protocol.read_turn(request, body)
        except EpisodeError as error:
            return faults.from_failed_body(error.fault, body)
        except (ValueError, TypeError, AttributeError, RecursionError):
            return Fault(f"the reply is not a whole response: {' '.join(body_text.split())[:120]}", transient=True)
        content_type = "application/json" if body_text.lstrip().startswith("{") else "text/event-stream"
        return Exchange(
            self._url + protocol.path, protocol, request, body_text, content_type, latency, timestamp(), body
        )

    def _error(self, fault: Fault, attempted: bool) -> EpisodeError:
        outcome = fault.outcome if attempted or fault.outcome == "unsupported" else "skipped"
        return EpisodeError(outcome, self._without_key(fault.words, _SHORTEST_SECRET), fault.advice)

    def _without_key(self, text: str, shortest: int) -> str:
        """Some servers echo the key, and their words end up in files."""
        key = self._server.key or ""
        return text.replace(key, "[key]") if len(key) >= shortest else text


def _connect(server: Server, concurrency: int, timeout: float) -> openai.OpenAI:
    # The SDK's own client class keeps the environment's proxy and certificate settings.
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=concurrency)
    client = openai.OpenAI(
        api_key=server.key or "no-key",
        base_url=server.base_url,
        max_retries=0,
        timeout=httpx2.Timeout(timeout, connect=min(timeout, 10)),
        http_client=openai.DefaultHttpxClient(limits=limits),
    )
    if not server.is_default:
        # What the SDK read from the environment is meant for the user's OpenAI account.
        client.organization = client.project = client.admin_api_key = None
        client._custom_headers = {}
    return client
