"""The steps of a calculator's expression or a Python program. It is parsed, and never run.

Assignments and arithmetic are followed, also through the program's own functions. A loop, a
condition or a library is not, and whatever it may have changed is unknown from then on.
"""

import ast
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from harness.mathtext.expressions import Exact, Real, calculate, plain_expression, to_real
from harness.mathtext.numbers import TooLarge
from harness.scorers.trajectory.steps import Operand, Step, show
from harness.scorers.trajectory.values import as_number, compute

_MOST_STEPS = 500
_MOST_PARTS = 20_000  # of a program's tree; a function's are counted each time that it is called
_DEEPEST_CALL = 8
_FENCE = re.compile(r"^\s*```\w*|```\s*$")
_MODULES = ("math", "np", "numpy", "sympy", "sp", "Math")
_CONSTANTS = {"pi": math.pi, "π": math.pi, "PI": math.pi}
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^", ast.FloorDiv: "//", ast.Mod: "%"}
_CONVERSIONS = ("float", "Decimal", "Fraction", "Rational", "Integer", "N", "S")
_SYNONYMS = {"pow": "^", "power": "^", "Fraction": "/", "Rational": "/", "sum": "+", "prod": "*"}
_TO_WHOLE: dict[str, Callable[[Any], int]] = {"int": int, "round": round, "floor": math.floor, "ceil": math.ceil}


class Unreadable(Exception):
    """This is no arithmetic on known numbers, so its value is unknown."""


class _TooMuchToRead(Exception):
    """The whole program is given up."""


@dataclass(slots=True)
class Text:
    """A string that a program puts together, and the values that go into it."""

    parts: list["Value"]


Value = Operand | str | Text | list["Value"] | dict[str | Real, "Value"] | None


@dataclass(slots=True)
class Memory:
    """What an interpreter keeps from one call to the next."""

    names: dict[str, Value] = field(default_factory=dict)
    functions: dict[str, ast.FunctionDef] = field(default_factory=dict)


def read_expression(text: str) -> tuple[list[Step], Operand]:
    """A calculator's steps, and the value that they end in."""
    recorder = StepRecorder()
    try:
        return recorder.steps, calculate(plain_expression(text), _literal, recorder.operate)
    except (ValueError, ArithmeticError, TooLarge, RecursionError):
        raise Unreadable from None


