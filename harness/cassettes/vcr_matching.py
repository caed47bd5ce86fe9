"""A matcher with which plain vcrpy checks requests as the harness does."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harness.cassettes.cassette import CorruptCassette, parse_cassette
from harness.cassettes.matching import Matcher
from harness.cassettes.session import what_changed
from harness.errors import HarnessError
from harness.models import protocol_at
from harness.secrets import Secrets


def vcr_matcher(
    path: str | os.PathLike[str], *, ignore_fields: Sequence[str] = (), ignore_patterns: Sequence[str] = ()
) -> Callable[[Any, Any], None]:
    """For `VCR.register_matcher`, with the cassette at `path`. It compares the API's path and the whole body.

    vcrpy's own `body` matcher cannot, since a cassette holds a later request as its change from an earlier one.
    """
    try:
        data = Path(path).read_bytes()
        exchanges = parse_cassette(data).exchanges
    except OSError as error:
        raise HarnessError(f"{path}: {error.strerror}") from None
    except CorruptCassette as error:
        raise HarnessError(f"{path}: the cassette {error}") from None
    stored = [interaction["request"] for interaction in json.loads(data)["interactions"]]
    turns = {(request["uri"], request["body"].encode()): turn for request, turn in zip(stored, exchanges, strict=True)}
    matcher = Matcher(ignore_fields, ignore_patterns)

    def harness_request(new: Any, recorded: Any) -> None:
        turn = turns.get((recorded.uri, recorded.body))
        if turn is None:
            raise AssertionError(f"this matcher was made for another cassette, {path}")
        if new.method != "POST" or protocol_at(new.uri) is not turn.protocol:
            raise AssertionError(f"the request is no POST to {turn.protocol.path}")
        request = json.loads(new.body)
        if matcher.difference(turn.request, request):
            raise AssertionError(", ".join(what_changed(turn.request, request, matcher, Secrets())))

    return harness_request
