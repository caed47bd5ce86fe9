"""What every protocol does, and the parts of bodies that they have in common.

Bodies are read leniently, as dicts, since the SDK's models reject most real ones under validation.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.errors import EpisodeError
from harness.transcript import Turn

Body = dict[str, Any]


class RawCall(NamedTuple):
    """A tool call as the server wrote it."""

    id: Any
    name: Any
    arguments: Any


class Protocol(ABC):
    """An API through which a model is called."""

    path: str
    conversation_field: str  # the field of a request that holds the history

    def parse(self, text: str) -> Body:
        """The response as one object, with a stream put together. ValueError if it is no such thing."""
        if text.lstrip().startswith("{"):
            body: Body = json.loads(text)
            return body
        try:
            return self._join_stream(text)
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError("the stream has an event of the wrong shape") from error

    def check(self, body: Body) -> None:
        """Raise unless the body is a model's finished turn, so that no error passes for an empty reply."""
        if error := body.get("error"):
            fault = str(error.get("message") or error if isinstance(error, dict) else error)
        elif body.get("status") in ("failed", "cancelled", "queued", "in_progress"):
            fault = f"the response has status `{body['status']}`"
        elif not self._has_output(body):
            fault = "the server's reply is not a model's response"
        else:
            return
        raise EpisodeError("api_error", fault)

    def read_turn(self, request: Body, body: Body) -> tuple[Turn, list[RawCall]]:
        turn, calls = self._read_output(body)
        turn.service_tier = body.get("service_tier")
        # Ollama calls a reply `completed` even when this limit cut it off.
        if (limit := request.get("max_output_tokens")) and (turn.output_tokens or 0) >= limit:
            turn.truncated = True
        return turn, calls

    def tool_outputs(self, request: Body) -> Iterator[tuple[Any, str]]:
        """The call ids and outputs that a request carries, newest first."""
        items = request.get(self.conversation_field)
        for item in reversed(items if isinstance(items, list) else []):
            if output := self._tool_output(item):
                yield output

    @abstractmethod
    def _has_output(self, body: Body) -> bool: ...

    @abstractmethod
    def _read_output(self, body: Body) -> tuple[Turn, list[RawCall]]: ...

    @abstractmethod
    def _tool_output(self, item: Body) -> tuple[Any, str] | None: ...

    @abstractmethod
    def _join_stream(self, text: str) -> Body: ...


def is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def tool_names(request: Body) -> list[str]:
    return [tool.get("function", tool).get("name") or tool.get("type") for tool in request.get("tools") or []]


def requested_effort(request: Body) -> str | None:
    effort: str | None = (request.get("reasoning") or {}).get("effort") or request.get("reasoning_effort")
    return effort


def turn_with_usage(body: Body, sent: str, received: str) -> Turn:
    usage = body.get("usage") or {}
    sent_details = usage.get(f"{sent}_tokens_details") or {}
    return Turn(
        input_tokens=usage.get(f"{sent}_tokens"),
        cached_tokens=sent_details.get("cached_tokens"),
        cache_write_tokens=sent_details.get("cache_write_tokens"),
        output_tokens=usage.get(f"{received}_tokens"),
        reasoning_tokens=(usage.get(f"{received}_tokens_details") or {}).get("reasoning_tokens"),
    )


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or part.get("refusal") or "" for part in content)
    return content if isinstance(content, str) else "" if content is None else json.dumps(content)


def events_of(text: str) -> Iterator[Body]:
    for block in text.replace("\r\n", "\n").split("\n\n"):
        data = "\n".join(line[5:] for line in block.split("\n") if line.startswith("data:")).strip()
        if data and data != "[DONE]":
            yield json.loads(data)
