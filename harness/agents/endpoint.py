"""The loopback address through which a user's agent reaches its episode's session."""

import json
import secrets
import socketserver
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

from harness.errors import EpisodeError
from harness.traffic.exchange import Exchange
from harness.traffic.protocols import CHAT, RESPONSES, Body, Protocol, requested_effort
from harness.traffic.session import Session

_PROTOCOLS = {protocol.path: protocol for protocol in (RESPONSES, CHAT)}


class Refusal(Exception):
    pass


class Visit:
    """One episode's use of an endpoint. It lets through only what belongs under the variant's name."""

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
        self._busy_since: float | None = None
        self._waited = 0.0

    @property
    def waited(self) -> float:
        """Seconds spent on the API's side, which are not the agent's fault."""
        since = self._busy_since
        return self._waited + (time.monotonic() - since if since else 0)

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
        sent = {"model": request.get("model"), "effort": requested_effort(request)}
        for what, wanted in (("model", self.model), ("effort", self.effort)):
            if sent[what] != wanted and not self.session.error:
                got, expected = (f"the {what} `{value}`" if value else f"no {what}" for value in (sent[what], wanted))
                advice = (
                    f"Make the agent use the `{what}` or HARNESS_{what.upper()} that it is given, or change the suite."
                )
                self.session.error = EpisodeError(
                    "agent_error", f"the agent sent {got}, and its variant has {expected}", advice
                )
        if len(self.session.played) >= self.max_turns and not self.session.error:
            self.session.note_unanswered(protocol, request)
            self.hit_turn_limit = True
            raise Refusal(f"the limit of {self.max_turns} turns is reached")


class Endpoint(socketserver.ThreadingTCPServer):
    """Its address holds a secret, so that no other program on the machine can spend the key."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.visit: Visit | None = None
        self.renew_address()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def renew_address(self) -> None:
        self.prefix = f"/{secrets.token_hex(16)}/v1"

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}{self.prefix}"

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Endpoint

    def handle(self) -> None:
        with suppress(ConnectionError):  # the agent may be killed at any moment
            super().handle()

    def do_POST(self) -> None:
        visit, prefix = self.server.visit, self.server.prefix
        try:
            data = self._read_body()
            if visit is None or not secrets.compare_digest(self.path[: len(prefix)].encode(), prefix.encode()):
                raise Refusal("this address belongs to no running episode")
            path = self.path[len(prefix) :].partition("?")[0]
            protocol = _PROTOCOLS.get(path) if self.command == "POST" else None
            request = json.loads(data) if protocol else None
            if protocol is None or not isinstance(request, dict) or request.get("background"):
                visit.refused.append(f"{self.command} {path}{' in the background' * isinstance(request, dict)}")
                raise Refusal(f"{visit.refused[-1]} is not supported: only POST {' and '.join(_PROTOCOLS)} are")
            exchange = visit.answer(protocol, request, self.headers.get("x-stainless-retry-count", "0") != "0")
        except (Refusal, EpisodeError, ValueError) as error:
            body = {
                "error": {"message": f"harness: {error}", "type": "invalid_request_error", "code": "harness_refused"}
            }
            self._send(400, "application/json", json.dumps(body))
        else:
            self._send(200, exchange.content_type, exchange.response_text)

    do_GET = do_PUT = do_PATCH = do_DELETE = do_POST

    def _read_body(self) -> bytes:
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            return self.rfile.read(max(0, int(self.headers.get("content-length", 0))))
        chunks = []
        while size := int(self.rfile.readline().split(b";")[0], 16):
            chunks.append(self.rfile.read(size + 2)[:size])
        self.rfile.readline()
        return b"".join(chunks)

    def _send(self, status: int, content_type: str, text: str) -> None:
        body = text.encode(errors="replace")
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.send_header("x-should-retry", "false")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged: their path holds the secret."""
