"""Finding log files, and reading the HTTP interactions in them."""

import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.cassettes.format import CorruptCassette, read_cassette
from harness.errors import HarnessError

Headers = list[tuple[str, str]]  # names are in lower case

_SUFFIXES = (".yaml", ".yml", ".json")
_MOST_BYTES = 512 * 2**20
_DEEPEST = 200
_ALIAS_ALLOWANCE = 10_000_000
_GZIP_MARK = b"\x1f\x8b"


class BadLog(Exception):
    """The message completes "FILE: ...". It never quotes the file, which may hold secrets."""


class NoCassette(BadLog):
    """The file is something else."""


@dataclass(slots=True)
class Interaction:
    """One HTTP request and its response. `fault` says why the bodies could not be unpacked."""

    method: str
    url: str
    status: int
    headers: Headers
    request_text: str = ""
    response_text: str = ""
    fault: str | None = None
    latency_s: float | None = None
    recorded_at: str | None = None


@dataclass(slots=True)
class Log:
    """`is_ours` marks a cassette that `harness record` wrote, which holds one whole episode."""

    path: Path
    interactions: list[Interaction]
    is_ours: bool = False


def find_files(paths: Iterable[Path]) -> list[Path]:
    """Each file once. Hidden folders are passed over, since they hold unfinished recordings and tools' files."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise HarnessError(f"{path}: there is no such file or folder")
        for file in _files_in(path) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _files_in(folder: Path) -> list[Path]:
    def is_log(file: Path) -> bool:
        is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        return _suffix(file) in _SUFFIXES and not is_hidden and file.is_file()

    def in_counting_order(file: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(12), file.as_posix())

    return sorted(filter(is_log, folder.rglob("*")), key=in_counting_order)


def _suffix(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


def read_log(path: Path) -> Log:
    try:
        data = _unpacked(path.read_bytes())
    except OSError as error:
        raise BadLog(f"it cannot be read: {error.strerror}") from None
    try:
        document = _document(data, is_json=_suffix(path) == ".json")
    except BadLog as error:
        if b"interactions" in data:
            raise
        raise NoCassette(str(error)) from None
    if not (isinstance(document, dict) and isinstance(document.get("interactions"), list)):
        raise NoCassette("this is no vcrpy cassette, since it has no list of `interactions`")
    if isinstance(document.get("metadata"), dict) and "harness_format" in document["metadata"]:
        return Log(path, _our_interactions(path), is_ours=True)
    interactions = []
    for number, entry in enumerate(document["interactions"], 1):
        try:
            interactions.append(_interaction(entry["request"], entry["response"]))
        except (AttributeError, KeyError, TypeError, ValueError):
            raise BadLog(f"interaction {number} is not a request and a response, as vcrpy writes them") from None
    return Log(path, interactions)


def _our_interactions(path: Path) -> list[Interaction]:
    try:
        exchanges = read_cassette(path) or []
    except CorruptCassette as error:
        raise BadLog(f"the cassette {error}") from None
    return [
        Interaction("POST", e.url, e.status, [], e.request_text, e.response_text, None, e.latency_s, e.recorded_at)
        for e in exchanges
    ]


def _document(data: bytes, is_json: bool) -> Any:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        if is_json:
            raise BadLog(f"line {error.lineno} is not valid JSON") from None
    except (ValueError, RecursionError):
        if is_json:
            raise BadLog("it is not valid JSON") from None
    return _from_yaml(data)


def _from_yaml(data: bytes) -> Any:
    import yaml
    from vcr.serializers import yamlserializer

    try:
        _check_yaml_size(data)
        # A safe loader, which also knows the few harmless Python tags that vcrpy has written.
        return yamlserializer.deserialize(data)
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}" if error.problem_mark else "it"
        if isinstance(error, yaml.constructor.ConstructorError):
            raise BadLog(f"{place} has a YAML tag or value that is not safe to load") from None
        raise BadLog(f"{place} is not valid YAML") from None
    except (yaml.YAMLError, ValueError, TypeError, LookupError):
        raise BadLog("it is not valid YAML") from None


def _check_yaml_size(data: bytes) -> None:
    """Deep nesting crashes libyaml, and aliases of aliases can stand for more text than memory holds."""
    import yaml

    size = 0
    anchored: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) + 1
            size += len(event.value) + 1
        elif isinstance(event, yaml.AliasEvent):
            size += anchored.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchored[anchor] = size - start
        if len(opened) > _DEEPEST:
            raise BadLog("its YAML is nested too deeply")
        if size > 10 * len(data) + _ALIAS_ALLOWANCE:
            raise BadLog("its YAML aliases stand for too much text")


def _interaction(request: dict[str, Any], response: dict[str, Any]) -> Interaction:
    # Before version 6, vcrpy kept httpx's responses as `status_code` and `content`.
    status = response["status_code"] if "status_code" in response else response["status"]["code"]
    sent, received = _headers(request), _headers(response)
    interaction = Interaction(request["method"].upper(), str(request["uri"]), int(status), sent + received)
    try:
        interaction.request_text = _body_text(request, dict(sent).get("content-encoding"))
        interaction.response_text = _body_text(response, dict(received).get("content-encoding"))
    except BadLog as error:
        interaction.fault = str(error)
    return interaction


def _headers(message: dict[str, Any]) -> Headers:
    headers = []
    for name, values in (message.get("headers") or {}).items():
        for value in values if isinstance(values, list) else [values]:
            headers.append((str(name).lower(), str(value)))
    return headers


def _body_text(message: dict[str, Any], encoding: str | None) -> str:
    if "parsed_body" in message:  # as Pydantic AI's serializer keeps JSON
        return json.dumps(message["parsed_body"], default=str)
    body = message.get("body", message.get("content"))
    if isinstance(body, dict):
        body = body["string"] if "string" in body else json.dumps(body, default=str)
    if not isinstance(body, bytes):
        return body if isinstance(body, str) else ""
    try:
        return _unpacked(body, is_deflated=encoding == "deflate").decode()
    except UnicodeDecodeError:
        if encoding in ("br", "zstd"):
            raise BadLog(f"it is packed with `{encoding}`, and only gzip and deflate are read") from None
        raise BadLog("it is not text") from None


def _unpacked(data: bytes, is_deflated: bool = False) -> bytes:
    """gzip is known by its first bytes, since a log may keep the header of a body that it has unpacked."""
    if not (is_deflated or data.startswith(_GZIP_MARK)):
        return data
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)  # either kind of header
    try:
        whole = unpacker.decompress(data, _MOST_BYTES)
    except zlib.error:
        raise BadLog("its packed data is damaged") from None
    if len(whole) == _MOST_BYTES:
        raise BadLog(f"it unpacks to more than {_MOST_BYTES >> 20} MB")
    if not unpacker.eof:
        raise BadLog("its packed data is cut short")
    return whole
