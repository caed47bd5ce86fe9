"""The cassette file: vcrpy's stock JSON, holding each thing once. Stored files depend on every rule here.

A later request is written as its change from an earlier turn. A response leaves out the instructions and the tools
where it only repeats them.

vcrpy's persister writes the files. They are read as plain JSON, which spares replay vcrpy's import and its deep copy
of every response.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.cassettes.servers import Server, address_of
from harness.errors import EpisodeError
from harness.migrations import upgrade_cassette
from harness.models import Body, Protocol, protocol_at
from harness.models.exchange import Exchange
from harness.models.protocol import load_json
from harness.names import digest

FORMAT_VERSION = 2
ECHOED_FIELDS = {"instructions": '"instructions":null', "tools": '"tools":[]'}  # and what is left in their place

_AFTER = "harness_after"  # the turn, from 1, whose request this one changes
_WITHOUT = "harness_without"  # the fields of that request which this one lacks
_ITEMS = "harness_items"  # a slice of that turn's history: its conversation, and then its response's output
_TURNS_TO_LOOK_BACK = 16  # an agent may hold several conversations at once

compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
canonical = json.JSONEncoder(separators=(",", ":"), check_circular=False, sort_keys=True).encode


class CorruptCassette(Exception):
    """The message completes "the cassette ..."."""


class ConflictedCassette(CorruptCassette):
    """Git left it with merge-conflict markers."""


class NewerCassette(CorruptCassette):
    """A later release wrote it, so it must not be recorded over."""


@dataclass(slots=True)
class Cassette:
    """`suite` is the file that recorded it, as a path from the cassette folder. `reply_digest` is the session's.

    Only an empty one has no `server`. One that is not `redacted` may hold secrets and encrypted reasoning.
    """

    exchanges: list[Exchange]
    server: Server | None = None
    suite: str | None = None
    reply_digest: str | None = None
    redacted: bool = True


def read_cassette(path: str | Path) -> list[Exchange] | None:
    """The exchanges in a cassette, or None if there is no such file."""
    cassette = load_cassette(path)
    return cassette.exchanges if cassette else None


def load_cassette(path: str | Path, with_echoes: bool = True) -> Cassette | None:
    """Without its echoes, it reads faster, and is only good for a reader that never looks at a response's text."""
    try:
        with open(path, "rb", buffering=0) as file:
            return parse_cassette(file.read(), with_echoes)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise CorruptCassette(f"cannot be read: {error.strerror}") from None


def parse_cassette(data: bytes, with_echoes: bool = True) -> Cassette:
    try:
        return _cassette(load_json(data), with_echoes)
    except CorruptCassette:
        raise
    except EpisodeError as error:
        raise CorruptCassette("holds a server's fault, and not a model's reply") from error
    except Exception as error:  # any shape of damage costs this one episode and no more
        if data.startswith(b"<<<<<<<") or b"\n<<<<<<<" in data:
            raise ConflictedCassette("has merge-conflict markers") from error
        raise CorruptCassette("is corrupt") from error


