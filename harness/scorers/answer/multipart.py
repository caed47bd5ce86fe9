"""Replies to a question that wants several values, which they give under labels, in parts, or in a list."""

import re
from dataclasses import replace

from harness.mathtext.items import Item
from harness.mathtext.languages import european_language
from harness.scorers.answer.extract import extract
from harness.scorers.answer.question import Question, read_question
from harness.scorers.answer.sentences import EMPHASIS, Reader, split_sentences
from harness.scorers.answer.values import boxes, find_mentions

_PART = re.compile(
    r"(?<![\w\\^)])(?:\(([a-f]|i{1,3}|iv)\)|(?<![(,+*/=-] )(?<![(,+*/=-])([a-f])\)|[Pp]art \(?([a-fA-F1-6])\b\)?)"
)
_LINE = r"[ \t]*(?:[-*•] +[^\n]{1,60}|[*a-zA-Z' ]{2,40}[:=][^\n]{1,40})"
_LIST = re.compile(rf"(?:^{_LINE}(?:\n|\Z)){{2,}}", re.M)
_JOINER = re.compile(r"[,;](?: and\b)?| (?:and|by|while)\b")
_DOUBT = re.compile(r"\b(?:not?|but|only|or|so|since|because|if|extraneous|invalid|reject\w*|discard\w*|fail\w*)\b|n't")
_MOST_WORDS_BETWEEN = 9
_LONGEST_LIST = 1000  # characters


def answers_to_parts(reply: str, question: Question) -> list[Item]:
    """One value for each of the parts (a), (b), ... that the question has and the reply answers in turn."""
    asked, answered = _parts(question.text), _parts(reply)
    if len(asked) < 2 or asked.keys() != answered.keys():
        return []
    items = []
    for name, part in asked.items():
        found = extract(Reader(answered[name], read_question(f"Find {part}")))
        if found is None or len(found.answer.items) != 1:
            return []
        items.append(replace(found.answer.items[0], label=part))
    return items


def _parts(text: str) -> dict[str, str]:
    """The text after each label. Of two with one label, as in a closing summary, the later counts."""
    labels = list(_PART.finditer(text))
    ends = [label.start() for label in labels[1:]] + [len(text)]
    return {
        label[label.lastindex or 0].lower(): text[label.end() : end].lstrip("*:. ")
        for label, end in zip(labels, ends, strict=False)
    }


def marked_with(chosen: Item, reply: str, question: Question) -> list[Item]:
    """The values in bold or in boxes, each labelled with its sentence, if `chosen` is one of them."""
    reader = Reader(reply, question)
    items = []
    for sentence in split_sentences(reply):
        for marked in EMPHASIS.findall(sentence) + [f"${box.math}$" for box in boxes(sentence)]:
            mentions = [] if marked.endswith(":") else reader.mentions(marked)
            items += [replace(item, label=sentence) for each in mentions if each.is_numeric for item in each.items]
    return items if len(items) > 1 and any(item.text == chosen.text for item in items) else []


def listed_with(chosen: Item, sentence: str, reply: str) -> list[Item]:
    """The values that stand in one list with `chosen`, each labelled with the words around it."""
    core = sentence.strip("•. ")
    block = next((found for found in reversed(_LIST.findall(reply)) if core in found), sentence)
    if len(block) > _LONGEST_LIST:
        return []
    text = re.sub(r"\*\*|(?m:^[ \t]*[-*•] +)", "", block).strip().replace("\n", ", ")
    decimal_comma = european_language(reply) not in ("en", None)
    mentions = [mention for mention in find_mentions(text, decimal_comma) if mention.is_numeric]
    lists: list[list[Item]] = [[]]
    start = 0
    for index, mention in enumerate(mentions):
        gap = text[mention.end : mentions[index + 1].start if index + 1 < len(mentions) else None]
        joiner = _JOINER.search(gap)
        label = text[start : mention.end + (joiner.start() if joiner else len(gap))]
        if not _DOUBT.search(label):
            unknown = next(iter(re.findall(r"\b[xyz]\b", label)), None)
            lists[-1] += [replace(item, label=label, name=item.name or unknown) for item in mention.items]
        if not joiner or _DOUBT.search(gap) or len(gap.split()) > _MOST_WORDS_BETWEEN:
            lists.append([])
        start = mention.end + (joiner.end() if joiner else 0)
    return next((items for items in reversed(lists) if any(item.text == chosen.text for item in items)), [])


def pair_by_label(expected: list[Item], given: list[Item]) -> list[tuple[Item, Item]]:
    """Each right value with the one given under its label, or its initial. Empty unless that is clear."""
    words = [_words(item.label) for item in expected]
    # The "tickets" of "adult tickets" and "child tickets" tells nothing apart.
    telling = [own - set.intersection(*words) for own in words]
    pairs = []
    for wanted, own in zip(expected, telling, strict=True):
        found = [got for got in given if own & _words(got.label)]
        found = found or [got for got in given if any(word[0] == (got.name or "").lower() for word in own)]
        if len(found) != 1:
            return []
        pairs.append((wanted, found[0]))
    return pairs if len({id(got) for _, got in pairs}) == len(given) == len(expected) else []


def _words(label: str) -> set[str]:
    """Cut short, so that "child" is "children" and "cat" is "cats"."""
    return {word.removesuffix("s")[:5] for word in re.findall("[a-z]{2,}", label.lower())}
