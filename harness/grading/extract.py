"""The answer that a reply commits to. Nothing here sees the right answer."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from harness.grading import cues
from harness.grading.items import NO_SOLUTION, Item, is_complex, read_items
from harness.grading.mentions import DELIMITED, Mention, boxes, find_mentions
from harness.grading.notation import normalise
from harness.grading.units import in_one_unit
from harness.grading.verdict import Place
from harness.grading.words import spell_in_digits, uses_decimal_commas

MAX_REPLY = 20_000  # characters read, from the end
_MAX_SENTENCE = 2_000
_MAX_SENTENCES = 60

_SENTENCE_END = re.compile(r"[.!?。\n](?:(?<=\n)\n*|\**(?:\s+|$|(?=[A-Z][a-z])))")
_AFTER_DISPLAY = re.compile(r"(?<=\$\$|\\\]) (?=[A-Z][a-z])")
_BULLET = re.compile(r"\n[ \t]*(?:[-*•] +|\d{1,2}[.)] +(?=\S)|#+ +|\**Step \d+\**[:.]?)")
_SUFFIX = re.compile(r"(?:%|[a-z]{3,})$")
_EMPHASIS = re.compile(r"(?<![\w)])\*\*(?=\S)([^\n]{1,200}?)\*\*(?![\d(])")


@dataclass(slots=True)
class Answer:
    """`text` is the answer as written, `where` how it was found, and `formula` its LaTeX.

    `sentence` and `reply` are what it was found in, if that was prose.
    """

    text: str
    where: Place
    items: list[Item] = field(default_factory=list)
    formula: str = ""
    no_solution: bool = False
    sentence: str = ""
    reply: str = ""


def extract(reply: str, question: str | None = None) -> Answer | None:
    text = in_one_unit(normalise(reply[-MAX_REPLY:]), question or "")
    lowered = text.lower()
    for words, pattern, replacement in cues.REWORDINGS:
        if any(map(lowered.__contains__, words)):
            text = pattern.sub(replacement, text)
    if answer := _committed(text, _Reader(question or "", uses_decimal_commas(text))):
        answer.reply = text
    return answer


def _committed(text: str, reader: "_Reader") -> Answer | None:
    found = boxes(text) if "\\boxed" in text else []
    after_boxes = found[-1][1] if found else 0
    lowered = text.lower() if text.isascii() else "".join(c.lower()[0] for c in text)
    marked = any(map(lowered.__contains__, cues.MARKER_WORDS))
    for marker in reversed(list(cues.MARKER.finditer(lowered, after_boxes))[-5:] if marked else []):
        is_final = lowered.endswith("final ", 0, marker.start())
        if answer := reader.after_marker(text[marker.end() :], is_final and not found):
            return answer
    if found:
        return reader.boxed(text, found)
    return reader.opening(text) or reader.closing(text)


class _Reader:
    def __init__(self, question: str, decimal_comma: bool) -> None:
        self._question, self._decimal_comma = question, decimal_comma

    def boxed(self, text: str, found: list[tuple[int, int, str]]) -> Answer:
        """The last box, with those listed just before it."""
        first = len(found) - 1
        while first and cues.BOX_JOINER.fullmatch(text, found[first - 1][1], found[first][0]):
            first -= 1
        items, formulas = [], []
        for start, _, content in found[first:]:
            mentions = self._mentions(f"\\[{content[:_MAX_SENTENCE]}\\]")
            members = [item for mention in mentions for item in mention.items]
            if len(members) == 1 and (name := re.search(r"\b([a-z]) ?= ?$", text[max(0, start - 5) : start])):
                members[0].name = members[0].name or name[1]
            items += members
            formulas += [source for mention in mentions for source in mention.sources] or [content.strip()]
        shown = ", ".join(content.strip() for _, _, content in found[first:])
        return Answer(shown, Place.BOX, items, ", ".join(formulas), bool(NO_SOLUTION.search(shown)))

    def after_marker(self, text: str, is_final: bool) -> Answer | None:
        """What follows "Answer:", if that is an answer and not the start of the working."""
        if correction := cues.CORRECTION.search(text):
            corrected = self.closing(text[correction.end() :])
            if corrected and corrected.items:
                return corrected
        sentences = _sentences(text)
        if not sentences:
            return None
        sentence, mentions = self._listed(sentences, 0, step=1)
        if mentions and cues.FILLER.fullmatch(sentence, 0, mentions[0].start):
            working = "=" in mentions[0].sources[0] and not mentions[0].items[0].name
            working |= any(reading.unfinished for reading in mentions[0].items[0].readings)
            if is_final or not (working and "=" in text[len(sentence) :]):
                # "3 boxes * 4 = 12" goes on to its result.
                chosen = mentions[0]
                if len(mentions) > 1 and re.match(r"[^,;(]*=", sentence[chosen.end :]):
                    chosen = self._choose(sentence, mentions)
                elif len(mentions) > 1 and sentence[chosen.end : mentions[1].start] == " to ":  # a range is a hedge
                    chosen = chosen.joined(mentions[1])
                return _answer(sentence, chosen, Place.MARKED)
        if is_final or len(sentences) == 1:
            leads_on = sentence.endswith(":")
            return None if leads_on else self._conclusion(sentence, mentions) or _in_words(sentence)
        return None

    def opening(self, text: str) -> Answer | None:
        """A result that stands first, with only its explanation after it."""
        if cues.LEADING_VALUE.match(text):
            return self.after_marker(text, True)
        if bold := cues.RESULT_THEN_STEPS.fullmatch(text) if "**" in text else None:
            return self.closing(bold[1])
        if not (first := cues.RESULT_FIRST.match(text)):
            return None
        answer, rest = self.closing(first[0]), f"\n{text[first.end() :]}"
        if not (answer and answer.items) or cues.CORRECTION.search(rest) or cues.DRAWS_CONCLUSION.search(rest):
            return None
        # A value that the question gave, or that the working takes up, is only a step on the way.
        solved = len(answer.items) > 1 and all((item.name or " ")[0] in "xyz" for item in answer.items)
        if not solved and _numbers_in(answer.text) <= self._given_numbers | _numbers_in(_BULLET.sub("\n", rest)):
            return None
        return replace(answer, where=Place.OPENING)

    def closing(self, text: str) -> Answer | None:
        """The value that the last statement gives, passing over checks and pleasantries."""
        text = text.rstrip()
        check = cues.CHECK_HEADING.search(text, max(1, len(text) - 400)) if "\n" in text else None
        if check and not cues.CONCLUDES.search(text, check.start()):
            return self.closing(text[: check.start()]) or self._last_statement(_sentences(text))
        return self._last_statement(_sentences(text))

    def _last_statement(self, sentences: list[str]) -> Answer | None:
        fallback: Answer | None = None
        solving = self._asks_to_solve()
        for index in reversed(range(max(0, len(sentences) - _MAX_SENTENCES), len(sentences))):
            sentence, mentions = self._listed(sentences, index, step=-1)
            answer = self._conclusion(sentence, mentions)
            if answer is None:
                continue
            beside_the_roots = (solving or "discriminant" in sentence) and not _is_about_roots(answer, sentence)
            if not (beside_the_roots or cues.ASIDE.match(sentence)):
                return answer
            fallback = fallback or answer
        return fallback or (_in_words(sentences[-1], needs_verb=True) if sentences else None)

    def _conclusion(self, sentence: str, mentions: list[Mention]) -> Answer | None:
        if (none := NO_SOLUTION.search(sentence)) and not any(
            is_complex(item) or ((item.name or "").startswith("x") and m.start > none.end())
            for m in mentions
            for item in m.items
        ):
            return Answer(none[0], Place.CLOSING, no_solution=True)
        # "Two" counts where the sentence has no other number, or only those that the question gave.
        only_given = all("=" not in mention.sources[-1] and self._is_given(mention) for mention in reversed(mentions))
        if only_given and (spelled := spell_in_digits(sentence)) != sentence:
            sentence, mentions = spelled, self._mentions(spelled)
        return _answer(sentence, self._choose(sentence, mentions), Place.CLOSING) if mentions else None

    def _choose(self, sentence: str, mentions: list[Mention]) -> Mention:
        """Narrow the sentence's values by each preference in turn, then take the last one left."""
        if len(mentions) == 1:
            return mentions[0]
        bold = [match.span(1) for match in _EMPHASIS.finditer(sentence)]
        clause = next(
            (m.start() for m in cues.CLAUSE.finditer(sentence) if m.start() >= mentions[0].end), len(sentence)
        )

        counting = "ow many" in self._question and "=" not in sentence[-40:] and "ince there" not in sentence

        def computed(m: Mention) -> bool:
            return ("=" in m.sources[-1] or "≈" in m.sources[-1]) and not m.items[-1].name

        def announced(m: Mention) -> bool:
            return "=" in m.sources[-1] or bool(cues.ANNOUNCES.search(sentence, max(0, m.start - 40), m.start))

        def qualifies(m: Mention) -> bool:  # the "3" of "18 eggs in 3 days"
            return not announced(m) and bool(cues.QUALIFIES.search(sentence, max(0, m.start - 30), m.start))

        preferences: list[Callable[[Mention], bool]] = [
            lambda m: any(start < m.end and m.start < end for start, end in bold),
            lambda m: (
                sentence.count("(", 0, m.start) <= sentence.count(")", 0, m.start) and not _is_bracketed_working(m)
            ),
            lambda m: counting and bool(cues.THERE_ARE.search(sentence, 0, m.start)),
            lambda m: not self._is_given(m) or bool(cues.ANNOUNCES.search(sentence, max(0, m.start - 40), m.start)),
            lambda m: m.start < clause or computed(m) or bool(re.search(r", (?!\d)", sentence[clause + 2 : m.start])),
            lambda m: not qualifies(m),
            lambda m: m.is_numeric or announced(m),
        ]
        for preferred in preferences:
            mentions = [m for m in mentions if preferred(m)] or mentions
            if len(mentions) == 1:
                break
        return mentions[-1]

    def _listed(self, sentences: list[str], index: int, step: int) -> tuple[str, list[Mention]]:
        """A sentence's mentions, with the neighbouring lines that continue its list of values."""
        sentence = sentences[index]
        mentions = self._mentions(sentence)
        for _ in range(8):
            index += step
            if not (mentions and 0 <= index < len(sentences)):
                break
            other = sentences[index]
            earlier, later = (sentence, other) if step > 0 else (other, sentence)
            if not (len(later) < 200 and _CONTINUES.match(later)):
                break
            others = self._mentions(other)
            before, after = (mentions, others) if step > 0 else (others, mentions)
            if not (before and after and _continues_list(earlier, before[-1], later, after[0])):
                break
            sentence, shift = f"{earlier}, {later}", len(earlier) + 2
            head, tail = before[-1], after[0]
            joined = head.joined(tail, shift)
            rest = [Mention(m.start + shift, m.end + shift, m.sources, m.items) for m in after[1:]]
            mentions = [*before[:-1], joined, *rest]
        return sentence, mentions

    def _mentions(self, sentence: str) -> list[Mention]:
        # Emphasis marks become spaces of the same length, so that `**73**` is no power.
        plain = _EMPHASIS.sub(r"  \1  ", sentence) if "**" in sentence else sentence
        mentions = find_mentions(plain, self._decimal_comma)
        return [mention for mention in mentions if not plain.endswith(("not ", "isn't "), 0, mention.start)]

    def _is_given(self, mention: Mention) -> bool:
        """Whether it only repeats the question."""
        if "=" in mention.sources[0] or not mention.is_numeric:
            question = normalise(self._question).replace(" ", "")
            return all(source.replace(" ", "") in question for source in mention.sources)
        return all(item.text.rstrip("%").replace(",", "") in self._given_numbers for item in mention.items)

    @cached_property
    def _given_numbers(self) -> set[str]:
        return _numbers_in(self._question)

    def _asks_to_solve(self) -> bool:
        return (
            "=" in self._question
            and bool(cues.SOLVE.search(self._question))
            and not cues.DERIVED.search(self._question)
        )


