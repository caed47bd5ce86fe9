"""A reply made ready to read: without its reasoning and stray tool calls, and in one notation and wording."""

import html
import re
from typing import NamedTuple

from harness.mathtext.languages import cjk_digits_joined, has_cjk
from harness.mathtext.notation import normalise, with_bases_lowered
from harness.mathtext.numbers import NUMBER, read_number
from harness.mathtext.units import convert, unit_at
from harness.scorers.answer.question import Question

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
    # m², m³ and m/s²
    _rewording(("m^",), r"(?<=\d )m\^\{?2\}?" + _ENDS_QUANTITY, "square meters"),
    _rewording(("m^",), r"(?<=\d )m\^\{?3\}?" + _ENDS_QUANTITY, "cubic meters"),
    _rewording(("s^",), r"(?<=\d )([a-z]{1,2}/s)\^\{?2\}?" + _ENDS_QUANTITY, r"\1"),
    # $45k and $2.4M, but not the LaTeX $2k$
    _rewording(("$",), r"(\$[\d.,]+)k" + _ENDS_QUANTITY, r"\1 thousand"),
    _rewording(("$",), r"(\$[\d.,]+)(?-i:M)" + _ENDS_QUANTITY, r"\1 million"),
    # A check that runs on from the result.
    _rewording(("check:",), r"(?:;|,| [-—])(?= check:)", "."),
    # "72 R 10"
    _rewording(
        (" r", "{r", "{ r"),
        r"(?<![\w.])(?:(?:[\d,]+ ?/ ?\d+ )?= )?\**(\d+)\**,? ?(?:\\text ?\{ ?)?"
        r"(?:(?-i:R)|(?<= )r(?= ?\d+\W*$)|rem\.?|remainder|with (?:a )?remainder(?: of)?)"
        r" ?\}? ?\**(\d+)\b\**(?! ?[-+*/=^]|\.\d)",
        r"; quotient = \1, remainder = \2",
    ),
    _rewording((" and a half",), r"\b(?:an?|one) (hour|day|week|month|year|mile|cup) and a half\b", r"1.5 \1s"),
    _rewording(("log_",), r"(log_\{?\d+\}?) (\d+)\b(?!\.\d)", r"\1(\2)"),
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


_HTML = (
    (re.compile(r"</?(?:b|strong|mark)>", re.I), "**"),
    (re.compile(r"<sup>([^<]*)</sup>", re.I), r"^{\1}"),
    (re.compile(r"</t[dh]>\s*<t[dh]\b[^<>]*>", re.I), ": "),
    (re.compile(r"</(?:p|div|li|tr|h\d|summary)>|<br ?/?>", re.I), "\n"),
    (
        re.compile(
            r"</?(?:p|div|span|li|[ou]l|t[dhr]|table|tbody|thead|h\d|[iu]|em|small|code|pre)(?: \w+=[^<>]*)?>", re.I
        ),
        "",
    ),
)
_TABLE = re.compile(r"^(.*\|.*)\n[ |:]*+-[-|: ]*+\n((?:.*\|.*(?:\n|\Z))++)", re.M)
_UNKNOWN = re.compile(r"[a-z](?:_?\{?\d\}?|[₁-₉])?")
_CURRENCY_SIGN = re.compile(rf"(?:\\\$|[€£])({NUMBER})")
_AMOUNT = r"\d{1,9}(?:\.\d{1,9})?"
_TWO_UNITS = re.compile(
    rf"(?=\d)(?<![\d.,/])(?P<first>{_AMOUNT}) (?P<first_unit>[a-z]+)(?P<joiner>\**,? or \**|,? and | )"
    rf"(?P<second>{_AMOUNT}) (?P<second_unit>[a-z]+)\b(?! (?:a|per|each) |/)"
)
# Much faster than the pattern above, since it starts with a fixed character.
_MAY_HAVE_TWO_UNITS = re.compile(r" (?<=\d )[a-z]{1,11}+\**+,?+ (?:and |or \**)?\d")


def prepare(text: str, question: Question) -> str:
    """The text in the one notation and wording that the rest of grading reads."""
    if "</" in text or "<br" in text:
        text = _without_html(text)
    if "|" in text:
        text = _TABLE.sub(_table_as_lines, text)
    if "cents" in question.text:
        text = _CURRENCY_SIGN.sub(r"\1\\text{ dollars}", text)  # `normalise` drops these signs
    text = with_bases_lowered(normalise(text))
    if _MAY_HAVE_TWO_UNITS.search(text):
        text = _TWO_UNITS.sub(lambda match: _as_one_quantity(match, question), text)
    if has_cjk(text):
        text = cjk_digits_joined(text, question.text)
    lowered = f" {text.lower()} ".replace("\n", " ")
    for rewording in _REWORDINGS:
        for sign in rewording.signs:
            if sign in lowered:
                text = rewording.pattern.sub(rewording.replacement, text)
                break
    return text


def _without_html(text: str) -> str:
    for tag, replacement in _HTML:
        text = tag.sub(replacement, text)
    return html.unescape(text)


def _table_as_lines(table: re.Match[str]) -> str:
    """A Markdown table as a list, with each cell after the labels of its row and its column."""
    header, *rows = (
        [cell.strip() for cell in line.strip(" |").split("|")] for line in [table[1], *table[2].splitlines()]
    )
    lines = []
    for row in rows:
        is_labelled = len(row) > 1 and (len(rows) > 1 or not re.search(r"\d", row[0]))
        for heading, cell in list(zip(header, row, strict=False))[is_labelled:]:
            name = (row[0] if is_labelled else heading).strip("*$` ")
            if _UNKNOWN.fullmatch(name) and (len(row) == 2 or not is_labelled):
                lines.append(f"{name} = {cell.strip('*').replace('$', '')}")
            elif is_labelled and (len(row) > 2 or re.search(r"\d", name)):
                lines.append(f"- {heading.strip('*')} for {name}: {cell}")
            else:
                lines.append(f"- {name}: {cell}")
    return "\n".join([*lines, ""])


def _as_one_quantity(match: re.Match[str], question: Question) -> str:
    """ "2.5 hours, or 150 minutes" and "5 feet 3 inches" would read as a hedge, or as their last part."""
    named = unit_at(match["first_unit"]), unit_at(match["second_unit"])
    first, second = read_number(match["first"]), read_number(match["second"])
    if named[0] is None or named[1] is None or first is None or second is None:
        return match[0]
    first_unit, second_unit = named[0][0], named[1][0]
    if first_unit == second_unit or first_unit.measure != second_unit.measure:
        return match[0]
    rest = convert(second, second_unit, first_unit)
    if "or" in match["joiner"]:
        is_one_quantity, total = first == rest, first
    else:
        is_one_quantity, total = rest < 1, first + rest
    if not is_one_quantity:
        return match[0]
    if question.unit == second_unit:
        return f"{convert(total, first_unit, second_unit)} {match['second_unit']}"
    return f"{total} {match['first_unit']}"
