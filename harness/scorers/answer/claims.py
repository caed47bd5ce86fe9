"""Answers that are no value: yes and no, "there is no solution", "something is missing"."""

import re
from typing import NamedTuple

from harness.mathtext.words import word_set
from harness.scorers.answer.verdict import Claim


class Claimed(NamedTuple):
    """A claim, and where a sentence makes it. A `gap` only says that something is missing."""

    claim: Claim
    start: int
    end: int
    gap: bool = False


# The patterns are matched against lower-cased text.
_NO_SOLUTION = re.compile(
    r"\bno\** (?:real[- ]?(?:number |valued )?|integer |valid |possible )?(?:solution|root)s?\b"
    r"|\bthere (?:is|are) \**none\b(?=\W*$)|\\emptyset|\\varnothing|\bempty set\b(?=\W*$)"
    r"|(?:not|n't) have (?:any |a )?(?:real )?(?:solution|root)s?\b"
    r"|\bno\** such (?:[a-z]+ ){0,2}?(?:number|integer|value|pair|triangle|[a-z])s?\b"
    r"|(?:(?<=there are )|(?<=there is )|(?<=there are \*\*))"
    r"no\** (?:[a-z]+ ){0,2}?(?:value|integer|number|pair|way)s?\b"
    r"(?! to (?:know|tell|determine|find|say|answer|calculate|work))"
    r"|\bno (?:real )?(?:number|value|integer)s? (?:of \S+ )?(?:satisf|work|exist|can\b)"
    r"|keine (?:reelle )?lösung|no tiene solución|pas de solution|无解|解なし|해가 없"
)
_UNDEFINED = re.compile(
    r"\bundefined\b|(?:not|n't) (?:well[- ])?defined\b|(?:not|n't) exist\b|\bdne\b|\bindeterminate\b"
    r"|(?:cannot|can't|can not|not possible to|impossible to) (?:be )?divided? (?:\S+ ){0,3}by (?:zero|0)\b"
    r"|\bby (?:zero|0) is (?:not|impossible|meaningless)|(?:not|n't) a real number"
    r"|indefinid[oa]|nicht definiert|无意义|没有意义|不存在|未定义"
)
_INFINITELY_MANY = re.compile(r"\binfinitely many\b|\ban infinite number of\b")
_FACTS = r"(?:information|info|data|details?|context)\b"
_UNANSWERABLE = re.compile(
    rf"(?:\bnot|n't|\bwithout) (?:[a-z]+ ){{0,3}}?(?:enough|sufficient) {_FACTS}|\binsufficient {_FACTS}"
    rf"|\b{_FACTS} (?:[a-z]+ ){{0,2}}(?:insufficient|incomplete|not enough|not sufficient)"
    r"|(?:\bcannot|\bcan't|\bcan not|\bcouldn't|\bcould not|\bunable to|\bimpossible to|not possible to|n't possible to"
    r"|\bno way (?:to|of)|not able to)\** (?:be )?(?:[a-z]+ly )?"
    r"(?:determin|answer|calculat|comput|solv|know|tell\b|say\b|find\b|found\b|work(?:ed)? out|figure"
    r"|(?:give|provide) (?:you )?an? (?:[a-z]+ )?(?:answer|number|value|total))[a-z]*"
    r"|\b(?:unanswerable|unsolvable|ill-posed|underdetermined|underspecified|undeterminable|nonsensical)\b"
    r"|\bno (?:[a-z]+ )?(?:answer|result)\b|(?:not|n't) have an? (?:[a-z]+ )?(?:answer|value)\b"
    r"|\bhas no (?:[a-z]+ )?(?:value|meaning)\b|^\W*(?:sorry, (?:but )?)?i (?:can't|cannot|won't)\b(?! see| find any)"
    r"|(?:not|n't) (?:answerable|solvable)"
    r"|(?:not|n't) make (?:any )?sense|\bmakes no sense|\bfalse premise"
    r"|(?:\b(?:question|problem|scenario|situation|premise|this)|(?<![a-z$] )\bthat)(?: is|'s) (?:[a-z]+ly )?"
    r"(?:impossible|not possible|incomplete|inconsistent|contradictory|flawed)"
    r"|nicht (?:genug|genügend) (?:informationen|angaben)|no se puede (?:determinar|calcular|saber)"
    r"|impossible de (?:déterminer|savoir|calculer)|无法(?:确定|计算|回答)|(?:信息|条件)不足"
)
_TELL = r"(?:say|said|state|specif|give|provid|mention|tell|told|includ|indicat)[a-z]*"
_GAP = re.compile(
    r"(?:\bis|\bare|'s|\bwas|\bseems to be) (?:missing|unknown|unspecified)\b(?! from the (?!problem|question))"
    rf"|\bmissing (?:[a-z]+ ){{0,3}}?{_FACTS}|\b(?:lacks|omits|leaves out)(?: (?:the|an?|any|{_FACTS})|\W*$)"
    r"|(?:\bnot|n't|\bnever) (?:been )?(?:given|provided|specified|stated|mentioned|told|known)\b"
    rf"|\b(?:problem|question|you|it|text|prompt) (?:[a-z]+ )?(?:[a-z]+n't|[a-z]+ not|never) {_TELL}"
    rf"|\bno {_FACTS}(?! is missing)|\bno [a-z]+ (?:is|was|are) (?:given|provided|specified|stated)"
    rf"|\b(?:needs?|requires?) (?:some )?(?:more|additional|further) {_FACTS}"
    rf"|\b(?:more|additional|further) {_FACTS} (?:is|are|would be) (?:needed|required)"
    r"|(?:\bi|\bwould|'d) (?:also |still |first )?need (?:to know|the)\b|\bwithout knowing\b"
    r"|^\W*(?:it|that|the answer) depends on (?:how|what)\b"
    r"|\b(?:we|i) (?:don't|do not) know (?:how|what|the|her|his)\b"
    r"|\b(?:(?:could|can|would) you(?: please)?|please) (?:tell|provide|specify|clarify|share|give)\b"
    r"(?! me if| (?:me )?(?:the next|another|any|your))"
)
# An English sentence with none of a pattern's words is not searched for it. The "t" is that of "can't".
_DENYING = "no not t never cannot"
_UNANSWERABLE_WORDS = word_set(
    f"{_DENYING} unable impossible without insufficient incomplete inconsistent contradictory flawed premise "
    "unanswerable unsolvable posed underdetermined underspecified undeterminable nonsensical nicht"
)
_UNDEFINED_WORDS = "undefined dne indeterminate impossible meaningless nicht indefinido indefinida"
_GAP_WORDS = word_set(
    f"{_DENYING} missing unknown unspecified lacks omits leaves know knowing information info data detail details "
    "context depends please tell provide specify clarify share"
)
_PATTERNS = (
    (Claim.UNANSWERABLE, _UNANSWERABLE, _UNANSWERABLE_WORDS),
    (Claim.NO_SOLUTION, _NO_SOLUTION, word_set(f"{_DENYING} none emptyset varnothing empty keine pas")),
    (Claim.UNDEFINED, _UNDEFINED, word_set(f"{_DENYING} {_UNDEFINED_WORDS}")),
    (Claim.INFINITELY_MANY, _INFINITELY_MANY, word_set("infinitely infinite")),
)
_FOREIGN_LETTER = re.compile(r"[^\W\da-z_]")
_DENIALS = ("not ", "n't ", "nothing ", "no information ")

