"""The loopback address through which a user's agent reaches its episode's session."""

import json
import re
import secrets
import socket
import socketserver
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from typing import Any

from harness.agents.visit import Refusal, Visit
from harness.errors import EpisodeError
from harness.models import CHAT, RESPONSES
from harness.models.exchange import Exchange

_PROTOCOLS = {protocol.path: protocol for protocol in (RESPONSES, CHAT)}
_AZURE_PREFIX = re.compile(r"^/+openai(?:/v1|/deployments/[^/]+)?")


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


@dataclass(eq=False)
class _Caller:
    connection: socket.socket
    says_it_is_a_retry: bool

    def has_hung_up(self) -> bool:
        self.connection.setblocking(False)
        try:
            return self.connection.recv(1, socket.MSG_PEEK) == b""
        except BlockingIOError:
            return False
        except ConnectionError:
            return True
        finally:
            self.connection.setblocking(True)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Endpoint

    def handle(self) -> None:
        with suppress(ConnectionError):  # the agent may be killed at any moment
            super().handle()

    def do_POST(self) -> None:
        try:
            exchange = self._answer()
        except (Refusal, EpisodeError, ValueError) as error:
            fault = {"message": f"harness: {error}", "type": "invalid_request_error", "code": "harness_refused"}
            self._send(400, "application/json", json.dumps({"error": fault}))
        else:
            self._send(exchange.status, exchange.content_type, exchange.response_text)

    do_GET = do_PUT = do_PATCH = do_DELETE = do_POST

    def _answer(self) -> Exchange:
        visit, prefix = self.server.visit, self.server.prefix
        data = self._read_body()
        if visit is None or not secrets.compare_digest(self.path[: len(prefix)].encode(), prefix.encode()):
            raise Refusal("this address belongs to no running episode")
        path = self.path.removeprefix(prefix).partition("?")[0]
        protocol = _PROTOCOLS.get(_AZURE_PREFIX.sub("", path)) if self.command == "POST" else None
        request = json.loads(data) if protocol else None
        if protocol is None or not isinstance(request, dict):
            raise _unsupported(visit, f"{self.command} {path}")
        if request.get("background"):
            raise _unsupported(visit, f"POST {path} in the background")
        is_retry = self.headers.get("x-stainless-retry-count", "0") != "0"
        return visit.answer(protocol, request, _Caller(self.connection, is_retry))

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


def _unsupported(visit: Visit, call: str) -> Refusal:
    visit.refused.append(call)
    return Refusal(f"{call} is not supported: only POST {' and '.join(_PROTOCOLS)} are")
