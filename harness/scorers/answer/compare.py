"""Checking an answer of any kind against the right one: a choice, a claim, words, numbers or a formula."""

import re
from dataclasses import dataclass, replace

from harness.mathtext.expressions import Number, Value
from harness.mathtext.items import Item, is_equation
from harness.mathtext.units import Unit
from harness.scorers.answer import symbolic
from harness.scorers.answer.declared import expected_answer
from harness.scorers.answer.multipart import answers_to_parts, listed_with, marked_with, pair_by_label
from harness.scorers.answer.numeric import compare_numbers, in_unit
from harness.scorers.answer.question import Question
from harness.scorers.answer.verdict import Answer, Claim, Finding, Reason

_MATCHES, _DIFFERS = Finding(Reason.MATCHES), Finding(Reason.DIFFERS)
_NO_ANSWER_EXISTS = (Claim.NO_SOLUTION, Claim.UNDEFINED, Claim.UNANSWERABLE)
_BEYOND_ARITHMETIC = re.compile(r"\\(?!frac|sqrt|pi|text)[a-zA-Z]+|!|\b(?:log|ln|sin|cos|tan|exp)|\|")
_IS_ARITHMETIC = re.compile(r"[/^]|sqrt|frac")
_INEQUALITY = re.compile(r"[<>]|\\[lg]eq?\b")
_TEXT = re.compile(r"\\text ?\{([^{}]*)\}")
_LAYOUT = re.compile(r"\$|\\[()\[\]]|\*\*")
_SPACE_BETWEEN_SYMBOLS = re.compile(r"(?<![\d,])\s+|\s+(?!\d)")
_INFINITY = re.compile(
    r"(?:(?P<minus>-|minus|negative)|\+|plus|positive)? ?(?:\\infty|infinity|infinite)", re.IGNORECASE
)
_WORDS = re.compile(r"\(?[a-zA-Z]\)?|[a-zA-Z ]{3,}")


@dataclass(slots=True)
class Key:
    """What a reply is held against. `expected` is None for a question that has no answer."""

    expected: Answer | None
    question: Question
    tolerance: float | None

    def check(self, given: Answer, reply: str) -> Finding:
        """`reply` is the prepared text that `given` was found in."""
        expected = self.expected
        if expected is None:
            return Finding(Reason.DECLINED if given.claim in _NO_ANSWER_EXISTS else Reason.NOT_DECLINED)
        if _repeats_question(given, self.question):
            return Finding(Reason.REPEATS_QUESTION)
        if expected.letters and (given.letters or self.question.choices):
            return self._check_choice(expected, given)
        if given.letters and self.question.choices:
            given = self._choice(given.letters) or given
        return self._check_value(expected, given, reply)

    def would_change(self, correct: bool, other: Answer, reply: str) -> bool:
        """Whether another reading gets the other grade. No number is worth a wait for math-verify."""
        if self.expected and self.expected.is_numeric and other.items and not other.is_numeric:
            return correct
        return self.check(other, reply).correct != correct

    @property
    def unit(self) -> Unit | None:
        """The unit of the right answer, where it or the question names one."""
        if self.expected is None or len(self.expected.items) != 1:
            return None
        return self.expected.items[0].unit or self.question.unit

    def names_a_choice(self, given: Answer) -> bool:
        choices = filter(None, map(self._choice, self.question.choices))
        return any(self._check_value(choice, given, "").correct for choice in choices)

    def _choice(self, letter: str) -> Answer | None:
        text = self.question.choices.get(letter)
        return expected_answer(text) if text else None

    def _check_choice(self, expected: Answer, given: Answer) -> Finding:
        """By the letter if the reply gives one, and else by the right choice's value."""
        if given.letters:
            return _MATCHES if given.letters == expected.letters else _DIFFERS
        right_choice = self._choice(expected.letters)
        if right_choice is None:
            return self._check_value(expected, given, "")
        finding = self._check_value(right_choice, given, "")
        if finding.reason is Reason.UNDECIDED or finding.correct:
            return finding
        return _DIFFERS

    def _check_value(self, expected: Answer, given: Answer, reply: str) -> Finding:
        unit = expected.items[0].unit or self.question.unit if _has_units(expected, given) else None
        return self._check_plain(expected, in_unit(given, unit) if unit else given, reply)

    def _check_plain(self, expected: Answer, given: Answer, reply: str) -> Finding:
        if not (expected.claim or given.claim) and _are_same_numbers(expected.items, given.items):
            return _MATCHES
        if given.in_full and _same_text(expected.in_full, given.in_full):
            return _MATCHES
        if expected.claim or given.claim:
            return self._check_claim(expected, given)
        if any(item.too_large for item in given.items):
            return _MATCHES if _same_text(expected.formula, given.formula) else Finding(Reason.TOO_LARGE)
        is_arithmetic = expected.is_numeric and not is_equation(expected.formula) and expected.formula[0] != "["
        if is_arithmetic and given.is_numeric:
            if len(expected.items) > 1:
                return self._check_several(expected, given, reply)
            return self._check_numbers(expected.items, given.items)
        if _same_text(expected.formula, given.formula):
            return _MATCHES
        if is_arithmetic and not _may_equal_numbers(expected, given):
            return Finding(Reason.NOT_A_NUMBER)
        if not expected.items or not given.items:
            return _MATCHES if _same_words(expected.formula, given.formula) else _DIFFERS
        return self._check_symbols(expected, given)

    def _check_numbers(self, expected: list[Item], given: list[Item]) -> Finding:
        return compare_numbers(expected, given, self.tolerance, self.question)

    def _check_symbols(self, expected: Answer, given: Answer) -> Finding:
        formulas = [given.formula]
        if len(given.items) == 1:  # each side of `x = ln(20)/ln(3) ≈ 2.73`
            formulas += [side.strip() for side in re.split("(?<![<>!])=|≈", given.formula)[:0:-1][:3]]
        compared = [symbolic.compare_formulas(expected.formula, formula) for formula in dict.fromkeys(formulas)]
        if any(each and each.equal for each in compared):
            return Finding(Reason.SYMBOLS_EQUAL)
        value = next((each.expected_value for each in compared if each), None)
        if value is not None and given.is_numeric and not expected.is_numeric:
            return self._check_numbers([Item(expected.text, readings=[Number(complex(value))])], given.items)
        return Finding(Reason.SYMBOLS_DIFFER if any(compared) else Reason.UNDECIDED)

    def _check_claim(self, expected: Answer, given: Answer) -> Finding:
        if expected.claim is Claim.NO_SOLUTION:
            only_complex = bool(given.items) and all(item.is_complex for item in given.items)
            if only_complex or given.claim in (Claim.NO_SOLUTION, Claim.UNDEFINED):
                return Finding(Reason.NO_REAL_SOLUTION)
            return Finding(Reason.HAS_NO_SOLUTION)
        if expected.claim is given.claim or (expected.claim, given.claim) == (Claim.UNDEFINED, Claim.NO_SOLUTION):
            return _MATCHES
        if given.claim is Claim.NO_SOLUTION:
            none_counted = expected.formula == "0" and self.question.wants_count
            return Finding(Reason.NONE_COUNTED if none_counted else Reason.DENIES_SOLUTION)
        if given.claim is Claim.INFINITELY_MANY and _squeezed(expected.formula) == "\\infty":
            return _MATCHES
        return _DIFFERS

    def _check_several(self, expected: Answer, given: Answer, reply: str) -> Finding:
        """Where several values are wanted, those that the reply lists with its answer count too."""
        items = given.items
        parts = answers_to_parts(reply, self.question) if len(items) == 1 else []
        if parts:
            items = parts
        elif len(items) == 1:
            listed = listed_with(items[0], given.sentence, reply) if given.sentence else []
            items = listed if len(listed) > 1 else marked_with(items[0], reply, self.question) or items
        texts = () if items is given.items else tuple(item.text for item in items)
        pairs = pair_by_label(expected.items, items)
        if not pairs and len(parts) == len(expected.items):
            pairs = list(zip(expected.items, parts, strict=True))
        if not pairs:
            return replace(self._check_numbers(expected.items, items), listed=texts)
        for wanted, got in pairs:
            if not self._check_numbers([wanted], [got]).correct:
                return Finding(Reason.LABELLED_VALUE_DIFFERS, wanted.label or got.text, texts)
        return Finding(Reason.MATCHES, listed=texts)


