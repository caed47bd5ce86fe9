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
# Calls are often cut off or malformed, so they are not parsed: what follows a sign of one on its line goes with it.
_CALL_TEXT = re.compile(
    rf"""<tool_call>[^<]*</tool_call>|(?:{_CALL_MARKUP.pattern}|\{{ *["']|^[ \t]*[{{}}"']).*""", re.MULTILINE
)

# The whole reply is `sum_numbers(7, 8)` or `[power(base=2, exponent=5)]`, which no formula looks like.
_PYTHON_CALL = re.compile(r"""\s*\[?(?:[a-z]{2,}(?:_[a-z]{2,})+\(|[a-z]{4,}\((?:["']|[a-z]+=))[^\n]*\)\]?""")

_TAG = r"(?:\w+:)?(?:think|thinking|thoughts?|reason|reasoning|reflection|scratchpad|analysis|inner_monologue)"
_OPENS = (
    rf"<{_TAG}(?: [^<>\n]{{0,80}})?>|\[THINK\]|<\|{_TAG}\|>|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|<\|channel\|>analysis"
)
_CLOSES = (
    rf"</{_TAG}>|\[/{_TAG}\]|<\|/{_TAG}\|>|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>"
    r"|<\|channel\|>final|assistantfinal|\.\.\.done thinking\."
)
_REASONING_MARK = re.compile(f"(?P<opens>{_OPENS})|(?P<closes>{_CLOSES})", re.I)
_SIGNS_OF_REASONING = ("<", "[", "◁", "assistantfinal", "done thinking")
# Markdown's ways to fold reasoning away, and to strike a value out.
_SET_ASIDE = re.compile(
    r"```(?:think|thinking|thought|reasoning)\n.*?```|~~[^~\s][^~\n]{0,80}~~"
    r"|\A\s*<details[^<]*<summary>\W*(?:think|thought|reasoning).*?</details>",
    re.I | re.S,
)
_END_OF_TURN = re.compile(r"<\|(?!tool|function|python)\w+\|>|<end_of_turn>|</s>")


def holds_tool_call(reply: str) -> bool:
    """Whether a `<tool_call>` block, or a call's JSON, is left in the reply. Such a reply has no answer."""
    may_have_markup = "<" in reply or "[TOOL" in reply or "to=" in reply or "```tool" in reply
    if may_have_markup and _CALL_MARKUP.search(reply):
        return True
    if reply.endswith((")", ")]")) and _PYTHON_CALL.fullmatch(reply):
        return True
    return "{" in reply and bool(_CALL_NAME.search(reply) and _CALL_ARGUMENTS.search(reply))


def words_beside_calls(reply: str) -> str:
    """What a reply says apart from the tool calls that are left in it."""
    words = _CALL_TEXT.sub("", reply).strip()
    return "" if holds_tool_call(words) else words


def without_reasoning(reply: str) -> str | None:
    """The reply without its `<think>` blocks. None if it ends inside one, with nothing before it."""
    if "```" in reply or "<summary>" in reply or "~~" in reply:
        reply = _SET_ASIDE.sub("", reply)
    if not any(map(reply.__contains__, _SIGNS_OF_REASONING)):
        return reply
    kept = []
    position = 0
    is_reasoning = False
    for mark in _REASONING_MARK.finditer(reply):
        if mark["opens"] and not is_reasoning:
            kept.append(reply[position : mark.start()])
        elif mark["closes"] and not is_reasoning:
            kept.clear()  # the chat template opened the block, so all before this mark is reasoning
        is_reasoning = bool(mark["opens"])
        position = mark.end()
    if not is_reasoning:
        kept.append(reply[position:])
    text = _END_OF_TURN.sub("", "\n".join(kept)).strip()
    if is_reasoning and not text:
        return None
    return text