_CONTINUES = re.compile(
    r"[\s*$\\(\[•]*(?:(?:and|or)\b|(?:the )?(?:other|second|root|solution)\b|[a-z](?:_?\{?\d\}?)? ?[=≈]|[-\d\\])", re.I
)


def _continues_list(earlier: str, head: Mention, later: str, tail: Mention) -> bool:
    """Lines such as `x₁ = 3` and `x₂ = 1/2`, or bullets that each hold one value."""
    if not (head.is_numeric and tail.is_numeric) or any(r.unfinished for i in head.items for r in i.readings):
        return False
    if re.match(
        r"\W*(?:(?:and )?the )?(?:other|second) (?:root|solution|one|is)|\W*(?:root|solution) \d|\W*or\b", later, re.I
    ):
        return True
    ends_line = len(earlier[head.end :].strip(" *$.,\\)]")) <= 3
    if head.items[-1].name and tail.items[0].name:
        same_family = len({name[0] in "xyzw" for name in (head.items[-1].name, tail.items[0].name)}) == 1
        # `x = 1 ± √2` followed by the two roots spelled out is the same answer twice, and compares as one.
        return same_family and (ends_line or earlier[head.end :].lstrip().startswith("("))
    bare = not re.search(r"[a-zA-Z]{2}|=", re.sub(r"\\[a-z]+|sqrt", "", earlier + later))
    return bare and earlier.startswith("•") and later.startswith("•")


