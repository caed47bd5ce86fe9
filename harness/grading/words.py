"""What the words of a reply say about its numbers."""

import re

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: n for n, word in enumerate(_SMALL.split())} | {w: 10 * n for n, w in enumerate(_TENS.split(), 2)}
_WORD = "|".join(sorted(_VALUES, key=len, reverse=True))
_SPELLED = re.compile(rf"\b(?:{_WORD})(?:(?:[- ]|(?<=hundred) and )(?:{_WORD}|hundred|thousand))*\b(?!-[a-z])", re.I)
_PRONOUN = re.compile(r"\b(?:the|this|that|each|which|no|any|other|last|first|second|another) $", re.I)
# Frequent words of languages that write 1.234,5, and that English does not use.
_COMMA_LANGUAGES = re.compile(
    r" (?:der|das|und|ist|sind|beträgt|insgesamt|les|est|sont|donc|los|las|que|tiene|het|een) "
)


def spell_in_digits(sentence: str) -> str:
    """ "Forty-two" becomes "42". The "one" of "the other one" stays."""

    def digits(match: re.Match[str]) -> str:
        if match[0].lower() == "one" and _PRONOUN.search(sentence, 0, match.start()):
            return match[0]
        total = 0
        for word in re.findall("[a-z]+", match[0].lower()):
            if word == "hundred":
                total += total % 1000 * 99
            else:
                total = total * 1000 if word == "thousand" else total + _VALUES.get(word, 0)
        return str(total)

    return re.sub(r"\b(?:negative|(?<=is )minus) (?=\d)", "-", _SPELLED.sub(digits, sentence))


def uses_decimal_commas(text: str) -> bool:
    return bool(_COMMA_LANGUAGES.search(text, max(0, len(text) - 300)))