class StepRecorder:
    """Does operations on known numbers, and keeps each in `steps`."""

    def __init__(self) -> None:
        self.steps: list[Step] = []

    def operate(self, name: str, *operands: Operand, line: int | None = None) -> Operand:
        """`name` is an operator or a function."""
        first, last = operands[0], operands[-1]
        operator = _SYNONYMS.get(name, name)
        match operands:
            case [_] if name == "sqrt":
                return self._record(name, compute(name, first.value), operands, line)
            case [_] if name in ("neg", "abs"):
                return _changed(first, -first.value if name == "neg" else abs(first.value))
            case [_] if name in _TO_WHOLE:
                return self._unjudged(_TO_WHOLE[name](first.value), operands, line)
            case [_] if name in (*_CONVERSIONS, "sum", "prod"):
                return first
            case [_, _] if operator in ("+", "-", "*", "/", "^"):
                return self._record(operator, compute(operator, first.value, last.value), operands, line)
            case [_, Operand(value=int(places))] if name == "round" and places >= 0:
                rounded = round(first.value, places)
                return _changed(first, rounded) if places else self._unjudged(rounded, [first], line)
            case [_, _] if name == "//":
                quotient = self.operate("/", first, last, line=line)
                return self._unjudged(first.value // last.value, [quotient], line)
            case [_, _] if name == "%" and compute("/", first.value, last.value) is not None:
                return self._unjudged(first.value % last.value, operands, line)
            case _ if name in ("sum", "prod"):
                return reduce(lambda so_far, term: self.operate(operator, so_far, term, line=line), operands)
            case _ if name in ("min", "max"):
                choose = min if name == "min" else max
                return self._unjudged(choose(operand.value for operand in operands), operands, line)
        raise Unreadable

    def _unjudged(self, value: Real, operands: Sequence[Operand], line: int | None) -> Operand:
        """Rounding to a whole number, a remainder or a choice: the data flows through it, but it is not judged."""
        if len(operands) == 1 and value == operands[0].value:
            return operands[0]
        return self._record(None, as_number(value), operands, line)

    def _record(
        self, operator: str | None, value: Real | None, operands: Sequence[Operand], line: int | None
    ) -> Operand:
        if value is None or len(self.steps) >= _MOST_STEPS:
            raise Unreadable
        # A variable may be used in several steps, and each use is traced by itself.
        uses = [Operand(operand.name, operand.value, operand.origin) for operand in operands]
        self.steps.append(Step(operator, uses, value, line=line))
        return Operand("", value, self.steps[-1])


class ProgramReader(StepRecorder):
    """`printed` holds what the program shows. `is_whole` says that no statement was passed over."""

    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self.names = memory.names
        self.printed: list[Value] = []
        self.is_whole = True
        self._memory = memory
        self._depth = self._parts_read = 0

    def read(self, source: str, must_print: bool) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):  # a model's odd escapes are not the user's concern
                body = ast.parse(textwrap.dedent(_FENCE.sub("", source)).rstrip()).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise Unreadable from None
        last = body[-1] if body else None
        try:
            # An interpreter shows the value of a closing expression.
            self._read_body([*body[:-1], _call_of("print", last.value)] if isinstance(last, ast.Expr) else body)
            # Some tools are given `def solution(): ...`, and call it themselves.
            if must_print and not self.printed and isinstance(last, ast.FunctionDef):
                self._read_body([_call_of(last.name)])
        except (Unreadable, _TooMuchToRead, RecursionError):
            self._memory.names.clear()
            raise Unreadable from None
        _mark_as_shown(self.printed)

    def _count_parts(self, count: int) -> None:
        """Keep the work of reading within bounds."""
        self._parts_read += count
        if self._parts_read > _MOST_PARTS:
            raise _TooMuchToRead

    def _value_of(self, tree: ast.expr) -> Value:
        self._count_parts(1)
        match tree:
            case ast.Constant(str() | None as constant):
                return constant
            case ast.Constant(constant):
                return _literal(as_number(constant))
            case ast.Name(name) if name in self.names:
                return self.names[name]
            case ast.Name() | ast.Attribute():
                return _literal(_CONSTANTS.get(_library_name(tree)))
            case ast.UnaryOp(ast.UAdd(), operand):
                return _number(self._value_of(operand))
            case ast.UnaryOp(ast.USub(), operand):
                return self.operate("neg", _number(self._value_of(operand)))
            case ast.BinOp(left, operator, right):
                first, second = self._value_of(left), self._value_of(right)
                if isinstance(first, str | Text):
                    return Text([first, second])
                return self.operate(
                    _OPERATORS.get(type(operator), ""), _number(first), _number(second), line=tree.lineno
                )
            case ast.JoinedStr(parts):
                return Text([self._value_of(part.value) for part in parts if isinstance(part, ast.FormattedValue)])
            case ast.Call(ast.Attribute(ast.Constant(str()), "format") | ast.Name("str" | "format"), arguments, []):
                return Text([self._value_of(argument) for argument in arguments])
            case ast.List(items) | ast.Tuple(items):
                return [self._value_of(item) for item in items]
            case ast.Dict(keys, values):
                return {self._key_of(key): self._value_of(value) for key, value in zip(keys, values, strict=True)}
            case ast.Subscript(container, key):
                return _item(self._value_of(container), self._key_of(key))
            case ast.Call():
                return self._result_of(tree)
        raise Unreadable

    def _key_of(self, tree: ast.expr | None) -> str | Real:
        key = self._value_of(tree) if tree else None
        return key if isinstance(key, str) else _number(key).value

    def _result_of(self, call: ast.Call) -> Value:
        name = _library_name(call.func)
        if isinstance(call.func, ast.Name) and name in self._memory.functions:
            return self._follow(self._memory.functions[name], call)
        arguments = [self._value_of(argument) for argument in call.args]
        if name == "print":
            self.printed += [value for value in arguments if value is not None]
            return None
        if len(arguments) == 1 and isinstance(arguments[0], list) and name in ("len", "sum", "prod", "min", "max"):
            arguments = arguments[0]
            self._count_parts(len(arguments))
            if name == "len":
                return _literal(len(arguments))
        if call.keywords or name in self.names or not arguments:
            raise Unreadable
        return self.operate(name, *map(_number, arguments), line=call.lineno)

    def _read_body(self, body: list[ast.stmt]) -> Value:
        """The value that these statements return."""
        self._count_parts(len(body))
        for statement in body:
            if isinstance(statement, ast.Return):
                return self._value_of(statement.value) if statement.value else None
            try:
                self._read_statement(statement)
            except Unreadable:
                self._pass_over(statement)
        return None

    def _read_statement(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign(targets, tree):
                value = self._value_of(tree)
                for target in targets:
                    self._assign(target, value)
            case ast.AnnAssign(target, _, ast.expr() as tree):
                self._assign(target, self._value_of(tree))
            case ast.AugAssign(target, operator, tree):
                self._assign(target, self._value_of(ast.BinOp(target, operator, tree, lineno=statement.lineno)))
            case ast.Expr(tree):
                self._value_of(tree)
            case ast.FunctionDef(name, decorator_list=[]):
                self._memory.functions[name] = statement
            case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()]), body):
                self._read_body(body)
            case ast.Import() | ast.ImportFrom() | ast.Pass():
                pass
            case _:
                raise Unreadable

    def _assign(self, target: ast.expr, value: Value) -> None:
        match target, value:
            case ast.Name(name), Operand(origin=None) as number:
                self.names[name] = Operand(name, number.value)
            case ast.Name(name), _:
                self.names[name] = value
            case ast.Tuple(targets), list(values) if len(targets) == len(values):
                for inner_target, inner_value in zip(targets, values, strict=True):
                    self._assign(inner_target, inner_value)
            case _:
                raise Unreadable

    def _follow(self, function: ast.FunctionDef, call: ast.Call) -> Value:
        if self._depth >= _DEEPEST_CALL:
            raise Unreadable
        arguments = self._arguments(function.args, call)
        self._count_parts(len(self._memory.names))
        outer = self.names
        self.names = self._memory.names | arguments
        self._depth += 1
        try:
            return self._read_body(function.body)
        finally:
            self.names = outer
            self._depth -= 1

    def _arguments(self, signature: ast.arguments, call: ast.Call) -> dict[str, Value]:
        parameters = [parameter.arg for parameter in signature.args]
        trees = dict(zip(reversed(parameters), reversed(signature.defaults), strict=False))
        trees |= dict(zip(parameters, call.args, strict=False))
        trees |= {keyword.arg or "**": keyword.value for keyword in call.keywords}
        if trees.keys() != set(parameters) or len(call.args) > len(parameters):
            raise Unreadable
        return {name: self._value_of(tree) for name, tree in trees.items()}

    def _pass_over(self, statement: ast.stmt) -> None:
        """Forget all that the statement may have changed. If it may have returned, so is the function's value."""
        self.is_whole = False
        parts = list(ast.walk(statement))
        self._count_parts(len(parts) + len(self.names))
        assigned = {part.id for part in parts if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Load)}
        assigned |= {name for part in parts if isinstance(part, ast.Global | ast.Nonlocal) for name in part.names}
        for names in (self.names, self._memory.names):
            for name, value in names.items():
                # A list can be changed through any name that it has.
                if name in assigned or isinstance(value, list | dict):
                    names[name] = None
        self.names.update(dict.fromkeys(assigned))
        for name in assigned:
            self._memory.functions.pop(name, None)
        if self._depth and any(isinstance(part, ast.Return | ast.Raise | ast.Yield) for part in parts):
            raise Unreadable


