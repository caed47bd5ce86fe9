"""The Responses API."""

from collections.abc import Callable, Mapping
from itertools import dropwhile, takewhile
from typing import Any

from harness.models.errors import Failure, ServerError
from harness.models.protocol import (
    Body,
    Protocol,
    RawCall,
    events_of,
    is_broken_function,
    is_list_of_objects,
    shows_thinking,
    text_of,
)
from harness.models.usage import read_usage
from harness.transcript import Turn

_TOOL_OUTPUTS = ("function_call_output", "custom_tool_call_output")


class Responses(Protocol):
    path = "/responses"
    conversation_field = "input"
    limit_fields = ("max_output_tokens",)

    def request(
        self,
        model: str,
        prompt: str,
        history: list[Body],
        tools: list[Body],
        effort: str | None,
        params: Mapping[str, Any],
    ) -> Body:
        # Cassettes match on these fields: to change one is to make every stored recording stale.
        request: Body = {"model": model, "instructions": prompt, "input": list(history), "tools": tools, "store": False}
        if effort is None:
            return {**request, **params}
        request["reasoning"] = reasoning = {**params.get("reasoning", {}), "effort": effort}
        return {**request, **params, "reasoning": reasoning}

    def model_items(self, body: Body) -> list[Body]:
        items: list[Body] = body["output"]
        return items

    def function_calls(self, body: Body) -> list[Body]:
        return [item for item in body["output"] if item.get("type") == "function_call"]

    def tool_item(self, output: Body) -> Body:
        return output

    def sdk_method(self, client: Any) -> Callable[..., Any] | None:
        return client.responses.create if hasattr(client, "responses") else None

    def reply(self, body: Body) -> str:
        return "" if body.get("error") else reply_text(body["output"])

    def _last_model_turn(self, history: list[Body]) -> list[Body]:
        up_to_it = dropwhile(lambda item: not _is_the_models(item), reversed(history))
        return list(takewhile(_is_the_models, up_to_it))

    def _is_broken(self, turn: list[Body]) -> bool:
        return any(is_broken_function(item) for item in turn if item.get("type") == "function_call")

    def _has_output(self, body: Body) -> bool:
        return is_list_of_objects(body.get("output"))

    def _error_in_output(self, body: Body) -> ServerError | None:
        if body.get("status") == "incomplete" and "error" in (reason := _why_incomplete(body)):
            return ServerError(200, f"the response is incomplete, for the reason `{reason}`")
        return None

    def _stated_ending(self, body: Body) -> Failure | None:
        if body.get("status") != "incomplete":
            return None
        return Failure.REFUSED if _why_incomplete(body) == "content_filter" else Failure.TRUNCATED

    def _tool_output(self, item: Body) -> tuple[Any, str] | None:
        if item.get("type") not in _TOOL_OUTPUTS:
            return None
        return item.get("call_id"), text_of(item.get("output"))

    def _read_output(self, body: Body) -> tuple[Turn, list[RawCall]]:
        turn = read_usage(
            body.get("usage"), "input_tokens", "input_tokens_details", "output_tokens", "output_tokens_details"
        )
        calls, texts, has_reasoning_text = [], [], False
        for item in body["output"]:
            kind = item.get("type")
            if kind == "function_call":
                calls.append(RawCall(item.get("call_id"), item.get("name"), item.get("arguments")))
            elif kind == "message":
                content = item.get("content")
                texts.append(text_of(content))
                turn.refused |= isinstance(content, list) and any(p.get("type") == "refusal" for p in content)
            elif kind == "reasoning":
                has_reasoning_text |= bool(item.get("summary") or item.get("content"))
            elif kind == "custom_tool_call":
                calls.append(RawCall(item.get("call_id"), item.get("name"), {"input": item.get("input")}))
            elif kind == "code_interpreter_call":
                calls.append(RawCall(item.get("id"), "code_interpreter", {"code": item.get("code")}, _logs(item)))
        turn.text = "\n\n".join(texts)
        if turn.reasoning_tokens == 0 and (has_reasoning_text or shows_thinking(turn.text)):
            turn.reasoning_tokens = None  # the server does not count them
        if type(reasoning := body.get("reasoning")) is dict and type(reasoning.get("effort")) is str:
            turn.reported_effort = reasoning["effort"]
        return turn, calls

    def _join_stream(self, text: str) -> Body:
        items = []
        for event in events_of(text):
            kind = event.get("type")
            if kind == "response.output_item.done":
                items.append(event["item"])
            elif kind in ("response.completed", "response.incomplete", "response.failed"):
                return {**event["response"], "output": event["response"].get("output") or items}
            elif kind == "error":
                return {"error": event.get("error") or event}
        raise ValueError("it has no final event")


def reply_text(output: list[Body]) -> str:
    """The text meant for the user. The SDK's `output_text` would glue commentary to it."""
    messages = [item for item in output if item.get("type") == "message" and item.get("phase") != "commentary"]
    final = [message for message in messages if message.get("phase") == "final_answer"]
    return "\n\n".join(text_of(message.get("content")) for message in final or messages)


def _is_the_models(item: Body) -> bool:
    if "role" in item:
        return bool(item["role"] == "assistant")
    return item.get("type") not in _TOOL_OUTPUTS


def _why_incomplete(body: Body) -> str:
    details = body.get("incomplete_details")
    return str(details.get("reason") if isinstance(details, dict) else details)


def _logs(call: Body) -> str | None:
    """What the code interpreter printed. A response has it only if the request's `include` asks for it."""
    logs = [output["logs"] for output in call.get("outputs") or [] if output.get("logs")]
    printed = "".join(logs).strip()
    if call.get("status") == "failed":
        return f"Error: {printed or 'the code failed'}"
    return printed or None
