"""Keeping the model calls of a user's code on the proxy: its environment, and a guard for clients with a fixed address.

`hide_keys`, `point_clients_at` and `guard` are for a worker process, since they change it for good. They catch
mistakes, and are no sandbox.
"""

import functools
import http.client
import importlib.machinery
import inspect
import json
import os
import re
import socket
import subprocess
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import quote, urlsplit

from harness.models import PROTOCOLS

NO_PROXY_YET = "http://127.0.0.1:0/v1"
# How the paths of model APIs end: OpenAI's, Anthropic's, Gemini's and Vertex's, Bedrock's, Ollama's and Cohere's.
MODEL_PATH = re.compile(
    r"(/responses|/completions?|/embeddings|/v1/messages|/v\d/(chat|embed|rerank|moderations)|/api/(chat|generate|embed)"
    r"|:\w*([gG]enerateContent|[eE]mbedContents?|[pP]redict)|/model/.+/(converse|invoke)[\w-]*)/?$"
)
_DUMMY_KEY = "harness-dummy-key"
_KEYS = {protocol.key_variable for protocol in PROTOCOLS.values()} | {"AZURE_OPENAI_API_KEY"}
_REMOVED = {name for protocol in PROTOCOLS.values() for name in protocol.account_variables} | {
    *("OPENAI_ADMIN_KEY", "OPENAI_CUSTOM_HEADERS", "AZURE_OPENAI_AD_TOKEN", "ANTHROPIC_AUTH_TOKEN")
}
# All are set, or a .env file that the user's code loads could fill in one that leads round the proxy.
_ADDRESSES = {protocol.url_variable for protocol in PROTOCOLS.values()} | {
    "AZURE_OPENAI_ENDPOINT",
    "OPENAI_API_BASE",  # LlamaIndex reads no other, and LangChain prefers it
    "ANTHROPIC_API_URL",  # LangChain's
}
_DEFAULTS = {
    "OPENAI_API_VERSION": "2025-04-01-preview",  # AzureOpenAI() needs one, and the proxy ignores it
    "OPENAI_API_TYPE": "openai",  # given both kinds of key, `openai.responses.create` would refuse to choose
}


def hide_keys(key_variables: Iterable[str]) -> None:
    """`key_variables` hold the keys of the suite's models."""
    for name in _REMOVED:
        os.environ.pop(name, None)
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    os.environ.update(dict.fromkeys([*_KEYS, *key_variables], _DUMMY_KEY))
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{direct},127.0.0.1" if direct else "127.0.0.1"


def point_clients_at(url: str) -> None:
    os.environ.update(dict.fromkeys(_ADDRESSES, url))


def outside_call(method: str, url: str, allowed: Collection[str]) -> str | None:
    """The address, if this may be a model call to a host that is not allowed. A CONNECT hides what it carries."""
    parts = urlsplit(url)
    server = parts.netloc.rpartition("@")[2]
    if server in allowed or parts.hostname in allowed:
        return None
    if method == "CONNECT" or (method.upper() == "POST" and MODEL_PATH.search(parts.path)):
        return f"{parts.scheme}://{server}{parts.path}"  # a query or a password may be a key
    return None


class CallBlocked(BaseException):
    """No Exception, which an SDK would wait and retry on."""


def guard(proxy_url: str, allow_hosts: Collection[str], blocks: bool) -> None:
    """Tell the proxy of each model call that goes round it, and stop the call if `blocks`.

    Call it before the user's code loads. The proxy keeps the addresses, so that they outlast a crash or a hang.
    """
    proxy = urlsplit(proxy_url)
    allowed = [proxy.netloc, *allow_hosts]

    def check(method: str, url: str) -> None:
        if not url.startswith(proxy_url) and (address := outside_call(method, url, allowed)):
            with suppress(OSError), socket.create_connection((proxy.hostname, proxy.port or 0)) as connection:
                connection.sendall(f"POST {quote(address, safe=':/[]%@')} HTTP/1.1\r\n\r\n".encode())
                connection.recv(1)
            if blocks:
                raise CallBlocked(address)

    _watch_http_libraries(check)
    if blocks:
        _route_other_programs(f"http://{proxy.netloc}", allowed)


def _watch_http_libraries(check: Callable[[str, str], None]) -> None:
    def check_http_client(connection: Any, method: str, url: str, *_: object, **__: object) -> None:
        """urllib, requests and boto3 send through it. With an HTTP proxy, the server's name is not its `host`."""
        scheme = "https" if connection.default_port == http.client.HTTPS_PORT else "http"
        server = getattr(connection, "_tunnel_host", None) or f"{connection.host}:{connection.port}"
        check(method, f"{scheme}://{server}{url}" if url.startswith("/") else url)

    def check_httpx(_: object, request: Any) -> None:
        check(request.method, str(request.url))

    def patch(library: ModuleType) -> None:
        if library.__name__ == "aiohttp":
            _call_before(library.ClientRequest, "__init__", lambda _, method, url, **__: check(method, str(url)))
        else:
            _call_before(library.HTTPTransport, "handle_request", check_httpx)
            _call_before(library.AsyncHTTPTransport, "handle_async_request", check_httpx)

    _call_before(http.client.HTTPConnection, "putrequest", check_http_client)
    sys.meta_path.insert(0, _PatchOnImport(patch))
    for name in sys.modules.keys() & _PatchOnImport.MODULES:
        patch(sys.modules[name])


def _route_other_programs(proxy: str, allowed: list[str]) -> None:
    """Make the proxy the HTTP proxy of subprocesses and of native libraries, whose calls cannot be watched."""
    variables = {"http_proxy": proxy, "https_proxy": proxy, "all_proxy": proxy, "no_proxy": ",".join(allowed)}
    variables |= {name.upper(): value for name, value in variables.items()}
    variables["HARNESS_OFFLINE"] = json.dumps({"proxy": proxy, "allowed": allowed, "path": MODEL_PATH.pattern})
    script = json.dumps(str(Path(__file__).with_name("offline.cjs")), ensure_ascii=False)

    def added_to(environment: Any) -> dict[str, str]:
        return variables | {"NODE_OPTIONS": f"{environment.get('NODE_OPTIONS', '')} --require {script}".lstrip()}

    for name, value in added_to(os.environ).items():
        os.putenv(name, value)  # not `os.environ`: Python's own clients are watched, and their tools may use HTTPS
    start = subprocess.Popen.__init__
    signature = inspect.signature(start)

    @functools.wraps(start)
    def start_guarded(*args: Any, **kwargs: Any) -> None:
        call = signature.bind(*args, **kwargs)
        given = os.environ if call.arguments.get("env") is None else call.arguments["env"]
        call.arguments["env"] = {**given, **added_to(given)}
        start(*call.args, **call.kwargs)

    subprocess.Popen.__init__ = start_guarded  # type: ignore[method-assign]


def _call_before(owner: type, name: str, check: Callable[..., None]) -> None:
    method = getattr(owner, name)

    @functools.wraps(method)
    def checked(*args: Any, **kwargs: Any) -> Any:
        check(*args, **kwargs)
        return method(*args, **kwargs)

    setattr(owner, name, checked)


class _PatchOnImport:
    """To import each HTTP library in order to patch it would slow every worker's start."""

    MODULES = ("httpx", "httpx2", "aiohttp")

    def __init__(self, patch: Callable[[ModuleType], None]) -> None:
        self._patch = patch

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name in self.MODULES else None
        if spec and spec.loader:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: execute(module) or self._patch(module)
        return spec