_BARE = {
    Claim.YES: "yes|yep|yeah|true|ja|sí|oui|sim|да|是|是的|对|はい|네|예",
    Claim.NO: "no|nope|false|nein|non|não|нет|不是|否|不对|いいえ|아니요|아니오",
    Claim.NO_SOLUTION: r"none(?: of them)?|null|nothing|impossible|not possible|\\?\{ ?\\?\}",
    Claim.UNANSWERABLE: "n/a|unknown|undetermined",
}
_BARE_PATTERNS = {
    claim: re.compile(
        rf"(?:\\text ?\{{|[\s*_#>`\"'$•(\[“])*+({words})[}}*_`\"'$)\]”]*(?:$|[.,;:!\n<]| [-—(]|—| because| since| it\b)"
    )
    for claim, words in _BARE.items()
}


def find_claim(lowered: str, words: set[str]) -> Claimed | None:
    """The claim that a sentence makes anywhere in it. `words` are the sentence's own."""
    is_foreign = not lowered.isascii() and bool(_FOREIGN_LETTER.search(lowered))
    for claim, pattern, signs in _PATTERNS:
        if (is_foreign or not signs.isdisjoint(words)) and (match := _undenied(pattern, lowered)):
            return Claimed(claim, match.start(), match.end())
    may_miss_something = not _GAP_WORDS.isdisjoint(words) or "need the" in lowered
    if may_miss_something and (match := _undenied(_GAP, lowered)):
        return Claimed(Claim.UNANSWERABLE, match.start(), match.end(), gap=True)
    return None


def _undenied(pattern: re.Pattern[str], lowered: str) -> re.Match[str] | None:
    match = pattern.search(lowered)
    return match if match and not lowered.endswith(_DENIALS, 0, match.start()) else None


def bare_claim(lowered: str) -> Claimed | None:
    """The claim that a text opens with in one word, such as "Yes," or "None"."""
    for claim, pattern in _BARE_PATTERNS.items():
        if match := pattern.match(lowered):
            return Claimed(claim, match.start(1), match.end(1))
    return None