def _call_of(function: str, *arguments: ast.expr) -> ast.stmt:
    return ast.Expr(ast.Call(ast.Name(function, ast.Load()), list(arguments), []))


def _mark_as_shown(printed: list[Value]) -> None:
    """The model saw what a program printed, even where the API does not pass the output on."""
    waiting, seen = list(printed), set()
    while waiting:
        value = waiting.pop()
        if isinstance(value, Operand) and value.origin:
            value.origin.is_shown = True
        elif isinstance(value, Text | list) and id(value) not in seen:  # one list may be held many times over
            seen.add(id(value))
            waiting += value.parts if isinstance(value, Text) else value


def _library_name(tree: ast.expr) -> str:
    """ "sqrt" for `sqrt` and for `math.sqrt`."""
    match tree:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name(module), name) if module in _MODULES:
            return name
    raise Unreadable


def _literal(value: Exact | complex | None) -> Operand:
    if value is None or isinstance(value, complex) or (number := as_number(to_real(value))) is None:
        raise Unreadable
    return Operand(show(number), number)


def _changed(number: Operand, value: Real) -> Operand:
    """The same number with another sign or fewer decimals, which is no step."""
    return Operand("", value, number.origin) if number.origin else _literal(as_number(value))


def _number(value: Value) -> Operand:
    if not isinstance(value, Operand):
        raise Unreadable
    return value


def _item(container: Value, key: str | Real) -> Value:
    if isinstance(container, dict) and key in container:
        return container[key]
    if isinstance(container, list) and isinstance(key, int) and -len(container) <= key < len(container):
        return container[key]
    raise Unreadable
