"""Tools that are given text: an expression for a calculator, or a program for an interpreter."""

import ast
import re
import textwrap
import warnings

from harness.datasets.solution import MAX_LENGTH, as_python
from harness.scorers.trajectory.numbers import is_stated
from harness.scorers.trajectory.reading.expressions import ExpressionReader, Text, TooMuchToRead, Unreadable, Value
from harness.scorers.trajectory.reading.operations import words_of
from harness.scorers.trajectory.reading.outputs import agrees, number_printed, number_returned, numbers_returned, settle
from harness.scorers.trajectory.reading.programs import Memory, ProgramReader
from harness.scorers.trajectory.steps import Operand, Step, TracedCall
from harness.transcript import Call

_CODE_WORDS = {"python", "py", "code", "exec", "repl", "interpreter", "script", "program"}
_CALCULATOR_WORDS = {"calculator", "calculate", "calc", "evaluate", "eval", "compute", "math", "arithmetic"}
_CALCULATOR_WORDS |= {"expression", "expr"}
_CALCULATOR_SPELLINGS = (
    (re.compile(r"[$€£]|=\s*\??\s*$"), ""),
    (re.compile(r"(?<=[\d)])\s*x\s*(?=[\d(])|(?<=%)\s*of\b"), "*"),
    (re.compile(r"(?<![\d.])([\d.]+)\s*%(?!\s*[\w(.])"), r"(\1/100)"),
)
_FENCE = re.compile(r"^\s*```\w*|```\s*$")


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
    reader = ExpressionReader()
    match _parse(as_python(text)):
        case ast.Module([ast.Expr(tree)]):
            try:
                number = reader.number_of(tree)
            except (Unreadable, TooMuchToRead, RecursionError):
                return None
        case _:
            return None

    steps = reader.steps
    for step in steps:
        step.line = None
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
    program = _parse(textwrap.dedent(_FENCE.sub("", text)).rstrip())
    if program is None:
        return None
    reader = ProgramReader(memory)
    returned = number_printed(call.result)
    try:
        reader.read(program)
        if returned is not None and not reader.printed:
            reader.call_last_function(program)
    except (Unreadable, TooMuchToRead, RecursionError):
        memory.names.clear()
        return None

    steps = reader.steps
    match reader.printed:
        case [Operand() as number] if reader.is_whole and steps and returned is not None:
            if number.origin is steps[-1] and number.value == steps[-1].value:
                settle(returned, steps)
    _show(reader.printed)
    _show_what_was_returned(call, steps)
    if not reader.is_whole:
        known = [step.value for step in steps]
        steps += [Step(None, [], number, True) for number in numbers_returned(call.result) if number not in known]
    return TracedCall(call, steps, reader.is_whole)


def _show(printed: list[Value]) -> None:
    """The model saw what a program printed, even where the API does not pass the output on."""
    waiting, seen = list(printed), set()
    while waiting:
        value = waiting.pop()
        if isinstance(value, Operand) and value.origin:
            value.origin.is_shown = True
        elif isinstance(value, Text | list) and id(value) not in seen:  # one list may be held many times over
            seen.add(id(value))
            waiting += value.parts if isinstance(value, Text) else value


def _show_what_was_returned(call: Call, steps: list[Step]) -> None:
    numbers = numbers_returned(call.result)
    for step in steps:
        step.is_shown = step.is_shown or is_stated(step.value, numbers)


def _parse(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # a model's odd escapes are not the user's concern
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
