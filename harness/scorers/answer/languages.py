"""The words of a text, and which language it is in, as far as its numbers depend on that."""

import re

_PLAIN_WORD = re.compile("[a-z]+")


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def words_in(lowered: str) -> set[str]:
    """Looking a word up here is much faster than a pattern's search, so it decides which patterns are tried."""
    return set(_PLAIN_WORD.findall(lowered))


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
