"""Keeping a log's credentials out of the run, where a prompt, a tool or an error repeats one."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from harness.logs.files import Interaction

_HIDDEN = "[hidden]"
_SHORTEST = 8  # anything shorter is a placeholder, and may well be a word of a question
_SECRET_NAME = re.compile(r"auth|key|token|secret|passw|credential|sig|session|organization|project", re.I)
_KEY_SHAPES = (
    r"(?:sk|xai)-[\w*-]{16,}",
    r"(?:gsk|hf|gh[pousr]|github_pat)_\w{20,}",
    r"AIza[\w-]{30,}",
    r"AKIA[A-Z0-9]{16}",
    r"eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}",
)
_KEY = re.compile(rf"(?:(?<![A-Za-z0-9])|(?<=\\n))(?:{'|'.join(_KEY_SHAPES)})", re.ASCII)


class Secrets:
    """The credentials in a log's headers and addresses, and any text in the shape of a well-known key."""

    def __init__(self, interactions: Iterable[Interaction]) -> None:
        values = {value for interaction in interactions for value in _credentials(interaction)}
        kept = [value for value in values if len(value) >= _SHORTEST and not value.isdigit()]
        self._values = sorted(kept, key=len, reverse=True)

    def hide(self, value: Any) -> Any:
        """A copy of JSON data without them."""
        if isinstance(value, dict):
            return {self.hide(name): self.hide(member) for name, member in value.items()}
        if isinstance(value, list):
            return [self.hide(member) for member in value]
        if not isinstance(value, str) or len(value) < _SHORTEST:
            return value
        for secret in self._values:
            value = value.replace(secret, _HIDDEN)
        return _KEY.sub(_HIDDEN, value)


def _credentials(interaction: Interaction) -> Iterator[str]:
    for name, value in interaction.headers:
        if name == "cookie":
            yield from (cookie.partition("=")[2] for cookie in value.split(";"))
        elif name == "set-cookie":
            yield value.partition(";")[0].partition("=")[2]
        elif _SECRET_NAME.search(name) and "ratelimit" not in name:
            yield value.strip().rpartition(" ")[2]  # without a scheme, such as Bearer
    for name, value in re.findall(r"[?&]([^=&]+)=([^&#]*)", interaction.url):
        if _SECRET_NAME.search(name):
            yield from (value, unquote(value))
    if password := re.match(r"\w+://[^/:@]*:([^/]*)@", interaction.url):
        yield from (password[1], unquote(password[1]))
