"""Cassette files, in vcrpy's stock JSON format.

vcrpy writes them, but never patches anything: `use_cassette` patches the whole process, so
concurrent episodes would land in each other's files. They are read as plain JSON, which spares
replay vcrpy's import and its deep copy of every response.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

from harness.cassettes.packing import Echoes, compact, pack_requests, unpack_request
from harness.cassettes.standins import Blobs, all_fit_to_commit
from harness.errors import EpisodeError
from harness.models import Body, protocol_at
from harness.models.exchange import Exchange
from harness.models.protocol import load_json
from harness.secrets import Secrets

FORMAT_VERSION = 2


class CorruptCassette(Exception):
    """The message completes "the cassette ..."."""


class NewerCassette(CorruptCassette):
    """A later release wrote it, so it must not be recorded over."""


@dataclass(slots=True)
class Cassette:
    """`suite` is the file that recorded it, as a path from the cassette folder. `race` is the session's."""

    exchanges: list[Exchange]
    suite: str | None = None
    race: str | None = None
    version: int = FORMAT_VERSION

    def upgraded(self, secrets: Secrets) -> tuple["Cassette", Blobs]:
        """In the present format, and the blobs that were taken out of it."""
        blobs: Blobs = {}
        if self.version == FORMAT_VERSION:
            return self, blobs
        exchanges = all_fit_to_commit(self.exchanges, secrets, blobs)
        return replace(self, exchanges=exchanges, version=FORMAT_VERSION), blobs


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
        conflict = data.startswith(b"<<<<<<<") or b"\n<<<<<<<" in data
        raise CorruptCassette("has merge-conflict markers" if conflict else "is corrupt") from error


def _cassette(data: Body, with_echoes: bool) -> Cassette:
    metadata = data.get("metadata") or {}
    version = metadata.get("harness_format", 1)
    if version > FORMAT_VERSION:
        raise NewerCassette("was written by a later release of the harness; upgrade to use it")
    notes = metadata.get("turns") or []
    exchanges: list[Exchange] = []
    echoes = Echoes()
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
        if with_echoes and version > 1:
            echoes.note(packed)
            text = echoes.put_back(text, note.get("echoes", "").split())
            echoes.note(body)
        exchanges.append(
            Exchange(
                url=request["uri"],
                protocol=protocol,
                request=unpack_request(packed, protocol, exchanges),
                response_text=text,
                content_type=response["headers"].get("content-type", ["application/json"])[0],
                latency_s=note.get("latency_s"),
                recorded_at=note.get("recorded_at"),
                response=body,
                status=status,
            )
        )
    suite = metadata.get("suite")
    return Cassette(exchanges, suite if isinstance(suite, str) else None, metadata.get("race"), version)


def cassette_file(cassette: Cassette) -> str:
    """The text of its file, in the present format."""
    import vcr  # the package first: threads that race to import its parts find them half made

    requests, responses, notes = [], [], []
    echoes = Echoes()
    for exchange, packed in zip(cassette.exchanges, pack_requests(cassette.exchanges), strict=True):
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
        notes.append(_filled(note))
    metadata = {"harness_format": FORMAT_VERSION, "suite": cassette.suite, "race": cassette.race, "turns": notes}
    serializer = SimpleNamespace(serialize=lambda data: json.dumps(data, indent=1) + "\n")
    whole = {"requests": requests, "responses": responses, "metadata": _filled(metadata)}
    return str(vcr.serialize.serialize(whole, serializer))


def _filled(fields: Body) -> Body:
    return {name: value for name, value in fields.items() if value not in (None, "")}
