"""Columns of well-known datasets that say how to read another column."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from harness.datasets.cells import BadValue, decoded, is_empty, text_of
from harness.datasets.columns import name_key
from harness.datasets.formats.records import Record
from harness.mathtext.numbers import plain_number

_PLACEHOLDER = re.compile(r"\bnumber(\d{1,3})\b")
_WORD = re.compile(r"(?<!\S)[^\W\d_]{2,}(?![^\s.,:])")
_POWER_OF_TEN = re.compile(r"(?:\\times|\\cdot|[x×*·])?10\^\(?([-+]?\d{1,3})(?![\d.])")
_UNIT_MARKUP = re.compile(r"\\(?:mathrm|text|rm)|\\[ ,;]|[\s${~]")
_ASSERTION = re.compile(r"([a-z][\w-]*)(?:\([\d.]*\))?:(.*)|(?:not-)?(?:is|contains)-[a-z-]+", re.S)
_WORDS_OF_A_QUESTION = 2
_WORDS_OF_A_SOLUTION = 12
_LONGEST_VALUE = 30


def _fill_in_numbers(fields: dict[str, Any], numbers: Any) -> bool:
    """MAWPS and ASDiv-A write `number0` in the question, and list the numbers beside it."""
    numbers = decoded(numbers)
    values = list(map(text_of, numbers)) if isinstance(numbers, list) else text_of(numbers).split()
    texts = {field: fields[field] for field in ("context", "question") if isinstance(fields.get(field), str)}
    wanted = [int(index) for text in texts.values() for index in _PLACEHOLDER.findall(text)]
    if not wanted or max(wanted) >= len(values):
        return False
    for field, text in texts.items():
        fields[field] = _PLACEHOLDER.sub(lambda match: values[int(match[1])].removesuffix(".0"), text)
    if "context" in texts and texts.get("question", "").startswith(texts["context"]):
        del fields["context"]
    return True


def _separate_values(fields: dict[str, Any], is_multiple: Any) -> bool:
    """In OlympiadBench `100,200` is then two values, and no number with a thousands mark."""
    answer = fields.get("answer")
    if is_multiple is True and isinstance(answer, list) and len(answer) == 1:
        text = text_of(answer[0]).strip("$")
        if re.fullmatch(r"-?[\d.]+(?:, ?-?[\d.]+)+", text):
            fields["answer"] = text.split(",")
    return True


def _keep_order(fields: dict[str, Any], answer_type: Any) -> bool:
    """TheoremQA's lists are vectors, whereas a list of answers may come in any order."""
    answer = fields.get("answer")
    if not (text_of(answer_type).startswith("list of") and isinstance(answer, list)):
        return False
    fields["answer"] = f"[{', '.join(map(text_of, answer))}]"
    return True


def _prefer_number(fields: dict[str, Any], number: Any) -> bool:
    """MGSM's `answer` is a worked solution or nothing, and its `answer_number` the value."""
    if is_empty(number) or 0 < len(text_of(fields.get("answer"))) <= _LONGEST_VALUE:
        return False
    fields["answer"] = number
    return True


def _scale_by_unit(fields: dict[str, Any], unit: Any) -> bool:
    """SciBench gives 7 with the unit `10^7 km`, and the model is asked for the whole value."""
    power = _POWER_OF_TEN.match(_UNIT_MARKUP.sub("", text_of(unit).replace("−", "-")).replace("10}^", "10^"))
    if not power:
        return False
    for field in ("answer", "tolerance"):
        if number := plain_number(text_of(fields.get(field))):
            with suppress(ArithmeticError):  # too large, which is reported when it is read
                fields[field] = Decimal(number).scaleb(int(power[1]))
    return isinstance(fields.get("answer"), Decimal)


def _lead_with_instruction(fields: dict[str, Any], instruction: Any) -> bool:
    """In Alpaca's layout, `input` is only what the `instruction` is about, and may be empty."""
    if not isinstance(instruction, str) or is_empty(instruction) or "passage" in fields:
        return False
    fields["passage" if "question" in fields else "question"] = instruction.strip()
    return True


def _decline_unanswerable(fields: dict[str, Any], is_answerable: Any) -> bool:
    """As in UMWP."""
    if text_of(is_answerable).lower() == "false" and fields.get("answer") in (None, []):
        fields["declines"] = True
        fields.pop("answer", None)
    return True


def _decline_incomplete(fields: dict[str, Any], perturbation: Any) -> bool:
    """GSM-Plus leaves out of these questions something that they need."""
    if perturbation == "critical thinking" and fields.get("answer") in (None, "None"):
        fields.pop("answer", None)
        fields["declines"] = True
    return False


def is_worked_out(answer: Any) -> bool:
    """Whether it is a text of sentences, and no value."""
    return isinstance(answer, str) and len(_WORD.findall(answer)) >= _WORDS_OF_A_SOLUTION


def from_spans(answer: Any) -> Any:
    """The value in an answer that is an object, as DROP and SQuAD write one. Any other stays."""
    if not isinstance(answer, dict):
        return answer
    if "answer_start" in answer and isinstance(answer.get("text"), list):
        return next(iter(answer["text"]), None)  # each annotator's spelling
    if not isinstance(spans := answer.get("spans"), list):
        return answer
    if "types" in answer:
        return next(iter(spans), None)
    date = answer["date"].values() if isinstance(answer.get("date"), dict) else []
    return text_of(answer.get("number")) or spans or " ".join(filter(None, map(text_of, date))) or None


def from_assertion(answer: Any) -> Any:
    """The value in promptfoo's `equals: 17`. Most of its other assertions state none."""
    if not isinstance(answer, str) or not (assertion := _ASSERTION.fullmatch(answer)):
        return answer
    if assertion[1] not in ("equals", "contains", "icontains"):
        raise BadValue(f"the promptfoo assertion `{answer[:60]}` states no answer. Write `equals: VALUE`")
    return assertion[2].strip() or None


_HELPERS: dict[str, Callable[[dict[str, Any], Any], bool]] = {
    "numbers": _fill_in_numbers,
    "ismultipleanswer": _separate_values,
    "answertype": _keep_order,
    "answernumber": _prefer_number,
    "unit": _scale_by_unit,
    "units": _scale_by_unit,
    "instruction": _lead_with_instruction,
    "answerable": _decline_unanswerable,
    "perturbationtype": _decline_incomplete,
}


def helper_columns(names: list[str], question_column: str, records: list[Record]) -> list[str]:
    """In the order in which they apply."""
    helpers = [name for key in _HELPERS for name in names if name_key(name) == key]
    return [
        name for name in helpers if name_key(name) != "instruction" or not _is_a_prompt(name, question_column, records)
    ]


def _is_a_prompt(column: str, question_column: str, records: list[Record]) -> bool:
    """Beside whole questions an instruction is a prompt, and those come from the suite."""
    if name_key(question_column) != "input":
        return True
    instructions = {text_of(record.values.get(column)) for record in records}
    inputs = [text_of(record.values.get(question_column)) for record in records]
    are_sentences = all(len(_WORD.findall(text)) >= _WORDS_OF_A_QUESTION for text in inputs)
    return len(records) > 1 and len(instructions) == 1 and are_sentences


def apply_helpers(fields: dict[str, Any], values: Mapping[str, Any], helpers: list[str]) -> list[str]:
    """Change `fields` as these columns of the record say, and return those that were of use."""
    return [name for name in helpers if _HELPERS[name_key(name)](fields, values.get(name))]
