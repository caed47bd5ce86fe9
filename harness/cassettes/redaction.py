"""Redaction: keeping keys out of files. A secret is known by its value, by the field that holds it, or by its shape."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from harness.suite.load import Suite

REDACTED = "[secret removed]"

_CONVERSATION_FIELDS = ("input", "messages")
_SECRET_VARIABLE = re.compile(r"SECRET|PASSWORD|(?:KEY|TOKEN|PASSWD|CREDENTIALS?|_AUTH|_PAT)(?:_?\d+)?$", re.I)
_SECRET_FIELD = re.compile(
    r"(?:(?:api|access|secret|private|subscription|auth)[-_]?(?:key|token)|secret|password|authorization)$", re.I
)
_SECRET_FIELD_IF_RANDOM = re.compile(r"(?:(?<!cache_)key|token|auth|credentials?|cookie)$", re.I)
_SECRET_HEADER = re.compile(r"auth|key|token|secret|passw|credential|sig|session|organization|project", re.I)
# A tool's result is JSON within a string, where a line break or a curly quote is an escape that ends like a word.
_WORD_START = r"(?:(?<![\w-])|(?<=\\[bfnrt])|(?<=\\u[\da-fA-F]{4}))"
_VENDORS_KEY = _WORD_START + (
    r"(?:(?:(?:sk|pk|rk)[-_]|gsk_|xai-|hf_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|tvly-|pplx-|nvapi-|r8_)"
    r"(?=[\w-]*[\dA-Z])[\w-]{16,}|AIza[\w-]{30,}|(?:AKIA|ASIA)[A-Z\d]{16}\b)"
)
_KEY_NAME = r"(?:(?:api|access)[ _-]?key|[?&]key|appid|token|secret|password)"
_LABEL = rf"(?i:{_KEY_NAME}\\?[\"']?\s?[=:](?:\s|\\[nrt]){{0,8}}\\?[\"']?|Bearer )"
_LETTERS_AND_DIGITS = r"(?=[\w./+-]*\d)(?=(?:[\d_./+-]*[A-Za-z]){2})[\w./+-]{15,}[\w=]=?"
_SHAPES = re.compile(
    rf"{_VENDORS_KEY}|(?P<label>{_LABEL}){_LETTERS_AND_DIGITS}|(?P<user>://[^\s/:@]+:)[^\s/@]+(?=@)", re.ASCII
)


class Redactor:
    """Knows the given values, and those of the environment's variables that are named like keys."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        from_environment = [value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)]
        last_words = {word for value in values for word in value.split()[-1:]}  # without a leading "Bearer"
        candidates = last_words | {value.strip() for value in from_environment if not os.path.exists(value)}
        self._values = sorted(filter(_looks_random, candidates), key=len, reverse=True)
        self._redact_cached = lru_cache(maxsize=1024)(self.redact)  # each request repeats the one before
        self._redact_json = lru_cache(maxsize=8)(lambda text: self.redact_data(json.loads(text)))

    def including(self, values: Iterable[str]) -> "Redactor":
        new = [value for value in values if value not in self._values]
        return Redactor([*self._values, *new]) if new else self

    def redact(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, REDACTED)
        return _SHAPES.sub(lambda found: (found["label"] or found["user"] or "") + REDACTED, text)

    def redact_data(self, data: Any) -> Any:
        """A copy of JSON data, with each of its texts blanked."""
        if isinstance(data, str):
            return self._redact_cached(data)
        if isinstance(data, dict):
            return {name: self._redact_field(name, value) for name, value in data.items()}
        if isinstance(data, list | tuple):
            return [self.redact_data(value) for value in data]
        return data

    def _redact_field(self, name: str, value: Any) -> Any:
        """The tools are most of each request and response, and always the same."""
        return self._redact_json(json.dumps(value)) if name == "tools" else self.redact_data(value)


def redactor_for(suite: Suite) -> Redactor:
    values = []
    for table in suite.settings.models:
        values += split_secret_fields(table.model_dump(exclude={"api_key_env", "headers_env"}))[1]
        values += [os.environ.get(variable, "") for variable in table.secret_variables]
    return Redactor(values)


def credentials_in(url: str, headers: Iterable[tuple[str, str]]) -> Iterator[str]:
    """The secrets of an HTTP request, for a `Redactor` to know. The headers' names are in lower case."""
    for name, value in headers:
        if name == "cookie":
            yield from (cookie.partition("=")[2] for cookie in value.split(";"))
        elif name == "set-cookie":
            yield value.partition(";")[0].partition("=")[2]
        elif _SECRET_HEADER.search(name) and "ratelimit" not in name:
            yield value
    for name, value in re.findall(r"[?&]([^=&]+)=([^&#]*)", url):
        if _SECRET_HEADER.search(name):
            yield from (value, unquote(value))
    if password := re.match(r"\w+://[^/:@]*:([^/]*)@", url):
        yield from (password[1], unquote(password[1]))


def split_secret_fields(request: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The request with fields such as `api_key` blanked, at any depth, and the values that they held."""
    found = []

    def without(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {inner: without(inner, part) for inner, part in value.items()}
        if isinstance(value, list):
            return [without(name, part) for part in value]
        if isinstance(value, str) and value != REDACTED and _is_secret_field(name, value):
            found.append(value)
            return REDACTED
        return value

    settings = {name: value for name, value in request.items() if name not in _CONVERSATION_FIELDS}
    if not _may_have_secret_field(json.dumps(settings)):
        return request, []
    return request | without("", settings), found


@lru_cache(maxsize=16)
def _may_have_secret_field(json_text: str) -> bool:
    """A quick test, which spares most requests the search."""
    names = re.findall(r'"([^"]*)": ', json_text)
    return any(_SECRET_FIELD.search(name) or _SECRET_FIELD_IF_RANDOM.search(name) for name in names)


def matches_redacted(blanked: str, text: str) -> bool:
    """Whether `text` is `blanked` with some secret in each blank, so that another key is no other request."""
    if blanked == REDACTED:
        return True
    if REDACTED not in blanked:
        return False
    any_secret = rf"(?:\S+|{re.escape(REDACTED)})"
    return re.fullmatch(any_secret.join(map(re.escape, blanked.split(REDACTED))), text) is not None


@lru_cache(maxsize=1024)
def _is_secret_field(name: str, value: str) -> bool:
    if _SECRET_FIELD.search(name):
        return bool(value)
    return bool(_SECRET_FIELD_IF_RANDOM.search(name)) and len(value) >= 16 and _looks_random(value.split(" ")[-1])


def _looks_random(value: str) -> bool:
    """Blanking a placeholder such as "none", or a plain number, would garble the text around it."""
    if re.search(r"\s", value) or not re.search("[A-Za-z]", value):
        return False
    return len(value) >= (8 if re.search(r"\d", value) else 16)