def has_right_checksum(data: bytes) -> bool:
    """Whether it is a cassette exactly as it was written. Only the sides of a merge conflict are held to this."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        whole = json.loads(data)
        return bool(whole["metadata"].pop("checksum") == _checksum(whole))
    return False


def _checksum(whole: Body) -> str:
    return digest(compact(whole))[:12]


def _cassette(data: Body, with_echoes: bool) -> Cassette:
    metadata = upgrade_cassette(data.get("metadata") or {})
    if metadata["harness_format"] > FORMAT_VERSION:
        raise NewerCassette("was written by a later release of the harness; upgrade to use it")
    notes = metadata.get("turns") or []
    exchanges: list[Exchange] = []
    echoes = _Echoes()
    for index, interaction in enumerate(data["interactions"]):
        request, response = interaction["request"], interaction["response"]
        protocol, text = protocol_at(request["uri"]), response["body"]["string"]
        packed = load_json(request["body"])
        if protocol is None or request["method"] != "POST" or not isinstance(packed, dict):
            raise ValueError("not a model call")
        status = response["status"]["code"]
        body = protocol.parse(text)
        if status == 200:
            protocol.check(body)
        note = notes[index] if index < len(notes) else {}
        if with_echoes:
            echoes.note(packed)
            text = echoes.put_back(text, note.get("echoes", "").split())
            echoes.note(body)
        exchanges.append(
            Exchange(
                url=request["uri"],
                protocol=protocol,
                request=_unpack_request(packed, protocol, exchanges),
                response_text=text,
                content_type=response["headers"].get("content-type", ["application/json"])[0],
                latency_s=note.get("latency_s"),
                recorded_at=note.get("recorded_at"),
                response=body,
                status=status,
                failed_attempts=note.get("failed_attempts", ()),
                tier=note.get("tier"),
            )
        )
    suite = metadata.get("suite")
    owner = suite if isinstance(suite, str) else None
    server = Server(_base_url(exchanges[-1]), **metadata["server"]) if exchanges else None
    return Cassette(exchanges, server, owner, metadata.get("race"), metadata.get("redacted", True))


def _base_url(exchange: Exchange) -> str:
    return address_of(exchange.url).removesuffix(exchange.protocol.path)


def write_cassette(path: Path, cassette: Cassette) -> None:
    import vcr  # the package first: threads that race to import its parts find them half made

    requests, responses, notes = [], [], []
    echoes = _Echoes()
    for exchange, packed in zip(cassette.exchanges, _pack_requests(cassette.exchanges), strict=True):
        echoes.note(packed)
        text, echoed = echoes.leave_out(exchange.response_text)
        echoes.note(exchange.protocol.parse(text))
        requests.append(
            vcr.request.Request("POST", exchange.url, compact(packed), {"content-type": "application/json"})
        )
        responses.append(
            {
                "status": {"code": exchange.status, "message": "OK" if exchange.status == 200 else "Error"},
                "headers": {"content-type": [exchange.content_type]},
                "body": {"string": text},
            }
        )
        note = {"recorded_at": exchange.recorded_at, "latency_s": exchange.latency_s, "echoes": " ".join(echoed)}
        notes.append(_filled(note | {"failed_attempts": list(exchange.failed_attempts)}))
        if exchange.tier is not None:
            notes[-1]["tier"] = exchange.tier
    metadata = {
        "harness_format": FORMAT_VERSION,
        "suite": cassette.suite,
        "server": _server_fields(cassette.server),
        "race": cassette.reply_digest,
        "turns": notes,
    }
    whole = {"requests": requests, "responses": responses, "metadata": _filled(metadata)}
    vcr.persisters.filesystem.FilesystemPersister.save_cassette(path, whole, _Serializer)


class _Serializer:
    """A vcrpy serializer. It indents less than the stock one for JSON, which reads what it writes."""

    @staticmethod
    def serialize(cassette_dict: Body) -> str:
        cassette_dict["metadata"]["checksum"] = _checksum(cassette_dict)
        return json.dumps(cassette_dict, indent=1) + "\n"


def _server_fields(server: Server | None) -> Body | None:
    """Its address is in the requests."""
    if server is None or server.is_unknown:
        return None
    return _filled({"name": server.name}) | {
        "query": server.query,
        "access": server.access,
        "in_suite": server.in_suite,
    }


def _filled(fields: Body) -> Body:
    return {name: value for name, value in fields.items() if value not in (None, "", [])}


# Holding each thing once


def _pack_requests(exchanges: Sequence[Exchange]) -> list[Body]:
    packed: list[Body] = []
    histories: list[list[str]] = []
    for turn, exchange in enumerate(exchanges):
        request, protocol = exchange.request, exchange.protocol
        items = _conversation(protocol, request)
        texts = [canonical(item) for item in items]
        if turn == 0:
            packed.append(request)
        else:
            base = _most_alike(histories, set(texts))
            change = {_AFTER: base + 1, **_changed_fields(exchanges[base].request, request)}
            if items:
                change[protocol.conversation_field] = _with_slices(items, texts, histories[base])
            packed.append(change)
        histories.append(texts + [canonical(item) for item in _output(exchange)])
    return packed


def _unpack_request(packed: Body, protocol: Protocol, earlier: Sequence[Exchange]) -> Body:
    """The whole request. It shares its parts with the earlier turns."""
    if _AFTER not in packed:
        return packed
    if packed[_AFTER] < 1:
        raise ValueError("turns count from 1")
    base: Exchange = earlier[packed[_AFTER] - 1]
    request = base.request | packed
    for name in (_AFTER, _WITHOUT, *packed.get(_WITHOUT, ())):
        request.pop(name, None)
    if parts := _conversation(protocol, packed):
        history = _conversation(base.protocol, base.request) + _output(base)
        items = request[protocol.conversation_field] = []
        for part in parts:
            if isinstance(part, dict) and _ITEMS in part:
                start, stop = part[_ITEMS]
                items += history[start:stop]
            else:
                items.append(part)
    return request


class _Echoes:
    """The instructions and the tools as they were last spelled out, in a request or in a response."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def note(self, body: Body) -> None:
        for field in ECHOED_FIELDS:
            if body.get(field):
                self._texts[field] = f'"{field}":{compact(body[field])}'

    def leave_out(self, response_text: str) -> tuple[str, list[str]]:
        """The text without its echoes, and which fields they were."""
        fields = []
        for field, echo in self._texts.items():
            if echo in response_text and ECHOED_FIELDS[field] not in response_text:
                response_text = response_text.replace(echo, ECHOED_FIELDS[field])
                fields.append(field)
        return response_text, fields

    def put_back(self, response_text: str, fields: Sequence[str]) -> str:
        for field in reversed(fields):
            response_text = response_text.replace(ECHOED_FIELDS[field], self._texts[field])
        return response_text


