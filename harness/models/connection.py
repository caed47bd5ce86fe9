"""One attempt to reach a server, through the `openai` SDK. Only recording imports this module.

The SDK's own retries are off. They wait on an empty account, pass an HTML page or a `failed`
response as success, and hide throttling from the limit on calls in flight.
"""

import email.utils
import json
import math
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote_plus

import httpx2
import openai

from harness.errors import HarnessError
from harness.models.errors import Fault

LARGEST_REPLY_MB = 32
_LARGEST_REPLY = LARGEST_REPLY_MB * 2**20
_LONGEST_CONNECT_S = 10
_NO_KEY = "no-key"
_SHORTEST_SECRET = 8  # blanking a placeholder key such as "x" would garble the text around it
_LONGEST_WORD = 19

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Server:
    """An address, and all that is sent to it beside the request. `unset` names a variable that it lacks."""

    base_url: str | None
    is_default: bool
    unset: str | None
    key: str | None = field(repr=False)
    headers: Pairs = field(repr=False)
    query: Pairs = field(repr=False)

    @classmethod
    def of(
        cls,
        base_url: str | None,
        api_key_env: str | None,
        headers_env: Mapping[str, str] | None = None,
        query: Mapping[str, str] | None = None,
    ) -> "Server":
        """A model with its own `base_url` never gets OPENAI_API_KEY unless it names that variable."""
        headers_env = headers_env or {}
        url = base_url or os.environ.get("OPENAI_BASE_URL") or None
        key_variable = api_key_env or (None if base_url else "OPENAI_API_KEY")
        needed = list(headers_env.values())
        if key_variable and (api_key_env or url is None):
            needed.insert(0, key_variable)
        return cls(
            base_url=url,
            is_default=base_url is None,
            unset=next((variable for variable in needed if not _secret_in(variable)), None),
            key=_secret_in(key_variable) if key_variable else None,
            headers=tuple((name, _secret_in(variable)) for name, variable in headers_env.items()),
            query=tuple((query or {}).items()),
        )

    def secrets(self) -> list[str]:
        """Each as a server might echo it, the longest first."""
        values = [self.key or "", *(value for name, value in self.query if name != "api-version")]
        for _, value in self.headers:
            values += [value, value.rpartition(" ")[2]]  # as in "Bearer KEY"
        forms = {form for value in values for form in (value, quote_plus(value), json.dumps(value)[1:-1])}
        return sorted((form for form in forms if len(form) >= _SHORTEST_SECRET), key=len, reverse=True)


@dataclass(frozen=True)
class Received:
    """A whole HTTP response, with the server's secrets blanked."""

    status: int
    text: str
    latency_s: float
    retry_after: float
    may_retry: bool


class Connection:
    def __init__(self, server: Server, concurrency: int, timeout: float) -> None:
        self._timeout = timeout
        self._client = _connect(server, concurrency, timeout)
        self._options: Any = {"follow_redirects": False, "params": dict(server.query), "headers": _headers(server)}
        self._secrets = server.secrets()
        # A model may write a plain word or number by chance, and what it wrote must stay as it is.
        self._unmistakable = [s for s in self._secrets if len(s) > _LONGEST_WORD or not (s.isalpha() or s.isdigit())]
        self.url = str(self._client.base_url.copy_with(userinfo=b"", query=None)).rstrip("/")

    def post(self, path: str, text: str) -> Received | Fault:
        started = time.perf_counter()
        try:
            # `post` sends the very bytes that it is given, and skips the SDK's costly type conversion.
            response = self._client.post(path, cast_to=httpx2.Response, content=text.encode(), options=self._options)
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            return self._broken_off(error)
        except _TooLarge:
            return _TOO_LARGE
        latency = round(time.perf_counter() - started, 4)
        if len(response.content) > _LARGEST_REPLY:  # it was compressed
            return _TOO_LARGE
        secrets = self._unmistakable if response.status_code == 200 else self._secrets
        return Received(
            status=response.status_code,
            text=_blanked(response.content.decode(errors="replace"), secrets),
            latency_s=latency,
            retry_after=_retry_after(response.headers),
            may_retry=response.headers.get("x-should-retry") != "false",
        )

    def without_secrets(self, text: str) -> str:
        """Some servers echo them, and their words end up in files."""
        return _blanked(text, self._secrets)

    def _broken_off(self, error: openai.APIConnectionError) -> Fault:
        cause = error.__cause__
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.UnsupportedProtocol):
            advice = "Check that the server is running, and `base_url` or OPENAI_BASE_URL."
            return Fault(f"cannot reach {self.url}: {cause}", "server", advice, transient=True)
        if isinstance(cause, httpx2.ReadTimeout):
            advice = "If the model needs longer, raise `request_timeout`. Then run `harness record` again."
            words = f"the request timed out after {self._timeout:g} s"
            return Fault(words, advice=advice, transient=True, may_be_billed=True)
        return Fault(f"{error.message.rstrip('.')}: {cause}", transient=True)


class _TooLarge(Exception):
    pass


_TOO_LARGE = Fault(f"the reply is larger than the limit of {LARGEST_REPLY_MB} MB", may_be_billed=True)


class _BoundedStream(httpx2.SyncByteStream):
    """httpx's timeout starts again with each byte, so a server that drips spaces would never meet it."""

    def __init__(self, stream: Any, deadline: float) -> None:
        self._stream, self._deadline = stream, deadline

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._stream:
            size += len(chunk)
            if size > _LARGEST_REPLY:
                raise _TooLarge
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("the deadline has passed")
            yield chunk

    def close(self) -> None:
        self._stream.close()


def _connect(server: Server, concurrency: int, timeout: float) -> openai.OpenAI:
    def set_deadline(request: httpx2.Request) -> None:
        request.extensions["deadline"] = time.monotonic() + timeout

    def bound(response: httpx2.Response) -> None:
        response.stream = _BoundedStream(response.stream, response.request.extensions["deadline"])

    # The SDK's own client class keeps the environment's proxy and certificate settings.
    http_client = openai.DefaultHttpxClient(
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=concurrency),
        event_hooks={"request": [set_deadline], "response": [bound]},
    )
    client = openai.OpenAI(
        api_key=server.key or _NO_KEY,
        base_url=server.base_url,
        max_retries=0,
        timeout=httpx2.Timeout(timeout, connect=min(timeout, _LONGEST_CONNECT_S)),
        http_client=http_client,
    )
    if not server.is_default:
        # What the SDK read from the environment is meant for the user's OpenAI account.
        client.organization = client.project = client.admin_api_key = None
        client._custom_headers = {}
    return client


def _headers(server: Server) -> dict[str, Any]:
    headers: dict[str, Any] = {name.title(): value for name, value in server.headers}
    if headers and not server.key:
        # The real key is in a header of its own, and a gateway might check the placeholder first.
        headers.setdefault("Authorization", openai.omit)
    return headers


def _secret_in(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise HarnessError(f"{variable} holds a line break, or another character that no key has")
    return value


def _blanked(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[key]")
    return text


def _retry_after(headers: Mapping[str, str]) -> float:
    seconds = _stated_wait(headers)
    return 0 if math.isnan(seconds) else seconds


def _stated_wait(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0
