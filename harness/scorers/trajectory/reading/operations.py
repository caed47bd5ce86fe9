"""Tools that do one operation on the numbers that they are given: `add(x, y)`, or `add(numbers=[...])`."""

import re
from functools import lru_cache
from typing import Any

from harness.scorers.trajectory.numbers import as_number
from harness.scorers.trajectory.reading.outputs import agrees, compute, number_returned, settle
from harness.scorers.trajectory.steps import Operand, Step
from harness.transcript import Call

MATH_TOOLS = {
    "sum_numbers": ("+", ("a", "b")),
    "subtract_numbers": ("-", ("a", "b")),
    "multiply_numbers": ("*", ("a", "b")),
    "divide_numbers": ("/", ("a", "b")),
    "power": ("^", ("base", "exponent")),
    "square_root": ("sqrt", ("number",)),
}
_NAMES = {
    "+": "+ add addition plus sum",
    "-": "- sub subtract subtraction minus",
    "*": "* × mul mult multiply multiplication times product",
    "/": "/ ÷ div divide division quotient",
    "^": "^ ** pow power exponentiate",
    "sqrt": "sqrt squareroot",
}
_OPERATOR_NAMED = {name: operator for operator, names in _NAMES.items() for name in names.split()}
# Words that leave a name's meaning as it is. Any other, as in `add_tax`, may change it.
_FILLER = {"calc", "calculate", "calculator", "compute", "math", "tool", "of", "two", "all", "list"}
_FILLER |= {"number", "numbers", "nums", "values", "ints", "integers", "floats"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_NUMERAL = re.compile(r"\s*-?\d+(\.\d+)?\s*")
_SECOND_OPERANDS = ("b", "y", "num2", "second", "right", "subtrahend", "divisor", "denominator", "exponent")
_MOST_TERMS = 500


def read_math_tool(call: Call) -> Step | None:
    """The step of a call of one of the six tools. This is the common case, and has a short path."""
    operator, names = MATH_TOOLS[call.name]
    if not isinstance(call.arguments, dict) or len(call.arguments) != len(names):
        return None
    operands = []
    for name in names:
        number = as_number(call.arguments.get(name))
        if number is None:
            return None
        operands.append(Operand(name, number))
    value = compute(operator, operands[0].value, operands[-1].value)
    if value is None:
        return None
    step = Step(operator, operands, value)
    if call.result == value:
        step.is_shown = True
    elif (returned := number_returned(call.result)) is not None:
        settle(returned, [step])
    return step


def read_operation(call: Call) -> list[Step] | None:
    """A tool is known by what it did to its numbers, and held to its name only where that is plain."""
    arguments = call.arguments if isinstance(call.arguments, dict) else {"numbers": call.arguments}
    operands = operands_of(arguments)
    if not operands:
        return None
    settings = [value for name, value in arguments.items() if value is not None and not _operands_in(name, value)]
    named = _operator_named(call.name, settings)
    returned = number_returned(call.result)
    if named in ("+", "*") and len(operands) == 1 and returned == operands[0].value:  # a list of one term
        return [Step(None, operands, returned, is_shown=True)]
    as_named = _steps(named, operands) if named else None
    if returned is None:
        return as_named if call.result is None else None

    for operator in [named] if named else _NAMES:
        for ordered in (operands, operands[::-1]):
            steps = _steps(operator, ordered)
            # Swapped operands are the tool's fault where their names fix the order.
            is_allowed = ordered is operands or not (named and operands[-1].name in _SECOND_OPERANDS)
            if steps and is_allowed and agrees(returned, steps):
                settle(returned, steps)
                return steps
    if as_named:
        settle(returned, as_named)
    return as_named


def operands_of(arguments: dict[str, Any]) -> list[Operand]:
    """The numbers among a call's arguments, with a divisor and its like last."""
    operands = [operand for name, value in arguments.items() for operand in _operands_in(name, value)]
    return sorted(operands, key=lambda operand: operand.name in _SECOND_OPERANDS)


def words_of(name: str) -> list[str]:
    """Of a name in any style: `add_numbers`, `addNumbers` or `math.add`."""
    return [word.lower() for word in _WORD.findall(name)]


def _operands_in(name: str, value: Any) -> list[Operand]:
    if isinstance(value, list):
        named = {f"{name}[{index}]": item for index, item in enumerate(value)}
    else:
        named = {name: value}
    operands = []
    for label, item in named.items():
        is_numeral = isinstance(item, str) and _NUMERAL.fullmatch(item)
        number = number_returned(item) if is_numeral else as_number(item)
        if number is None:
            return []
        operands.append(Operand(label, number))
    return operands


def _operator_named(tool: str, settings: list[Any]) -> str | None:
    """By the tool's name, or by its one other argument, as in `calculate(operation="add", ...)`."""
    if not settings:
        return operator_in_name(tool)
    if len(settings) == 1 and isinstance(settings[0], str):
        return _OPERATOR_NAMED.get(settings[0]) or operator_in_name(settings[0])
    return None


@lru_cache(maxsize=256)
def operator_in_name(name: str) -> str | None:
    return _OPERATOR_NAMED.get("".join(word for word in words_of(name) if word not in _FILLER))


def _steps(operator: str, operands: list[Operand]) -> list[Step] | None:
    """The operator applied from left to right: a sum of three terms is two steps."""
    if operator == "sqrt":
        root = compute(operator, operands[0].value) if len(operands) == 1 else None
        return None if root is None else [Step(operator, operands, root)]
    most = 2 if operator == "^" else _MOST_TERMS
    if not 2 <= len(operands) <= most:
        return None
    steps: list[Step] = []
    so_far = operands[0]
    for operand in operands[1:]:
        value = compute(operator, so_far.value, operand.value)
        if value is None:
            return None
        steps.append(Step(operator, [so_far, operand], value))
        so_far = Operand("", value, steps[-1])
    return steps