def _is_about_roots(answer: Answer, sentence: str) -> bool:
    return answer.no_solution or any(item.name for item in answer.items) or bool(cues.CONCLUDES.search(sentence))


def _numbers_in(text: str) -> set[str]:
    return set(re.findall(r"\d+(?:\.\d+)?", text.replace(",", "")))


def _is_bracketed_working(mention: Mention) -> bool:
    source = mention.sources[0]
    return source.startswith("(") and source.endswith(")") and not mention.items[0].parts


def _sentences(text: str) -> list[str]:
    """Sentences and lines. A formula is never cut, and stays with the words that lead to it."""
    text = _BULLET.sub("\n• ", f"\n{text}")
    if "$$" in text or "\\]" in text:
        text = _AFTER_DISPLAY.sub("\n", text)
    formulas = [match.span() for match in DELIMITED.finditer(text)] if "$" in text or "\\" in text else []
    sentences, start = [], 0
    for match in _SENTENCE_END.finditer(text):
        while formulas and formulas[0][1] <= match.start():
            del formulas[0]
        if not (formulas and formulas[0][0] < match.start()):
            sentences.append(text[start : match.start() + match[0].count("*") + 1].strip())
            start = match.end()
    sentences.append(text[start:].strip())
    return [s[-_MAX_SENTENCE:] for s in sentences if s.strip("•*_:# .-`")]


