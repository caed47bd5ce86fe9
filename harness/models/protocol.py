"""What every protocol does, and the parts of bodies that they have in common.

Bodies are read leniently, as dicts, since the SDK's models reject most real ones under validation.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from pydantic_core import from_json

from harness.errors import EpisodeError
from harness.models.errors import Asked, Failure, ServerError, error_from, model_failure
from harness.models.usage import count_of, unbilled
from harness.outcomes import Outcome
from harness.transcript import Turn

Body = dict[str, Any]

_UNFINISHED = ("cancelled", "queued", "in_progress")


class RawCall(NamedTuple):
    """A tool call as the server wrote it. It has an `output` if the server ran the tool itself."""

    id: Any
    name: Any
    arguments: Any
    output: str | None = None


class Protocol(ABC):
    """An API through which a model is called.

    Tool schemas, function calls and their outputs pass through its methods in the form that Responses gives them.
    """

    path: str
    conversation_field: str  # the field of a request that holds the history
    limit_fields: tuple[str, ...]  # the fields of a request that limit the output tokens

    # Building a request

    @abstractmethod
    def request(
        self,
        model: str,
        prompt: str,
        history: list[Body],
        tools: list[Body],
        effort: str | None,
        params: Mapping[str, Any],
    ) -> Body: ...

    @abstractmethod
    def model_items(self, body: Body) -> list[Body]:
        """What the model's turn adds to the history, exactly as it came."""

    @abstractmethod
    def function_calls(self, body: Body) -> list[Body]: ...

    @abstractmethod
    def tool_item(self, output: Body) -> Body:
        """What a function's output adds to the history."""

    @abstractmethod
    def sdk_method(self, client: Any) -> Callable[..., Any] | None:
        """The method of an `openai` client that sends a request. None if `client` is no such thing."""

    # Checking a response

    def parse(self, text: str) -> Body:
        """The response as one object, with a stream put together. ValueError if it is no such thing."""
        if text.lstrip().startswith("{"):
            body: Body = load_json(text)
            return body
        try:
            return self._join_stream(text)
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError("the stream has an event of the wrong shape") from error

    def check(self, body: Body) -> None:
        """Raise unless the body is a model's finished turn, so that no error passes for an empty reply."""
        if error := self.error_in(body):
            raise EpisodeError(Outcome.API_ERROR, str(error))

    def error_in(self, body: Body) -> ServerError | None:
        """What is amiss with a body that came with a status of 200."""
        if error := body.get("error"):
            return error_from(200, error)
        status = body.get("status")
        if status in _UNFINISHED:
            return ServerError(200, f"the response has status `{status}`", frozenset(["unfinished"]))
        if status == "failed":
            return ServerError(200, "the response has status `failed`")
        if not self._has_output(body):
            return ServerError(200, "the server's reply is not a model's response")
        return self._error_in_output(body)

    def asked(self, request: Body, effort: str | None) -> Asked:
        turn = self._last_model_turn(self._history(request))
        is_first_turn = not turn and not request.get("previous_response_id")
        return Asked(effort, is_first_turn, self._is_broken(turn), self.output_limit(request))

    def output_limit(self, request: Body) -> int | None:
        for name in self.limit_fields:
            if limit := request.get(name):
                return count_of(limit)
        return None

    # Reading a turn

    def read_turn(self, request: Body, body: Body) -> tuple[Turn, list[RawCall]]:
        """`body` is a finished turn, or an error that was recorded because the model caused it."""
        turn, calls = (unbilled(), []) if body.get("error") else self._read_output(body)
        if type(model := body.get("model")) is str:
            turn.served_model = model
        if type(tier := body.get("service_tier")) is str:
            turn.service_tier = tier
        if ending := self.ending(request, body):
            turn.truncated = ending is Failure.TRUNCATED
            turn.refused |= ending is Failure.REFUSED
            turn.broken_call = ending is Failure.BROKEN_CALL
        return turn, calls

    def ending(self, request: Body, body: Body) -> Failure | None:
        """How the turn was cut short, if it was."""
        if error := body.get("error"):
            # The one failure that its words may not tell of is a history with the model's broken call.
            return model_failure(error_from(400, error)) or Failure.BROKEN_CALL
        if stated := self._stated_ending(body):
            return stated
        # Ollama and llama.cpp call a reply `completed` even when the limit cut it off.
        if limit := self.output_limit(request):
            written = self._read_output(body)[0].output_tokens
            if written in (limit, limit + 1):  # a reply that is far over the limit shows that it was ignored
                return Failure.TRUNCATED
        return None

    @abstractmethod
    def reply(self, body: Body) -> str:
        """The text meant for the user."""

    def tool_outputs(self, request: Body) -> Iterator[tuple[Any, str]]:
        """The call ids and outputs that a request carries, newest first."""
        items = request.get(self.conversation_field)
        for item in reversed(items if isinstance(items, list) else []):
            if type(item) is dict and (output := self._tool_output(item)):
                yield output

    def _history(self, request: Body) -> list[Body]:
        items = request.get(self.conversation_field)
        return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []

    @abstractmethod
    def _last_model_turn(self, history: list[Body]) -> list[Body]: ...

    @abstractmethod
    def _is_broken(self, turn: list[Body]) -> bool:
        """Whether a strict server could refuse to take this turn of the model's back."""

    @abstractmethod
    def _has_output(self, body: Body) -> bool: ...

    @abstractmethod
    def _error_in_output(self, body: Body) -> ServerError | None: ...

    @abstractmethod
    def _stated_ending(self, body: Body) -> Failure | None: ...

    @abstractmethod
    def _read_output(self, body: Body) -> tuple[Turn, list[RawCall]]: ...

    @abstractmethod
    def _tool_output(self, item: Body) -> tuple[Any, str] | None: ...

    @abstractmethod
    def _join_stream(self, text: str) -> Body: ...


