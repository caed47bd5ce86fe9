"""One spelling for the many ways in which Unicode and LaTeX write the same mathematics."""

import re
import unicodedata
from functools import partial

from harness.mathtext.words import spell_in_digits

_CHARACTERS = str.maketrans(
    {
        **dict.fromkeys("−–‐‑－", "-"),
        **dict.fromkeys("×·⋅∙✕∗", "*"),
        **dict.fromkeys("÷⁄∕", "/"),
        **dict.fromkeys("\u00a0\u2009\u202f\u3000\t", " "),
        **dict.fromkeys("€£¥₹\u200b", ""),
        **{chr(0xFF10 + digit): str(digit) for digit in range(10)},
        "√": "\\sqrt ",
        "∛": "\\sqrt[3] ",
        "π": "\\pi ",
        "±": "\\pm ",
        "∓": "\\mp ",
        "∞": "\\infty ",
        "≡": "=",
        "≤": "\\le ",
        "≥": "\\ge ",
        "≠": "\\ne ",
        "∈": "\\in ",
        "∪": "\\cup ",
        "∅": "\\emptyset ",
        "’": "'",
        "：": ":",
        "，": ", ",
        "％": "%",
        **dict(zip("（）＝＋．／＊", "()=+./*", strict=True)),
        **{chr(0xFF21 + index): letter for index, letter in enumerate("ABCDEFGHIJ")},
        "。": ". ",
        "！": "! ",
        "？": "? ",
        "；": "; ",
        "、": ", ",
        "∶": ":",
        "٫": ".",
        "٬": ",",
        "→": " => ",
        "⇒": " => ",
        "İ": "I",  # the one letter that grows longer in lower case, which would shift offsets
    }
)
_UNUSUAL = re.compile(r"[^\n -~]+")  # `translate` is slow, so it sees only these
_WIDE_THOUSANDS = re.compile("，(?<=[０-９]，)(?=[０-９]{3}(?![０-９]))")
_RAISED = re.compile("[⁰¹²³⁴-⁹⁻]+|[₀-₉]+|[¼-¾⅐-⅞]")
_COMMAND = re.compile(r"\\(?:[a-zA-Z]+|.)|\{,\}", re.S)
_COMMANDS = {
    **dict.fromkeys((r"\left", r"\right", r"\!", r"\displaystyle", r"\$", r"\big", r"\Big", r"\bigl", r"\bigr"), ""),
    **dict.fromkeys((r"\,", r"\;", r"\:", "\\ ", r"\quad", r"\qquad"), " "),
    **dict.fromkeys((r"\dfrac", r"\tfrac", r"\cfrac"), r"\frac"),
    **dict.fromkeys((r"\textbf", r"\textit", r"\textrm", r"\textnormal", r"\mbox"), r"\text"),
    **dict.fromkeys((r"\cdot", r"\times"), "*"),
    **dict.fromkeys((r"\leq", r"\leqslant"), r"\le"),
    **dict.fromkeys((r"\geq", r"\geqslant"), r"\ge"),
    r"\neq": r"\ne",
    r"\div": "/",
    r"\approx": "≈",
    r"\%": "%",
    r"\colon": ":",
    **dict.fromkeys((r"\fbox", r"\framebox"), r"\boxed"),
    "{,}": ",",
}
_ESCAPED_TWICE = re.compile(r"(?<!\\)\\(?=\\(?:left|right|[dt]?frac|sqrt|boxed|text|[lg]eq?\b|pi\b|[()]))")
_SPACED_COMMA = re.compile(r",\\! | ?\{, \}| \{,\}")
_DEGREES = re.compile(r"\^ ?(?:\\circ|\{ ?\\circ ?\})|\\degree")
_TEMPERATURES = {"C": " celsius", "F": " fahrenheit", None: ""}
_FONT = re.compile(r"\\(?:mathbf|boldsymbol|mathit|mathrm(?=\{[ei]\}))\{([^{}]*)\}")

_RAISED_ORDINAL = re.compile(
    r"\^\{(?:\\text ?\{ ?)?(?P<raised>st|nd|rd|th)(?:\}(?<!\^\{..\}))?\}|\^?\\text ?\{(?P<level>st|nd|rd|th)\}"
)
# In JSON, the `\b` of an unescaped `\boxed` is a backspace, and the `\t` of `\times` a tab.
_SWALLOWED_ESCAPE = re.compile(r"\x08(?=[a-z])|\x0c(?=[a-z])|\t(?=imes|ext|frac|heta)|\r(?=ight)")
_ESCAPES = {"\x08": r"\b", "\x0c": r"\f", "\t": r"\t", "\r": r"\r"}