def _answer(sentence: str, mention: Mention, where: Place) -> Answer:
    single = len(mention.items) == 1 and mention.is_numeric
    shown = mention.items[0].text if single else ", ".join(mention.sources)
    if single and (suffix := _SUFFIX.search(sentence, mention.start, mention.end)) and suffix[0] not in shown:
        shown += suffix[0] if suffix[0] == "%" else f" {suffix[0]}"
    return Answer(shown, where, mention.items, ", ".join(mention.sources), sentence=sentence)


def _in_words(sentence: str, needs_verb: bool = False) -> Answer | None:
    """A short answer that is no number: "Evelyn", "(C)", "the function is even"."""
    words = re.split(r"\b(?:is|are)\b", sentence)[-1].strip("•*_:#$ .\"'")
    if not re.fullmatch(r"[\w\s()'\\{}-]+", words) or len(words.split()) > (1 if needs_verb else 6):
        return None
    return Answer(words, Place.WORDS, [], words)


def read_expected(text: str) -> Answer:
    """The right answer as a dataset writes it: a bare value, LaTeX, or a worked solution with a box."""
    text = normalise(text).strip()
    reader = _Reader("", False)
    if "\\boxed" in text and (found := boxes(text)):
        return reader.boxed(text, found)
    if re.fullmatch(r"-?\d+(?:[./]\d+)?", text):
        return Answer(text, Place.MARKED, read_items(text), text)
    bare = re.sub(r"\$|\\[()\[\]]", "", text).strip()
    if NO_SOLUTION.search(bare) or bare.lower() in ("none", "\\{\\}", "{}"):
        return Answer(text, Place.MARKED, no_solution=True)
    # A unit follows the value, as in "125 miles".
    bare = re.sub(r"(?<=[\d}]) +(?!(?:and|or|pi|sqrt)\b)([a-zA-Z]{3,}(?: [a-zA-Z]+)*)$", r"\\text{ \1}", bare)
    return reader.boxed("", [(0, 0, bare)])
