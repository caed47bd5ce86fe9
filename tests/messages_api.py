"""The loopback server's side of Anthropic's Messages API: what it refuses, and the forms that it sends."""

import base64
import hashlib
import json
import re

FIELDS = {
    *("model", "max_tokens", "messages", "system", "tools", "tool_choice", "stream", "thinking", "output_config"),
    *("temperature", "top_p", "top_k", "stop_sequences", "metadata", "service_tier", "cache_control", "speed"),
}
TOOL_FIELDS = {"name", "description", "input_schema", "type", "strict", "cache_control", "eager_input_streaming"}
EFFORTS = ("low", "medium", "high", "xhigh", "max")


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(content):
    return "".join(block.get("text", "") for block in blocks_of(content or []))


def thoughts_of(blocks):
    return [(block["thinking"], block["signature"]) for block in blocks if block["type"] == "thinking"]


def fault_of(request, headers, signed):
    """`signed` has the thinking that came with each tool call."""
    if not headers.get("anthropic-version"):
        return "anthropic-version: header is required"
    for name in request.keys() - FIELDS:
        return f"{name}: Extra inputs are not permitted"
    for name in {"model", "max_tokens", "messages"} - request.keys():
        return f"{name}: Field required"
    if request["max_tokens"] <= request.get("thinking", {}).get("budget_tokens", 0):
        return "`max_tokens` must be greater than `thinking.budget_tokens`."
    if request.get("output_config", {}).get("effort", "high") not in EFFORTS:
        return "output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'"
    if not isinstance(request.get("tool_choice", {}), dict):
        return "tool_choice: Input should be a valid dictionary"
    if any("input_schema" not in tool or tool.keys() - TOOL_FIELDS for tool in request.get("tools", [])):
        return "tools.0.custom.input_schema: Field required"
    return history_fault(request["messages"], signed)


def history_fault(messages, signed):
    waiting = set()
    for index, message in enumerate(messages):
        if message["role"] not in ("user", "assistant") or message.keys() != {"role", "content"}:
            return f"messages.{index}: Unexpected role or field"
        if not message["content"]:
            return f"messages.{index}: all messages must have non-empty content"
        blocks = blocks_of(message["content"])
        if waiting != {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"}:
            return f"messages.{index}: each `tool_use` must have a `tool_result` block in the next message"
        uses = [block for block in blocks if block["type"] == "tool_use"]
        for use in uses:
            if not isinstance(use["input"], dict) or not re.fullmatch(r"[\w-]{1,64}", use["name"]):
                return f"messages.{index}.content.0.tool_use: Input should be valid"
            if signed.get(use["id"], thoughts_of(blocks)) != thoughts_of(blocks):
                return f"messages.{index}.content.0: Invalid `signature` in `thinking` block"
        waiting = {use["id"] for use in uses}
    return "The last `tool_use` has no `tool_result`." if waiting else None


def as_responses_request(request):
    items = []
    for message in request["messages"]:
        blocks = blocks_of(message["content"])
        calls = [{"type": "function_call", "call_id": b["id"]} for b in blocks if b["type"] == "tool_use"]
        results = [
            {"type": "function_call_output", "call_id": b["tool_use_id"], "output": text_of(b.get("content"))}
            for b in blocks
            if b["type"] == "tool_result"
        ]
        items += calls or results or [{"role": message["role"], "content": text_of(blocks)}]
    prompt, effort = text_of(request.get("system")), request.get("output_config")
    return {"model": request["model"], "instructions": prompt, "input": items, "reasoning": effort}


def as_message(body, signed):
    """A Responses body in the form of Messages."""
    content = [block_of(item) for item in body["output"]]
    uses = [block["id"] for block in content if block["type"] == "tool_use"]
    signed.update(dict.fromkeys(uses, thoughts_of(content)))
    usual = "tool_use" if uses else "end_turn"
    reason = {"incomplete": "max_tokens", "failed": "server_timeout"}.get(body["status"], usual)
    message = {"id": body["id"], "type": "message", "role": "assistant", "model": body.get("model"), "content": content}
    message |= {"stop_reason": body.get("stop_reason", reason), "stop_sequence": None}
    if counts := body.get("usage"):
        message["usage"] = usage_of(counts) if "input_tokens_details" in counts else counts
    return message | ({"error": body["error"]} if body.get("error") else {})


def block_of(item):
    if item["type"] == "reasoning":
        signature = base64.b64encode(hashlib.shake_128(item["id"].encode()).digest(240)).decode()
        return {"type": "thinking", "thinking": "Let me see.", "signature": signature}
    if item["type"] == "function_call":
        return {"type": "tool_use", "id": item["call_id"], "name": item["name"], "input": json.loads(item["arguments"])}
    return {"type": "text", "text": item["content"][0]["text"]}


def usage_of(counts):
    cached = counts["input_tokens_details"]["cached_tokens"]
    return {
        "input_tokens": counts["input_tokens"] - cached,
        "cache_read_input_tokens": cached,
        "cache_creation_input_tokens": 0,
        "output_tokens": counts["output_tokens"],
        "output_tokens_details": {"thinking_tokens": counts["output_tokens_details"]["reasoning_tokens"]},
    }


def stream_of(message):
    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": message | opening}, {"type": "ping"}]
    for index, block in enumerate(message["content"]):
        start, deltas = pieces_of(block)
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    events.append(
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": message["usage"]["output_tokens"]}}
    )
    events.append({"type": "message_stop"})
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def pieces_of(block):
    def halves(kind, field, text):
        return [{"type": kind, field: half} for half in (text[: len(text) // 2], text[len(text) // 2 :])]

    if block["type"] == "tool_use":
        return block | {"input": {}}, halves("input_json_delta", "partial_json", json.dumps(block["input"]))
    if block["type"] == "text":
        return block | {"text": ""}, halves("text_delta", "text", block["text"])
    signature = {"type": "signature_delta", "signature": block["signature"]}
    return block | {"thinking": "", "signature": ""}, [
        *halves("thinking_delta", "thinking", block["thinking"]),
        signature,
    ]
