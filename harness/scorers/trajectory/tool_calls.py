"""Reading the steps in a call of any tool: one operation, a calculator, or an interpreter."""

import re
from functools import lru_cache, reduce
from typing import Any

from harness.mathtext.expressions import MAX_LENGTH
from harness.mathtext.numbers import NUMBER
from harness.scorers.trajectory.programs import Memory, ProgramReader, StepRecorder, Unreadable, read_expression
from harness.scorers.trajectory.steps import Operand, Step, TracedCall
from harness.scorers.trajectory.tool_results import agrees, number_printed, number_returned, numbers_returned, settle
from harness.scorers.trajectory.values import as_number, compute, is_stated, read_real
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
_SECOND_OPERANDS = ("b", "y", "num2", "second", "right", "subtrahend", "divisor", "denominator", "exponent")

_CODE_WORDS = {"python", "py", "code", "exec", "repl", "interpreter", "script", "program"}
_CALCULATOR_WORDS = {"calculator", "calculate", "calc", "evaluate", "eval", "compute", "math", "arithmetic"}
_CALCULATOR_WORDS |= {"expression", "expr"}
_CALCULATOR_SPELLINGS = (
    (re.compile(r"[$€£]|=\s*\??\s*$"), ""),
    (re.compile(r"(?<=[\d)])\s*x\s*(?=[\d(])|(?<=%)\s*of\b"), "*"),
    (re.compile(rf"(?<![\d.])({NUMBER})\s*%(?!\s*[\w(.])"), r"(\1/100)"),
)


def read_call(call: Call, memory: Memory) -> TracedCall:
    if call.failed:
        memory.names.clear()  # it is unknown how far a program got
        return TracedCall(call, [], is_read=True, failed=True)
    if call.name in MATH_TOOLS and (step := read_math_tool(call)):
        return TracedCall(call, [step], is_read=True)
    if steps := read_operation(call):
        return TracedCall(call, steps, is_read=True)
    return read_text(call, memory) or _read_other_tool(call)


def may_do_arithmetic(tool: str) -> bool:
    """By its name alone, for an episode that never called it."""
    return tool in MATH_TOOLS or operator_in_name(tool) is not None or is_named_for_text(tool)


def _read_other_tool(call: Call) -> TracedCall:
    """What it did is unknown, but later steps may use the numbers that it returned."""
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    steps = [Step(None, operands_of(arguments), number, is_shown=True) for number in numbers_returned(call.result)]
    return TracedCall(call, steps, is_read=False)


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
        number = read_real(item) if isinstance(item, str) else as_number(item)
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
    if len(operands) < 2 or (operator == "^" and len(operands) > 2):
        return None
    recorder = StepRecorder()
    try:
        reduce(lambda so_far, operand: recorder.operate(operator, so_far, operand), operands)
    except Unreadable:
        return None
    return recorder.steps


def read_text(call: Call, memory: Memory) -> TracedCall | None:
    """None if the call has no text that can be read."""
    arguments = call.arguments if isinstance(call.arguments, dict) else {"": call.arguments}
    for name, text in arguments.items():
        if not isinstance(text, str) or len(text) > MAX_LENGTH:
            continue
        words = {*words_of(call.name), *words_of(name)}
        if words & _CODE_WORDS:
            traced = _read_program(call, text, memory)
        else:
            # `search("2020-2021")` is no subtraction, and another argument may change what a calculator does.
            is_calculator = bool(words & _CALCULATOR_WORDS) and len(arguments) == 1
            traced = _read_expression(call, text, is_calculator) or _read_unnamed_program(call, text, memory)
        if traced:
            return traced
    return None


def is_named_for_text(tool: str) -> bool:
    """Whether the name is that of a calculator or an interpreter."""
    return not (_CODE_WORDS | _CALCULATOR_WORDS).isdisjoint(words_of(tool))


def _read_expression(call: Call, text: str, is_calculator: bool) -> TracedCall | None:
    for pattern, replacement in _CALCULATOR_SPELLINGS:
        text = pattern.sub(replacement, text)
    try:
        steps, number = read_expression(text)
    except Unreadable:
        return None
    returned = number_returned(call.result)
    if returned is None or not steps:
        _show_what_was_returned(call, steps)
        return TracedCall(call, steps, is_read=True) if is_calculator else None
    if number.value != steps[-1].value:  # a last change of sign, or rounding
        steps.append(Step(None, [number], number.value))
    if not is_calculator and not agrees(returned, steps):
        return None
    settle(returned, steps)
    return TracedCall(call, steps, is_read=True)


def _read_unnamed_program(call: Call, text: str, memory: Memory) -> TracedCall | None:
    """Where nothing says that the text is Python, it counts as such if its steps give the result."""
    traced = _read_program(call, text, memory) if call.result is not None else None
    if traced and any(step.is_shown and step.correct_value is None for step in traced.arithmetic):
        return traced
    return None


def _read_program(call: Call, text: str, memory: Memory) -> TracedCall | None:
    reader = ProgramReader(memory)
    returned = number_printed(call.result)
    try:
        reader.read(text, must_print=returned is not None)
    except Unreadable:
        return None

    steps = reader.steps
    match reader.printed:
        case [Operand() as number] if reader.is_whole and steps and returned is not None:
            if number.origin is steps[-1] and number.value == steps[-1].value:
                settle(returned, steps)
    _show_what_was_returned(call, steps)
    if not reader.is_whole:
        known = [step.value for step in steps]
        steps += [Step(None, [], number, True) for number in numbers_returned(call.result) if number not in known]
    return TracedCall(call, steps, reader.is_whole)


def _show_what_was_returned(call: Call, steps: list[Step]) -> None:
    numbers = numbers_returned(call.result)
    for step in steps:
        step.is_shown = step.is_shown or is_stated(step.value, numbers)
