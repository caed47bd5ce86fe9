"""Cassette files, in vcrpy's stock JSON format. This is the only module that knows vcrpy.

vcrpy writes them, but never patches anything: `use_cassette` patches the whole process, so
concurrent episodes would land in each other's files. They are read as plain JSON, which spares
replay vcrpy's import and its deep copy of every response.
"""

import json
from pathlib import Path
from types import SimpleNamespace

from harness.files import write_whole
from harness.traffic.exchange import Exchange
from harness.traffic.protocols import Body, protocol_at

FORMAT_VERSION = 1


class CorruptCassette(Exception):
    """The message completes "the cassette ..."."""


class NewerCassette(CorruptCassette):
    """A later release wrote it, so it must not be recorded over."""


def read_cassette(path: str | Path) -> list[Exchange] | None:
    """The exchanges in a cassette, or None if there is no such file."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise CorruptCassette(f"cannot be read: {error.strerror}") from None
    try:
        return _exchanges(json.loads(data))
    except CorruptCassette:
        raise
    except Exception as error:  # any shape of damage costs this one episode and no more
        conflict = data.startswith(b"<<<<<<<") or b"\n<<<<<<<" in data
        raise CorruptCassette("has merge-conflict markers" if conflict else "is corrupt") from error


def _exchanges(cassette: Body) -> list[Exchange]:
    metadata = cassette.get("metadata") or {}
    if metadata.get("harness_format", FORMAT_VERSION) > FORMAT_VERSION:
        raise NewerCassette("was written by a later release of the harness; upgrade to use it")
    timings = metadata.get("turns") or []
    exchanges = []
    for index, interaction in enumerate(cassette["interactions"]):
        request, response = interaction["request"], interaction["response"]
        protocol, text = protocol_at(request["uri"]), response["body"]["string"]
        if protocol is None or request["method"] != "POST":
            raise ValueError("not a model call")
        status = response["status"]["code"]
        body = protocol.parse(text)
        if status == 200:
            protocol.check(body)
        timing = timings[index] if index < len(timings) else {}
        exchanges.append(
            Exchange(
                url=request["uri"],
                protocol=protocol,
                request=dict(json.loads(request["body"])),
                response_text=text,
                content_type=response["headers"].get("content-type", ["application/json"])[0],
                latency_s=timing.get("latency_s"),
                recorded_at=timing.get("recorded_at"),
                response=body,
                status=status,
            )
        )
    return exchanges


def write_cassette(path: Path, exchanges: list[Exchange], scratch: Path, indented: bool = True) -> None:
    """Indenting costs more than all the rest, so a file that nobody will read goes without."""
    import vcr  # the package first: threads that race to import its parts find them half made

    cassette = {
        "requests": [
            vcr.request.Request("POST", e.url, e.request_text, {"content-type": "application/json"}) for e in exchanges
        ],
        "responses": [
            {
                "status": {"code": e.status, "message": "OK" if e.status == 200 else "Error"},
                "headers": {"content-type": [e.content_type]},
                "body": {"string": e.response_text},
            }
            for e in exchanges
        ],
        "metadata": {
            "harness_format": FORMAT_VERSION,
            "turns": [{"recorded_at": e.recorded_at, "latency_s": e.latency_s} for e in exchanges],
        },
    }
    serializer = vcr.serializers.jsonserializer if indented else SimpleNamespace(serialize=json.dumps)
    write_whole(path, [vcr.serialize.serialize(cassette, serializer)], scratch)
