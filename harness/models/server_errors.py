"""Reading an error, in whichever shape a server sends it."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_LONGEST_MESSAGE = 1000
_SHOWN_OF_A_PAGE = 200


@dataclass(frozen=True)
class ServerError:
    """`codes` holds every code and type that the error gives, in lower case.

    `status` is 200 only for an error inside a 200 that names no status of its own.
    """

    status: int
    message: str
    codes: frozenset[str] = frozenset()
    param: str | None = None

    @property
    def words(self) -> str:
        """All that the server said of the cause, to be searched."""
        return " ".join([self.message, *sorted(self.codes)])

    def __str__(self) -> str:
        return self.message if self.status == 200 else f"HTTP {self.status}: {self.message}"


def read_error(status: int, text: str) -> ServerError:
    return error_from(status, _error_object(text))


def error_from(status: int, error: Any) -> ServerError:
    """`error` is the value of a body's `error` field."""
    if not isinstance(error, dict):
        error = {"message": error}
    metadata = _object(error.get("metadata"))
    inner = _object(error.get("innererror") or error.get("inner_error"))  # Azure
    named = [error.get("code"), error.get("type"), error.get("status"), inner.get("code"), metadata.get("error_type")]
    codes = {str(code).lower() for code in named if isinstance(code, str | int)}
    message = str(error.get("message") or error.get("detail") or json.dumps(error))

    # OpenRouter keeps the provider's own error, and its moderation's findings, in the metadata.
    if raw := metadata.get("raw"):
        original = _error_object(raw if isinstance(raw, str) else json.dumps(raw))
        provider = error_from(status, {**original, "metadata": None})
        message = f"{message}: {provider.message}"
        codes |= provider.codes
    if "flagged_input" in metadata:
        codes.add("moderation_blocked")

    if status == 200:
        status = next((code for code in range(400, 600) if str(code) == str(error.get("code"))), 200)
    param = error.get("param")
    return ServerError(status, message[:_LONGEST_MESSAGE], frozenset(codes), str(param) if param else None)


def as_stored(text: str) -> str:
    """An error's body as a JSON object with an `error` field. One that has that shape stays as it came."""
    with suppress(ValueError, RecursionError):
        if _object(json.loads(text)).get("error"):
            return text
    return json.dumps({"error": _error_object(text)})


def _error_object(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        body = json.loads(text)
        if isinstance(body, list) and body:  # Gemini
            body = body[0]
        if isinstance(body, dict) and body:
            error = body.get("error") or body
            return error if isinstance(error, dict) else {"message": error}
    return {"message": " ".join(text[:10_000].split())[:_SHOWN_OF_A_PAGE] or "no message"}


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
