"""Numbers in other languages than English, put into digits: six European ones, Chinese, Japanese and Korean."""

import re

from harness.mathtext.words import whole_numbers_in_digits, word_set

# Frequent words that English does not use. All these languages write 1.234,5 for 1,234.5.
_TELLING_WORDS = {
    "de": "der das und ist sind beträgt insgesamt antwort lautet ergebnis viele kostet eine für nicht sie gibt",
    "es": "los las es que tiene respuesta resultado cuántos cuántas cuánto dólares por una cuesta gana el",
    "fr": "les est sont donc réponse résultat combien une pour avec il elle coûte",
    "it": "è sono risposta risultato quindi quanti della totale gli costa ha euro",
    "pt": "é são resposta portanto quantos não uma reais custa",
    "nl": "het een antwoord zijn hoeveel totaal heeft",
    "other": "ответ это составляет всего сколько равно odpowiedź wynosi jest svaret är cevap adalah jawabannya",
}
_LANGUAGE_OF = {word: language for language, words in _TELLING_WORDS.items() for word in words.split()}
_ENGLISH_WORDS = word_set("the and she he it they how what is are has with of to for there therefore")
_WORD = re.compile(r"[^\W\d_]+")
_EUROPEAN_LETTER = re.compile("[à-öø-ɏа-я]")
_SAMPLE = 200  # characters


def european_language(text: str) -> str | None:
    """The code of the text's language, "en" for English, or None if its words do not tell."""
    sample = text[-_SAMPLE:].lower()
    if " the " in sample:
        return "en"
    words = _WORD.findall(sample)
    votes = [_LANGUAGE_OF[word] for word in words if word in _LANGUAGE_OF]
    votes += ["en" for word in words if word in _ENGLISH_WORDS]
    if not votes:
        return "other" if _EUROPEAN_LETTER.search(sample) else None
    return max(["en", *_TELLING_WORDS], key=votes.count)


_MINUS = re.compile(r"(?<!\d )\b(?:minus|menos|moins|meno|min|минус) (?=\d)", re.I)
_ONE = "un[aeo]?|uma?|eine?|een"
# These mean something else in English.
_OR = {"es": "[ou]", "it": "o(?:ppure)?", "nl": "of"}
_PARTS = {
    2: "halb|medio|meio|demi|mezzo",
    3: "drittel|tercios?|tiers|terz[oi]|terços?",
    4: "viertel|cuartos?|quarts?|quart[oi]|quartos",
    5: "fünftel|quintos?|cinquièmes?|quinti",
}
# Before a noun, as in "dos cuartos grandes", such a word may be no fraction.
_PART = re.compile(rf"(?<=\w )(?:{'|'.join(_PARTS.values())})(?=\W*$| d(?:e[lrs]?|[iou])\b)", re.I)
_ARTICLE = re.compile(rf"\b(?:{_ONE})\b(?= (?!mil|million|millón|1/2)\w)", re.I)
_TOP = re.compile(rf"\b(?:(\d+)|{_ONE}) /", re.I)
_AND_A_HALF = re.compile(r" (?:y medi[ao]|et demie?|e mezz[ao]|e mei[ao])\b|(?<=\w)einhalb\b", re.I)


def european_in_digits(sentence: str, language: str) -> str:
    """Words are read only in a sentence with no digits."""
    if language != "other" and not re.search(r"\d", sentence):
        sentence = _PART.sub(_denominator, _AND_A_HALF.sub(" 1/2", sentence))
        sentence = whole_numbers_in_digits(_ARTICLE.sub("", sentence), language)
        sentence = _TOP.sub(lambda top: f"{top[1] or 1}/", sentence)
    if word := _OR.get(language):
        sentence = re.sub(rf"(?<=\d) {word} (?=-?\d)", " or ", sentence)
    return _MINUS.sub("-", sentence)


def _denominator(part: re.Match[str]) -> str:
    return next(f"/{value}" for value, words in _PARTS.items() if re.fullmatch(words, part[0], re.I))


_SCRIPT = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af〇"
_HAS_CJK = re.compile(f"[{_SCRIPT}]")
_SCRIPT_CHANGES = re.compile(rf"(?<=[{_SCRIPT}])(?=[\w$\\(*-])(?![{_SCRIPT}])|(?<=[0-9A-Za-z%)}}])(?=[{_SCRIPT}])")

_TO_CHINESE = str.maketrans("영일이삼사오육칠팔구십백천만억萬億兩點", "零一二三四五六七八九十百千万亿万亿两点", " ,")
# The 千 of 千克 and 千米 is "kilo".
_UNIT = r"(?:[十百万亿萬億십백천만억]|千(?![克米瓦卡]))"
_MIXED = re.compile(
    rf"(?<![\d.])(?:\d[\d,]*+(?:\.\d+)? ?{_UNIT}++(?: (?=\d++(?:[십백천만원개명입]|\.?$)))?)++(?:\d(?:,?\d)*+)?"
)
_SIMPLY_SCALED = re.compile(r"[\d,.]+ ?([万亿萬億만억])")