def normalise(text: str) -> str:
    if "\x08" in text or "\x0c" in text or "\t" in text or "\r" in text:
        text = _SWALLOWED_ESCAPE.sub(lambda match: _ESCAPES[match[0]], text)
        text = text.replace("\r\n", "\n").replace("\t", " ")
    if not text.isascii():
        text = text.replace("×", "*").replace("÷", "/").replace("−", "-").replace("’", "'")  # often there are no others
    if not text.isascii():
        text = _WIDE_THOUSANDS.sub(",", text)
        text = _UNUSUAL.sub(lambda match: _RAISED.sub(_spell_out, match[0]).translate(_CHARACTERS), text)
        text = re.sub(r" ?°(?: ?([CF])\b)?", lambda degrees: _TEMPERATURES[degrees[1]], text)
    if "\\" in text or "{," in text:
        text = _SPACED_COMMA.sub(",", _ESCAPED_TWICE.sub("", text))
        text = _COMMAND.sub(lambda match: _COMMANDS.get(match[0], match[0]), text)
        text = _DEGREES.sub("", _FONT.sub(r"\1", text)).replace("\\mathrm", "\\text")
    if "^{" in text or "\\text" in text:
        text = _RAISED_ORDINAL.sub(_plain_ordinal, text)
    return text.replace("+/-", "\\pm ")


def _plain_ordinal(match: re.Match[str]) -> str:
    return match["raised"] or match["level"]


def _spell_out(match: re.Match[str]) -> str:
    """½, x₁ and x² in LaTeX."""
    plain = unicodedata.normalize("NFKC", match[0])
    if "⁄" in plain:
        top, bottom = plain.split("⁄")
        return "\\frac{" + top + "}{" + bottom + "}"
    is_lowered = "₀" <= match[0][0] <= "₉"
    mark = "_" if is_lowered else "^"
    return mark + "{" + plain + "}"


def closing_brace(text: str, start: int) -> int:
    """The index of the brace that closes the one at `start`, or the text's length."""
    depth = 0
    for match in re.compile(r"\\.|[{}]").finditer(text, start):
        depth += {"{": 1, "}": -1}.get(match[0], 0)
        if depth == 0:
            return match.start()
    return len(text)


def split_outside_brackets(text: str, separator: re.Pattern[str]) -> list[str]:
    """Like `separator.split` with the separators kept, but blind to what lies in brackets."""
    parts, start, scanned, depth = [], 0, 0, 0
    for match in separator.finditer(text):
        between, scanned = text[scanned : match.start()], match.start()
        depth += sum(map(between.count, "([{")) - sum(map(between.count, ")]}"))
        if depth <= 0:
            parts += [text[start : match.start()], match[0]]
            start = match.end()
    return [*parts, text[start:]]


_BASE_NAMES = {
    "binary": "2",
    "ternary": "3",
    "octal": "8",
    "hex": "16",
    "hexadecimal": "16",
    "0b": "2",
    "0o": "8",
    "0x": "16",
}
_SIGNS_OF_A_BASE = ("base ", "Base ", "base-", "binary", "ternary", "octal", "hex", " 0b", " 0o", " 0x", ")_", "}_")

_NUMERAL = r"(?P<digits>\d[\dA-F]*)"
_NUMBERED = r"[Bb]ase[ -](?:\d\d?|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|sixteen)\b"
_WORD = r"(?:binary|ternary|octal|hex|hexadecimal)\b"
# "3 binary digits" and "12 in binary is 1100" give no numeral in that base.
_BASE = rf"(?P<base>{_NUMBERED}|{_WORD}(?=\W*$))"
_SAID_AFTER = rf" ?(?P<text>\\text ?\{{ ?)?(?:in )?(?P<bracket>\((?:in )?)?{_BASE}(?(bracket)\))(?(text) ?\}})"
_LOWERED = r"_(?P<brace>\{)?(?P<base>\d\d?)(?(brace)\})"
_WAYS = [
    (re.compile(pattern), frame)
    for pattern, frame in (
        (rf"\\boxed\{{{_NUMERAL}\}}{_SAID_AFTER}", r"\boxed{%s}"),
        (rf"\\boxed\{{{_NUMERAL}\}}{_LOWERED}", r"\boxed{%s}"),
        (rf"\b{_NUMERAL}{_SAID_AFTER}", "%s"),
        (rf"\({_NUMERAL}\){_LOWERED}", "%s"),
        (rf"\bIn (?P<base>{_NUMBERED}|{_WORD}), (?:the answer|it|this|that) is {_NUMERAL}(?=\W*$)", "It is %s"),
        (r"(?<![\w.])(?P<base>0[box])(?P<digits>\d[\dA-F]*)\b(?=\W*$)", "%s"),
    )
]


def with_bases_lowered(text: str) -> str:
    """ "143 in base five", `(143)_5`, `0b101` and the like."""
    if not any(map(text.__contains__, _SIGNS_OF_A_BASE)):
        return text
    for pattern, frame in _WAYS:
        text = pattern.sub(partial(_lowered, frame), text)
    return text


def _lowered(frame: str, match: re.Match[str]) -> str:
    base = _BASE_NAMES.get(match["base"]) or spell_in_digits(re.sub("[Bb]ase[ -]", "", match["base"]))
    return frame % (match["digits"] + "_{" + base + "}")
