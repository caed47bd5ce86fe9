"""Finding a log's credentials, so that none reaches the run where a prompt, a tool or an error repeats it."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from harness.cassettes.redaction import Redactor
from harness.importers.files import Interaction

_SECRET_NAME = re.compile(r"auth|key|token|secret|passw|credential|sig|session|organization|project", re.I)


def secrets_of(interactions: Iterable[Interaction]) -> Redactor:
    return Redactor({value for interaction in interactions for value in _credentials(interaction)})


def _credentials(interaction: Interaction) -> Iterator[str]:
    for name, value in interaction.headers:
        if name == "cookie":
            yield from (cookie.partition("=")[2] for cookie in value.split(";"))
        elif name == "set-cookie":
            yield value.partition(";")[0].partition("=")[2]
        elif _SECRET_NAME.search(name) and "ratelimit" not in name:
            yield value
    for name, value in re.findall(r"[?&]([^=&]+)=([^&#]*)", interaction.url):
        if _SECRET_NAME.search(name):
            yield from (value, unquote(value))
    if password := re.match(r"\w+://[^/:@]*:([^/]*)@", interaction.url):
        yield from (password[1], unquote(password[1]))