def is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def is_tool_name(name: Any) -> bool:
    """Whether the API allows this name."""
    return isinstance(name, str) and re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) is not None


def is_broken_function(function: Any) -> bool:
    """Whether a call lacks a name that the API allows, or arguments that are a JSON object."""
    if not isinstance(function, dict) or not is_tool_name(function.get("name")):
        return True
    arguments = function.get("arguments")
    try:
        return not isinstance(json.loads(arguments) if isinstance(arguments, str) else arguments, dict)
    except (ValueError, RecursionError):
        return True


def tool_names(request: Body) -> list[str]:
    tools = request.get("tools") or []
    return [(tool.get("function") or tool.get("custom") or tool).get("name") or tool.get("type") for tool in tools]


def system_prompt(request: Body) -> str:
    """All that a request of either protocol says in the system's voice."""
    items = request.get("messages") or request.get("input")
    messages = [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
    contents = [message.get("content") for message in messages if message.get("role") in ("system", "developer")]
    return "\n\n".join(filter(None, map(text_of, [request.get("instructions"), *contents])))


def requested_effort(request: Body) -> str | None:
    effort: str | None = (request.get("reasoning") or {}).get("effort") or request.get("reasoning_effort")
    return effort


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join([part.get("text") or part.get("refusal") or "" for part in content])
    if content is None:
        return ""
    return content if isinstance(content, str) else json.dumps(content)


def shows_thinking(text: str) -> bool:
    """Whether a reply holds reasoning that the server did not set apart."""
    thought, closed, _ = text.partition("</think>")
    return bool(closed and thought.replace("<think>", "").strip())


def events_of(text: str) -> Iterator[Body]:
    for block in text.replace("\r\n", "\n").split("\n\n"):
        data = "\n".join(line[5:] for line in block.split("\n") if line.startswith("data:")).strip()
        if data and data != "[DONE]":
            yield json.loads(data)


def load_json(text: str | bytes) -> Any:
    """As `json.loads`, in half the time."""
    try:
        return from_json(text)
    except (ValueError, TypeError):  # it refuses deep nesting and half of a surrogate pair, which servers do send
        return json.loads(text)