def _has_units(expected: Answer, given: Answer) -> bool:
    return len(expected.items) == 1 and any(item.unit for item in given.items)


def _are_same_numbers(expected: list[Item], given: list[Item]) -> bool:
    """The usual case, which needs no rules: plain numbers that equal the right ones, in their order."""
    if not expected or len(expected) != len(given):
        return False
    if not all(_is_plain(item) for item in given) or not all(_is_plain(item) and not item.name for item in expected):
        return False
    return not any(item.label for item in expected) and _values(expected) == _values(given)


def _is_plain(item: Item) -> bool:
    return len(item.readings) == 1 and not (item.percent or item.form or item.parts or item.readings[0].unfinished)


def _values(items: list[Item]) -> list[Value]:
    return [item.readings[0].value for item in items]


def _repeats_question(given: Answer, question: Question) -> bool:
    """`84/12` and `2^10` equal their values, but do not answer "What is 84/12?"."""
    if len(given.items) != 1 or not _IS_ARITHMETIC.search(given.items[0].text):
        return False
    item = given.items[0]
    is_whole = any(getattr(reading.value, "denominator", 0) == 1 for reading in item.readings)
    return is_whole and bool(re.search(rf"(?<![\d.]){re.escape(_bare(item.text))}(?!\d)", _bare(question.stem)))


def _bare(formula: str) -> str:
    return re.sub(r"[\s\\(){}]|frac", "", formula.replace("}{", "/"))


def _same_text(expected: str, given: str) -> bool:
    return bool(expected) and _squeezed(expected) == _squeezed(given)


def _squeezed(formula: str) -> str:
    text = _LAYOUT.sub("", _TEXT.sub(r"\1", formula)).strip(" .:\n")
    if infinity := _INFINITY.fullmatch(text):
        return "-\\infty" if infinity["minus"] else "\\infty"
    if _WORDS.fullmatch(text):
        return text.strip("()").lower()
    return _SPACE_BETWEEN_SYMBOLS.sub("", text)


def _same_words(expected: str, given: str) -> bool:
    """ "An ellipse" is "ellipse"."""
    wanted, got = (re.sub(r"^(?:an?|the) ", "", _squeezed(text)) for text in (expected, given))
    return wanted == got


def _may_equal_numbers(expected: Answer, given: Answer) -> bool:
    """Whether a formula is worth a call to math-verify: `\\log_2 8` may be 3, and `1 < x < 6` is (1, 6)."""
    is_interval = bool(expected.items[0].parts) and bool(_INEQUALITY.search(given.formula))
    is_relation = bool(_INEQUALITY.search(given.formula)) and "=" not in given.formula
    return (
        is_interval or "=" in expected.formula or (not is_relation and bool(_BEYOND_ARITHMETIC.search(given.formula)))
    )