_DIGIT = "[零〇一二两兩三四五六七八九]"
_NUMERAL = rf"(?:{_DIGIT}|十|(?<![\d.] )[百千](?={_DIGIT}|[円个個で]))(?:{_DIGIT}|{_UNIT}|[点點](?={_DIGIT}))*+"
_KANA_OR_HANGUL = re.compile(r"[\u3040-\u30ff\uac00-\ud7af]")
_BEFORE_ONES = re.compile(r"(?<=[百千万亿])(?=[一二三四五六七八九1-9]$)")
# 一共, 一起 and the like are ordinary words.
_SPELLED = re.compile(rf"(?<![每同唯统这那])(?!一[共起样定些下般直致切旦番緒方半]|十分[^钟之]){_NUMERAL}")
_SPELLED_KOREAN = re.compile(
    r"(?<![가-힣\d])(?:(?=[일이삼사오육칠팔구]?[십백천만])[일이삼사오육칠팔구십백천만억]{2,}?(?=입니다|이다|[개원명]|\W|$)"
    r"|[영일이삼사오육칠팔구십백천](?=입니다))"
)
# Applied in order, once the numbers are in digits.
_CJK_OPERATIONS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(\d+) ?(?:分之|分の|분의) ?(\d+)", r"\2/\1"),
        (r"(?<=\d) ?又 ?(?=\d+/)", " "),
        (r"(?<=\d) ?个半", ".5"),
        (r"(?<=[是为]) ?一半(?=\W*$)", "1/2"),
        (r"百分之 ?([\d.]+)", r"\1%"),
        (r"(?<![\d.])(\d) ?割(?!り|る|っ| ?\d)", r"\g<1>0%"),
        (r"(?:(?<=\d) ?倍的?)?(?:根号|根號|ルート|루트) ?(\d+)", r"\\sqrt{\1}"),
        (r"(?<=\d) ?的平方(?![根和差])", "^2"),
        (r"(?<=\d) ?[的の] ?(\d+) ?(?:次方|乗)", r"^{\1}"),
        (r"(?:负|負の?|零下|マイナス|마이너스) ?(?=[\d\\])", "-"),
    )
]
_KOREAN_ONES = {"한": 1, "두": 2, "세": 3, "네": 4, "다섯": 5, "여섯": 6, "일곱": 7, "여덟": 8, "아홉": 9}
_KOREAN_TENS = {
    "열": 10,
    "스물": 20,
    "스무": 20,
    "서른": 30,
    "마흔": 40,
    "쉰": 50,
    "예순": 60,
    "일흔": 70,
    "여든": 80,
    "아흔": 90,
}
_COUNTED_IN_KOREAN = re.compile(
    rf"(?<![가-힣])(?=[가-힣])(?:({'|'.join(_KOREAN_TENS)}) ??)?({'|'.join(_KOREAN_ONES)})?(?= (?:개|명|마리|살|권))"
)


def has_cjk(text: str) -> bool:
    return not text.isascii() and bool(_HAS_CJK.search(text))


def cjk_digits_joined(text: str, question: str) -> str:
    """`7万2千` becomes 72000, and spaces part the digits from the words around them."""

    def digits(match: re.Match[str]) -> str:
        scaled = _SIMPLY_SCALED.fullmatch(match[0])
        if scaled and scaled[1] in question:
            return match[0]  # the question may count in this unit, so both readings are kept
        return _numeral(match)

    return _with_signs(_MIXED.sub(digits, text))


def cjk_in_digits(sentence: str) -> str:
    """`七十二` and `칠십이` become 72, and `三分之一` becomes 1/3."""
    sentence = _SPELLED.sub(_numeral, sentence)
    sentence = _SPELLED_KOREAN.sub(_numeral, sentence)
    return _with_signs(_COUNTED_IN_KOREAN.sub(_korean_count, sentence))


def _korean_count(match: re.Match[str]) -> str:
    return str(_KOREAN_TENS.get(match[1], 0) + _KOREAN_ONES.get(match[2], 0))


def _with_signs(text: str) -> str:
    for pattern, replacement in _CJK_OPERATIONS:
        text = pattern.sub(replacement, text)
    return _SCRIPT_CHANGES.sub(" ", text)


def _numeral(match: re.Match[str]) -> str:
    import cn2an

    numeral = match[0].translate(_TO_CHINESE)
    if numeral[0] in "百千万":
        numeral = f"一{numeral}"  # Japanese and Korean leave a leading "one" out
    if _KANA_OR_HANGUL.search(match.string):
        # 三百五 is 350 in Chinese, which writes 305 as 三百零五. The other two have no such zero.
        numeral = _BEFORE_ONES.sub("零", numeral)
    try:
        value = cn2an.cn2an(numeral, "smart")
    except (ValueError, KeyError, IndexError, OverflowError):
        return match[0]
    return str(int(value)) if value == int(value) else str(value)
