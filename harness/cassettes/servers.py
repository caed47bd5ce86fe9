"""A recording belongs to its server: which server a model has, and whose recordings it may use."""

import os
import re
from functools import cached_property, lru_cache
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from harness.names import digest
from harness.suite.load import Suite
from harness.suite.models import ModelTable

_USUAL_PORTS = {"http": 80, "https": 443}
_LOOPBACK_PORT = re.compile(r"(?<=://127\.0\.0\.1):\d+|(?<=://localhost):\d+")


class Server(NamedTuple):
    """How a model was reached. `name` is the suite's `server`, and `in_suite` says that the suite gave the address.

    `query` is a digest of the query, which may hold a key. `access` is a digest of the names in `api_key_env` and
    `headers_env`. Each is "" where the suite sets none, and None where a cassette does not say.
    With `any_port`, a loopback address that the environment gives may have another port.
    """

    address: str
    name: str | None = None
    query: str | None = None
    access: str | None = None
    in_suite: bool = False
    any_port: bool = False

    @property
    def id(self) -> str:
        """What the cache keeps its samples under."""
        if self.name:
            return ascii(("named", self.name, self.access))
        return self.address.partition("://")[2] if self.is_unknown else ascii((self.address, self.query, self.access))

    @property
    def is_unknown(self) -> bool:
        """Whether only its address is known."""
        return self.query is None

    @property
    def unnamed(self) -> "Server":
        return self._replace(name=None)

    def could_be(self, other: "Server") -> bool:
        """Whether `other` is reached in the same way, as far as this one is known."""
        is_named_alike = self.name and self.name == other.name
        is_placed_alike = self.address == other.address and self.query in (None, other.query)
        return bool(is_named_alike or is_placed_alike) and self.access in (None, other.access)


@lru_cache(maxsize=64)
def address_of(base_url: str) -> str:
    """One spelling for each address, with no password."""
    parts = urlsplit(base_url)
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(f":{_USUAL_PORTS.get(parts.scheme)}")
    if not host.isascii():
        name, colon, port = host.partition(":")
        host = name.encode("idna").decode() + colon + port
    return f"{parts.scheme}://{host}{unquote(parts.path).rstrip('/')}"


class ModelServer:
    """The server of one model, among those of its suite. `can_call` is false on replay."""

    def __init__(self, table: ModelTable, suite: Suite, can_call: bool) -> None:
        self.table, self._can_call = table, can_call
        self._tables = list({variant.model: variant.table for variant in suite.variants}.values())
        self.server = self._server_of(table)

    def fault_in(self, recorded: Server) -> str | None:
        """Why a recording is not this model's, if it is not."""
        ours = self.server
        if recorded.name and ours.name and recorded.name != ours.name:
            return f"the server changed, `{recorded.name}` -> `{ours.name}`"
        if recorded.could_be(ours):
            return None
        if not ours.name:
            if recorded.address != ours.address and not self._may_be_elsewhere(recorded):
                return f"the server changed, `{recorded.address}` -> `{ours.address}`"
            if recorded.query not in (None, ours.query):
                return "the server's `query` changed"
        # A new `server` key adopts the model's recordings, and a key's variable may be renamed, unless the suite
        # shows that the old and the new are two.
        for other, server in self._others:
            has_moved_away = ours.name and ours.name != server.name and recorded.address != ours.address
            is_left_behind = has_moved_away and not recorded.name and recorded.address == server.address
            if is_left_behind or (self._asks_alike(other) and recorded.could_be(server) and not recorded.is_unknown):
                return f"it was recorded from the server of `{other.label or other.name}`"
        return None

    def completed(self, recorded: Server) -> Server:
        """What a cassette of this model should say. It keeps what it knows of where it came from."""
        ours = self.server
        known = ours._replace(address=recorded.address, in_suite=False) if recorded.is_unknown else recorded
        return known._replace(
            name=ours.name, in_suite=ours.in_suite if known.address == ours.address else known.in_suite
        )

    @cached_property
    def has_rival(self) -> bool:
        """Whether another model sends the same requests to the same address in another way."""
        ours = self.server
        return any(self._asks_alike(t) and s.address == ours.address and s.id != ours.id for t, s in self._others)

    def _may_be_elsewhere(self, recorded: Server) -> bool:
        """An address in the environment differs from one machine to the next. It counts only where it is called."""
        if self.table.base_url or recorded.in_suite:
            return False
        protocol = self.table.protocol
        variables = [protocol.url_variable, protocol.key_variable, *self.table.secret_variables]
        if not self._can_call or not any(map(os.environ.get, variables)):
            return True
        without_ports = {_LOOPBACK_PORT.sub("", server.address) for server in (recorded, self.server)}
        return recorded.any_port and len(without_ports) == 1

    @cached_property
    def _others(self) -> list[tuple[ModelTable, Server]]:
        return [(table, self._server_of(table)) for table in self._tables if table != self.table]

    def _asks_alike(self, other: ModelTable) -> bool:
        return (other.name, other.api) == (self.table.name, self.table.api)

    def _server_of(self, table: ModelTable) -> Server:
        server = _as_written(table)
        # Models that the cache would take for one are told apart by all that is sent.
        twins = [other for other in self._tables if other.name == table.name and _as_written(other).id == server.id]
        if any(_sent(twin) != _sent(table) for twin in twins) and table in twins:
            return server._replace(access=_short_digest([server.access, _sent(table)]))
        return server


def _as_written(table: ModelTable) -> Server:
    key_variable = table.api_key_env
    if not table.base_url and key_variable == table.protocol.key_variable:
        key_variable = None  # it is the one that is used anyway
    access = [key_variable, sorted(table.headers_env.items())] if key_variable or table.headers_env else []
    query = sorted(table.query.items())
    return Server(
        address_of(table.url), table.server, _short_digest(query), _short_digest(access), bool(table.base_url)
    )


def _sent(table: ModelTable) -> object:
    return (address_of(table.url), sorted(table.query.items()), table.tier)


def _short_digest(value: object) -> str:
    return digest(ascii(value))[:12] if value else ""
