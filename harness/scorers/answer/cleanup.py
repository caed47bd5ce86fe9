"""A reply made ready to read: without its reasoning and stray tool calls, and in one notation and wording."""

import re
from typing import NamedTuple

from harness.mathtext.languages import cjk_digits_joined, has_cjk
from harness.mathtext.notation import normalise, with_bases_lowered
from harness.scorers.answer.units import in_one_unit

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


class Rewording(NamedTuple):
    """The pattern is tried only if the lower-cased text holds one of the `signs`, which is much faster."""

    signs: tuple[str, ...]
    pattern: re.Pattern[str]
    replacement: str


def _rewording(signs: tuple[str, ...], pattern: str, replacement: str) -> Rewording:
    return Rewording(signs, re.compile(pattern, re.I | re.S), replacement)


_ENDS_QUANTITY = r"(?=[.,*]*(?:\s+[a-z]|\s*$))"
_REWORDINGS = [
    # "To 2 decimal places" and "I used 2 tool calls" give no value.
    _rewording(
        ("decimal", "significant", "d.p", "tool"),
        r"\b(?:\d\d?|one|two|three|four|five|six)[ -](?=decimal[ s]|significant|d\.p\b|tool calls?\b|tools\b)",
        "some ",
    ),
    # "x is 3"
    _rewording(
        (" x is ", " y is ", " z is ", " x: ", " y: ", " z: "),
        r"(?:the value of )?(?<![\w+*/^-])(?<![^\n][-+*/] )(?-i:([xyz]))(?: is|:) (?=-?\d)",
        r"\1 = ",
    ),
    # m² and m/s²
    _rewording(("m^", "s^"), r"(?<=\d )(m|[a-z]{1,2}/s)\^\{?[23]\}?" + _ENDS_QUANTITY, r"\1"),
    # $45k and $2.4M, but not the LaTeX $2k$
    _rewording(("$",), r"(\$[\d.,]+)k" + _ENDS_QUANTITY, r"\1 thousand"),
    _rewording(("$",), r"(\$[\d.,]+)(?-i:M)" + _ENDS_QUANTITY, r"\1 million"),
    # A check that runs on from the result.
    _rewording(("check:",), r"(?:;|,| [-—])(?= check:)", "."),
    # A row of a table.
    _rewording(("|",), r"(?<=\n)\| *([xyz](?:_?\{?\d\}?)?) *\| *([^|\n]+)\|", r"\1 = \2"),
    _rewording((" and a half",), r"\b(?:an?|one) (hour|day|week|month|year|mile|cup) and a half\b", r"1.5 \1s"),
    # "1/5th"
    _rewording(("/",), r"(/(?<=\d/)\d+)(?:th|rd)s?\b", r"\1"),
    # "0.666..."
    _rewording(("...", "dots", "…"), r"(\.\d{0,3}?)(\d{1,6}?)\2{2,}(?:\.\.\.|…| ?\\[lc]?dots)", r"\1\\overline{\2}"),
    # "The square root of 2" in other languages.
    _rewording(
        ("wurzel", "raíz", "raiz", "racine", "radice"),
        r"(?:(?:quadrat)?wurzel (?:aus|von)|(?:ra[íi]z [cq]uadrada|racine carrée|radice quadrata) d[ei]) (\d+)",
        r"\\sqrt{\1}",
    ),
    # A sign before a box.
    _rewording(("-\\boxed",), r"((?:^|[=$(\[]|\bis) ?)-\\boxed\{", r"\1\\boxed{-"),
    # A box without braces.
    _rewording(("\\boxed",), r"\\boxed *+(?!\{)(\\frac\{\w+\}\{\w+\}|[^\s$\\]*\w)", r"\\boxed{\1}"),
    # Abbreviations whose full stop ends no sentence.
    _rewording(("a.m.", "p.m."), r"\b([ap])\.m\.", r"\1m"),
    _rewording(
        (" rs.", "(rs.", "approx.", " ca.", " ans."), r"\b(rs|approx|ca|ans)\. ?(?=[\d$(]|(?-i:[A-E]\b))", r"\1 "
    ),
    _rewording(("i.e.",), r"\bi\.e\.,?", "that is"),
    _rewording(("e.g.",), r"\be\.g\.,?", "for example"),
    # "It is 3 pm"
    _rewording(
        (" am ", " am.", " am*", " am}", " pm", "a.m.", "p.m."),
        r"((?:^|: | is | be |\{)\**\d\d?)(?:\\text ?\{)? ([ap]m)\b(?:\}(?=\}))?",
        r"\1:00 \2",
    ),
]


def prepare(text: str, question: str) -> str:
    """The text in the one notation and wording that the rest of grading reads."""
    text = with_bases_lowered(in_one_unit(normalise(text), question))
    if has_cjk(text):
        text = cjk_digits_joined(text, question)
    lowered = f" {text.lower()} ".replace("\n", " ")
    for rewording in _REWORDINGS:
        for sign in rewording.signs:
            if sign in lowered:
                text = rewording.pattern.sub(rewording.replacement, text)
                break
    return text
