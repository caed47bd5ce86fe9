"""The ways to say which base a numeral is in, put into one: `143_{5}`."""

import re
from functools import partial

from harness.scorers.answer.words import spell_in_digits

_NAMED = {
    "binary": "2",
    "ternary": "3",
    "octal": "8",
    "hex": "16",
    "hexadecimal": "16",
    "0b": "2",
    "0o": "8",
    "0x": "16",
}
_SIGNS = ("base ", "Base ", "base-", "binary", "ternary", "octal", "hex", " 0b", " 0o", " 0x", ")_", "}_")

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
    if not any(map(text.__contains__, _SIGNS)):
        return text
    for pattern, frame in _WAYS:
        text = pattern.sub(partial(_lowered, frame), text)
    return text


def _lowered(frame: str, match: re.Match[str]) -> str:
    base = _NAMED.get(match["base"]) or spell_in_digits(re.sub("[Bb]ase[ -]", "", match["base"]))
    return frame % (match["digits"] + "_{" + base + "}")
