"""What a server should have taken out of a reply, and left in it."""

import re

# How chat templates mark a call: Hermes and Qwen, Mistral, Llama, DeepSeek, Harmony, Gemma and others.
_CALL_MARKUP = re.compile(
    r"<\|?(?:tool_calls?|function_calls?|python_tag|tool_call_(?:start|begin))\|?>|<function=\w|<invoke name="
    r"|\[TOOL_(?:CALLS|REQUEST)\]|<｜tool▁calls?▁begin｜>|\bto=functions\.\w|```tool_(?:code|call)"
)
_CALL_NAME = re.compile(
    r"""[{,]\s*["'](?:name|tool|tool_name|function|recipient_name|action)["']\s*:\s*["'][\w.-]+["']"""
)
_CALL_ARGUMENTS = re.compile(r"""[{,]\s*["'](?:arguments|parameters|args|input|(?:tool|action)_input)["']\s*:""")


def holds_tool_call(reply: str) -> bool:
    """Whether a `<tool_call>` block, or a call's JSON, is left in the reply. Such a reply has no answer."""
    if _CALL_MARKUP.search(reply):
        return True
    return "{" in reply and bool(_CALL_NAME.search(reply) and _CALL_ARGUMENTS.search(reply))
