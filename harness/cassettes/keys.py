"""What a stored response is found by: the server, the request and the repeat. No name is part of it."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from harness.cassettes.matching import Matcher
from harness.cassettes.packing import canonical, compact
from harness.models import Body, requested_effort
from harness.models.exchange import Exchange
from harness.names import digest
from harness.secrets import split_secret_fields

_USUAL_PORTS = {"http": 80, "https": 443}


class Keys:
    """The keys of one episode's requests.

    `subjects` are the episode's question and prompt. If the matcher ignores a part of one, it joins
    the key: one problem must never be given the answer to another.
    """

    def __init__(self, matcher: Matcher, repeat: int, subjects: Sequence[str] = ()) -> None:
        self._matcher, self._repeat = matcher, repeat
        self._subjects = [compact(subject.strip())[1:-1] for subject in subjects]

    def of(self, url: str, request: Body, earlier: Sequence[Exchange] = ()) -> str:
        """A request that the episode has made before is a new sample, and so has a new key."""
        times_before = sum(self._is_again(exchange.request, request) for exchange in earlier)
        request, _ = split_secret_fields(request)
        text = canonical(request)
        hidden = []
        if self._matcher.ignores_something:
            whole, text = text, canonical(self._matcher.without_ignored(request))
            hidden = [subject for subject in self._subjects if not 0 < whole.count(subject) == text.count(subject)]
        asked = [_address(url), request.get("model"), requested_effort(request), self._repeat, times_before, hidden]
        return digest(compact(asked) + text)[:32]

    def _is_again(self, earlier: Body, request: Body) -> bool:
        return _length(earlier) == _length(request) and self._matcher.difference(earlier, request) is None


def _length(request: Body) -> int:
    """Of its conversation. It tells most of an episode's requests apart, at no cost."""
    items = request.get("input") or request.get("messages")
    return len(items) if isinstance(items, list) else 0


def _address(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(f":{_USUAL_PORTS.get(parts.scheme)}")
    return host + parts.path