def _conversation(protocol: Protocol, request: Body) -> list[Any]:
    items = request.get(protocol.conversation_field)
    return items if isinstance(items, list) else []


def _output(exchange: Exchange) -> list[Any]:
    """What an agent sends back. A stream has none here, since how one is put together may change."""
    if exchange.status != 200 or not exchange.response_text.startswith("{"):
        return []
    return exchange.protocol.model_items(exchange.response)


def _most_alike(histories: list[list[str]], texts: set[str]) -> int:
    newest_first = range(len(histories))[::-1][:_TURNS_TO_LOOK_BACK]
    return max(newest_first, key=lambda turn: len(texts.intersection(histories[turn])))


def _changed_fields(old: Body, new: Body) -> Body:
    changed = {name: value for name, value in new.items() if name not in old or _differs(old[name], value)}
    if dropped := [name for name in old if name not in new]:
        changed[_WITHOUT] = dropped
    return changed


def _differs(old: Any, new: Any) -> bool:
    if old is new:
        return False
    return old != new or canonical(old) != canonical(new)  # Python holds True equal to 1


def _with_slices(items: list[Any], texts: list[str], history: list[str]) -> list[Any]:
    """The items, with a slice for each run of them that the history has."""
    first_place = {text: place for place, text in reversed(list(enumerate(history)))}
    parts: list[Any] = []
    run: list[int] | None = None  # the start and the stop of the last part, if that is a slice
    for item, text in zip(items, texts, strict=True):
        if run and run[1] < len(history) and history[run[1]] == text:
            run[1] += 1
        elif text in first_place:
            run = [first_place[text], first_place[text] + 1]
            parts.append({_ITEMS: run})
        else:
            run = None
            parts.append(item)
    return parts
