"""The form in which a question asks for its answer, such as "[Yes]" or `FINAL: <number>`, as patterns for a reply."""

import re
from collections.abc import Iterator

SPEAKS_OF_THE_ANSWER = re.compile(r"nswer|espon[ds]|eply|ormat|utput|esult|JSON|NSWER")

_VERB = (
    r"\b(?:answer|respond|reply|end|finish|conclude|begin|start|write|put|place|give|state|provide|output|return"
    r"|print|report|present|format|wrap|enclose|surround|prefix|mark|use|must|should)\b"
)
_INSTRUCTION = re.compile(rf"{_VERB}(?:[^.?!\n]|[.?!](?!\s)|(?<=e\.g)\.|(?<=\.)\.|(?<=:)\n+){{1,300}}", re.I)
_EXAMPLE = re.compile(
    r""""([^"\n]{1,60})"|“([^”\n]{1,60})”|`([^`\n]{1,60})`|(?<!\w)'([^'\n]{1,60})'(?!\w)"""
    r"""|(?::\s+|\b(?:as|like|with|after|format|line) (?=[A-Z]{3}|[\[<{#@*]))([^\s"“`'][^\n"“`]{0,50})$"""
)
_PLACEHOLDER = re.compile(
    r"<[a-z_ /]+>|\{[a-z_ ]+\}|\.\.\.|…|_{2,}"
    r"|\b(?:yes|no|true|false|[xn]|\d+|(?:your[ _])?(?:final[ _])?(?:answer|number|value)(?: here)?(?! ?[:=]| is))\b",
    re.I,
)
# "x = 5" and "(x, y)" are a form of the value itself, which the rest of the reply has too.
_MARKS_AN_ANSWER = re.compile(r"[^\W\d]{3}|^[^\w\s(\\$]+ ?$")
_TAG = re.compile(r"<(\w+)>(?=.*</\1>|.{0,20}\btags?\b)", re.S)
_WRAPPERS = {
    "square bracket": ("[", "]"),
    "angle bracket": ("<", ">"),
    "curly": ("{", "}"),
    "brace": ("{", "}"),
    "bracket": ("[", "]"),
    "backtick": ("`", "`"),
    "asterisk": ("*", "*"),
    "bold": ("*", "*"),
    "quot": ('"', '"'),
}
_WRAPPED = re.compile(rf"\b(?:in|inside|within|between|with) (double |triple )?({'|'.join(_WRAPPERS)})(?!ient)", re.I)
_JSON_KEY = re.compile(r"""["'`](\w+)["'`]""")
_ANSWER_FIRST = re.compile(
    r"answer first|(?:on|in) the first line|(?:start|begin)[a-z ]* with the (?:final )?answer", re.I
)


def answer_formats(question: str) -> list[re.Pattern[str]]:
    """The first group of each pattern holds the answer."""
    patterns = [pattern for instruction in _INSTRUCTION.findall(question) for pattern in _asked_by(instruction)]
    if tags := _TAG.findall(question):
        patterns = [rf"(?s)<{tags[-1]}>(.{{1,2000}}?)</{tags[-1]}>"]
    elif "json" in question.lower() and (keys := _JSON_KEY.findall(question)):
        key = next((key for key in keys if re.search("answer|result|final|total|value", key, re.I)), keys[-1])
        patterns = [rf'"{key}" ?:\s*("[^"\n]*"|\[[^\]]{{0,500}}\]|[^,{{}}\n]+)']
    return [re.compile(pattern, re.I) for pattern in dict.fromkeys(patterns)]


def _asked_by(instruction: str) -> Iterator[str]:
    if wrapped := _WRAPPED.search(instruction):
        name = wrapped[2].lower()
        times = {"double ": 2, "triple ": 3}.get((wrapped[1] or "").lower(), 2 if name == "bold" else 1)
        opens, closes = _WRAPPERS[name]
        yield _between(opens * times, closes * times)
    if _ANSWER_FIRST.search(instruction):
        yield r"\A\s*(.+)"
    for match in _EXAMPLE.finditer(instruction):
        example = match[match.lastindex or 0]
        slot = next(reversed(list(_PLACEHOLDER.finditer(example))), None)
        opens, closes = (example[: slot.start()], example[slot.end() :]) if slot else (example, "")
        is_lead_in = slot or re.search(r"(?:[:=#>@]|\bis) ?$", example)
        if is_lead_in and _MARKS_AN_ANSWER.search(opens) and "\\boxed" not in opens:
            # After words, as in "Total: [number]", the brackets only mark the place to fill.
            yield _between(opens.rstrip("[$ "), "") if re.search(r"\w", opens) else _between(opens, closes)


def _between(opens: str, closes: str) -> str:
    start = r"[ *]*".join(map(re.escape, opens.split()))
    end = re.match(r"[^\w\s.,]*", closes.strip())
    if end and end[0]:
        return rf"(?<![\\\w]){start}([^\n]{{1,200}}?){re.escape(end[0])}"
    return rf"(?<!\w){start}\s*([^\n]+)"
