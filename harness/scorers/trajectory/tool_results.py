"""The numbers that a tool returned, and whether they are what its arguments give."""

import json
import math
import re

from harness.datasets.solution import MAX_BITS, Real
from harness.scorers.trajectory.steps import Step
from harness.scorers.trajectory.values import LARGEST_FLOAT, as_number, last_place

_NUMBER = r"-?(?:\d{1,3}(?:,\d{3}){1,99}(?!\d)|\d{1,4000})(?:\.\d{1,99})?(?:[eE][-+]?\d{1,3})?"
_ANY_NUMBER = re.compile(rf"(?<![\w.]){_NUMBER}")
# A number or a fraction, alone or after words such as "Result:", "The sum is" or "3 + 4 =".
_ONE_NUMBER = re.compile(rf"(?:[^\n]*(?:=|: | is ) *)?({_NUMBER})(?:/([1-9]\d{{0,99}}))?\.?")
_RESULT_KEYS = ("result", "value", "answer", "output", "stdout")
_LONGEST_OUTPUT = 20_000
_MOST_NUMBERS = 100
_EXACT_IN_A_FLOAT = 2**53


def number_returned(result: object) -> Real | None:
    """The one number that a result gives: 14, "14", "The sum is 14" or {"result": 14}."""
    while isinstance(result, dict):
        values = [result[key] for key in _RESULT_KEYS if key in result] or list(result.values())
        result = values[0] if len(values) == 1 else None
    if not isinstance(result, str):
        return as_number(result)
    match = _ONE_NUMBER.fullmatch(result.strip()) if len(result) <= _LONGEST_OUTPUT else None
    if match is None:
        return None
    number = _read_number(match[1])
    if number is None or match[2] is None:
        return number
    return compute("/", number, int(match[2]))


def number_printed(result: object) -> Real | None:
    """A program's output, where that is a number and no more. "Exit code: 0" is not its result."""
    if isinstance(result, dict):
        result = next((result[key] for key in _RESULT_KEYS if key in result), None)
    if isinstance(result, dict) or (isinstance(result, str) and not _ANY_NUMBER.match(result.strip())):
        return None
    return number_returned(result)


def numbers_returned(result: object) -> list[Real]:
    """Every number in a result, such as a table or a program's output."""
    if result is None:
        return []
    if (number := number_returned(result)) is not None:
        return [number]
    text = result if isinstance(result, str) else json.dumps(result).replace("\\n", " ")
    numbers = map(_read_number, _ANY_NUMBER.findall(text[:_LONGEST_OUTPUT])[:_MOST_NUMBERS])
    return list(dict.fromkeys(number for number in numbers if number is not None))


def compute(operator: str, a: Real, b: Real = 0) -> Real | None:
    """A step as a plain tool does it, in floats. None where it has no real result of a fair size."""
    result: Real | complex | None = None
    try:
        if operator == "+":
            result = a + b
        elif operator == "-":
            result = a - b
        elif operator == "*":
            result = a * b
        elif operator == "/":
            result = a // b if type(a) is type(b) is int and a % b == 0 else a / b
        elif operator == "sqrt":
            result = math.sqrt(a)
        elif abs(a) in (0, 1) or b * math.log2(abs(a)) <= 2 * MAX_BITS:
            result = a**b
    except (ArithmeticError, ValueError):
        return None
    if type(result) is int and result.bit_length() > 2 * MAX_BITS:
        return None
    return as_number(result)


def agrees(returned: Real, steps: list[Step]) -> bool:
    """Whether the last of these steps gives what was returned, but for a float's noise or fewer decimals."""
    computed = steps[-1].value
    if returned == computed:
        return True
    numbers = [returned, computed, *(operand.value for step in steps for operand in step.operands)]
    largest = max(map(abs, numbers))
    if largest >= LARGEST_FLOAT:
        return abs(int(returned) - int(computed)) * 10**12 <= largest
    if largest <= _EXACT_IN_A_FLOAT and all(isinstance(number, int) for number in numbers):
        return False
    gap = abs(returned - computed)
    if gap <= 1e-12 * largest or gap <= 1e-9 * abs(computed):
        return True
    if isinstance(computed, int):
        return False
    # 2.996 to two decimals is 3.0, which arrives as 3.
    return gap < (0.00501 if isinstance(returned, int) else last_place(returned))


def settle(returned: Real, steps: list[Step]) -> None:
    """Give the last step the value that the model saw, and note it if the tool was wrong."""
    last = steps[-1]
    if not agrees(returned, steps):
        last.correct_value = last.value
    last.value = returned
    last.is_shown = True


def _read_number(text: str) -> Real | None:
    digits = text.replace(",", "")
    return int(digits) if digits.lstrip("-").isdigit() else as_number(float(digits))
