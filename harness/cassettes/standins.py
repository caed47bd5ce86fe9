"""Making an exchange fit to commit: short stand-ins for its opaque blobs, and none of its secrets.

An agent sees only stand-ins, when recording as on replay. They are swapped back as a request is sent.
"""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from harness.cassettes.packing import ECHOED_FIELDS, compact
from harness.models import Body
from harness.models.exchange import Exchange
from harness.secrets import Secrets, split_secret_fields

Blobs = dict[str, str]  # by stand-in

STAND_IN = re.compile(r"harness-blob-[0-9a-f]{20}")
_BLOB = re.compile(r"[\w+/=.:~|#-]{100,}", re.ASCII)  # base64 and its like: JSON escapes none of it
_EVENT_DATA = re.compile(r"^(data: ?)(\{.*\})(?=\r?$)", re.MULTILINE)
# What a model says, or a tool gives, is never opaque, whatever it looks like.
_SPOKEN_FIELDS = {
    *("text", "content", "delta", "refusal", "message", "name", "input", "output", "code", "logs"),
    *("reasoning", "reasoning_content", "thinking", "summary"),
}


def stand_in_for(blob: str) -> str:
    return f"harness-blob-{hashlib.sha256(blob.encode()).hexdigest()[:20]}"


def fit_to_commit(exchange: Exchange, secrets: Secrets, blobs: Blobs) -> Exchange:
    """The blobs of its response are added to `blobs`. Its request must have stand-ins already."""
    request, values = split_secret_fields(exchange.request)
    secrets = secrets.including(values)

    def rewrite(document: str) -> str:
        return compact(secrets.blank_data(_without_blobs("", json.loads(document), blobs)))

    text = _each_document(exchange.response_text, rewrite)
    response = exchange.protocol.parse(text)
    return replace(exchange, request=secrets.blank_data(request), response_text=text, response=response)


def all_fit_to_commit(exchanges: list[Exchange], secrets: Secrets, blobs: Blobs) -> list[Exchange]:
    """For an episode of format 1, whose requests hold the real blobs of the responses before them."""
    fit = []
    for exchange in exchanges:
        request = _with_stand_ins(exchange.request, blobs)
        fit.append(fit_to_commit(replace(exchange, request=request), secrets, blobs))
    return fit


def _each_document(text: str, rewrite: Callable[[str], str]) -> str:
    """A response is one JSON document, or a stream of them."""
    if text.lstrip().startswith("{"):
        return rewrite(text)

    def rewrite_event(event: re.Match[str]) -> str:
        try:
            return event[1] + rewrite(event[2])
        except ValueError:  # one line of an event that has several
            return event[0]

    return _EVENT_DATA.sub(rewrite_event, text)


def _without_blobs(field: str, value: Any, blobs: Blobs) -> Any:
    if field in ECHOED_FIELDS or field == "arguments":
        return value
    if isinstance(value, dict):
        return {name: _without_blobs(name, part, blobs) for name, part in value.items()}
    if isinstance(value, list):
        return [_without_blobs(field, part, blobs) for part in value]
    if isinstance(value, str) and field not in _SPOKEN_FIELDS and _BLOB.fullmatch(value):
        stand_in = stand_in_for(value)
        blobs[stand_in] = value
        return stand_in
    return value


def _with_stand_ins(request: Body, blobs: Blobs) -> Body:
    if not blobs:
        return request
    stand_ins = {blob: stand_in for stand_in, blob in blobs.items()}

    def shorten(found: re.Match[str]) -> str:
        text = found[0]
        if text in stand_ins:
            return stand_ins[text]
        for blob, stand_in in stand_ins.items():  # a client may have joined a blob to something
            text = text.replace(blob, stand_in)
        return text

    return dict(json.loads(_BLOB.sub(shorten, compact(request))))
