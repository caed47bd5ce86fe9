"""The steps of a calculator's expression or a Python program. It is parsed, and never run.

Assignments and arithmetic are followed, also through the program's own functions. A loop, a
condition or a library is not, and whatever it may have changed is unknown from then on.
"""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from harness.datasets.solution import OPERATORS, Real
from harness.scorers.trajectory.steps import Operand, Step, show
from harness.scorers.trajectory.tool_results import compute
from harness.scorers.trajectory.values import as_number

_DEEPEST_CALL = 8


@dataclass(slots=True)
class Text:
    """A string that a program puts together, and the values that go into it."""

    parts: list["Value"]


Value = Operand | str | Text | list["Value"] | dict[str | Real, "Value"] | None

_MOST_STEPS = 500
_MOST_PARTS = 20_000  # of the tree; a function's are counted each time that it is called
_MODULES = ("math", "np", "numpy", "sympy", "sp", "Math")
_CONSTANTS = {"pi": math.pi, "π": math.pi, "PI": math.pi}
_CONVERSIONS = ("float", "Decimal", "Fraction", "Rational", "Integer", "N", "S")
_OPERATOR_FUNCTIONS = {"pow": "^", "power": "^", "Fraction": "/", "Rational": "/"}
_WHOLE_NUMBER_FUNCTIONS: dict[str, Callable[[Any], int]] = {
    "int": int,
    "round": round,
    "floor": math.floor,
    "ceil": math.ceil,
}


class Unreadable(Exception):
    """This part is no arithmetic on known numbers, so its value is unknown."""


class TooMuchToRead(Exception):
    """The whole text is given up."""


class ExpressionReader:
    """Collects `steps` from the expressions that it is given. `names` holds the variables whose values are known."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.names: dict[str, Value] = {}
        self._parts_read = 0

    def count_parts(self, count: int) -> None:
        """Keep the work of reading within bounds."""
        self._parts_read += count
        if self._parts_read > _MOST_PARTS:
            raise TooMuchToRead

    def value_of(self, tree: ast.expr) -> Value:
        self.count_parts(1)
        match tree:
            case ast.Constant(str() | None as constant):
                return constant
            case ast.Constant(constant):
                return _literal(as_number(constant))
            case ast.Name(name) if name in self.names:
                return self.names[name]
            case ast.Name() | ast.Attribute():
                return _literal(_CONSTANTS.get(library_name(tree)))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.number_of(operand)
            case ast.UnaryOp(ast.USub(), operand):
                number = self.number_of(operand)
                return _changed(number, -number.value)
            case ast.BinOp(left, operator, right):
                return self._binary(operator, self.value_of(left), self.value_of(right), tree.lineno)
            case ast.JoinedStr(parts):
                return Text([self.value_of(part.value) for part in parts if isinstance(part, ast.FormattedValue)])
            case ast.Call(ast.Attribute(ast.Constant(str()), "format") | ast.Name("str" | "format"), arguments, []):
                return Text([self.value_of(argument) for argument in arguments])
            case ast.List(items) | ast.Tuple(items):
                return [self.value_of(item) for item in items]
            case ast.Dict(keys, values):
                return {self._key_of(key): self.value_of(value) for key, value in zip(keys, values, strict=True)}
            case ast.Subscript(container, key):
                return _item(self.value_of(container), self._key_of(key))
            case ast.Call():
                return self.result_of(tree)
        raise Unreadable

    def number_of(self, tree: ast.expr) -> Operand:
        return _number(self.value_of(tree))

    def result_of(self, call: ast.Call) -> Value:
        """Of the functions of arithmetic, such as `sqrt`, `sum` and `round`."""
        name, line = library_name(call.func), call.lineno
        arguments = [self.value_of(argument) for argument in call.args]
        if call.keywords or name in self.names:
            raise Unreadable
        self.count_parts(sum(len(argument) for argument in arguments if isinstance(argument, list)))
        match arguments:
            case [Operand() as number] if name == "sqrt":
                return self._step("sqrt", [number], line)
            case [Operand() as number] if name in _CONVERSIONS:
                return number
            case [Operand() as number] if name == "abs":
                return _changed(number, abs(number.value))
            case [Operand() as number] if name in _WHOLE_NUMBER_FUNCTIONS:
                return self._other_step(_WHOLE_NUMBER_FUNCTIONS[name](number.value), [number], line)
            case [Operand() as number, Operand(value=int(places))] if name == "round" and places >= 0:
                rounded = round(number.value, places)
                return _changed(number, rounded) if places else self._other_step(rounded, [number], line)
            case [Operand() as left, Operand() as right] if name in _OPERATOR_FUNCTIONS:
                return self._step(_OPERATOR_FUNCTIONS[name], [left, right], line)
            case [list(items)] if name == "len":
                return _literal(len(items))
            case [list(items)] if name in ("sum", "prod") and items:
                return self._fold("+" if name == "sum" else "*", items, line)
            case [list(items)] | ([_, _, *_] as items) if name in ("min", "max") and items:
                numbers = [_number(item) for item in items]
                choose = min if name == "min" else max
                return self._other_step(choose(number.value for number in numbers), numbers, line)
        raise Unreadable

    def _binary(self, operator: ast.operator, first: Value, second: Value, line: int) -> Value:
        if isinstance(first, str | Text):
            return Text([first, second])
        left, right = _number(first), _number(second)
        if type(operator) in OPERATORS:
            return self._step(OPERATORS[type(operator)], [left, right], line)
        if not isinstance(operator, ast.FloorDiv | ast.Mod) or compute("/", left.value, right.value) is None:
            raise Unreadable
        if isinstance(operator, ast.Mod):
            return self._other_step(left.value % right.value, [left, right], line)
        quotient = self._step("/", [left, right], line)
        return self._other_step(left.value // right.value, [quotient], line)

    def _fold(self, operator: str, items: list[Value], line: int) -> Operand:
        so_far = _number(items[0])
        for item in items[1:]:
            so_far = self._step(operator, [so_far, _number(item)], line)
        return so_far

    def _step(self, operator: str, operands: list[Operand], line: int) -> Operand:
        return self._record(operator, compute(operator, operands[0].value, operands[-1].value), operands, line)

    def _other_step(self, value: Real, operands: list[Operand], line: int) -> Operand:
        """Rounding to a whole number, a remainder or a choice: the data flows through it, but it is not judged."""
        if len(operands) == 1 and value == operands[0].value:
            return operands[0]
        return self._record(None, as_number(value), operands, line)

    def _record(self, operator: str | None, value: Real | None, operands: list[Operand], line: int) -> Operand:
        if value is None or len(self.steps) >= _MOST_STEPS:
            raise Unreadable
        # A variable may be used in several steps, and each use is traced by itself.
        uses = [Operand(operand.name, operand.value, operand.origin) for operand in operands]
        self.steps.append(Step(operator, uses, value, line=line))
        return Operand("", value, self.steps[-1])

    def _key_of(self, tree: ast.expr | None) -> str | Real:
        key = self.value_of(tree) if tree else None
        return key if isinstance(key, str) else _number(key).value


def library_name(tree: ast.expr) -> str:
    """ "sqrt" for `sqrt` and for `math.sqrt`."""
    match tree:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name(module), name) if module in _MODULES:
            return name
    raise Unreadable


def _literal(number: Real | None) -> Operand:
    if number is None:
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


@dataclass(slots=True)
class Memory:
    """What an interpreter keeps from one call to the next."""

    names: dict[str, Value] = field(default_factory=dict)
    functions: dict[str, ast.FunctionDef] = field(default_factory=dict)


class ProgramReader(ExpressionReader):
    """`printed` holds what the program shows. `is_whole` says that no statement was passed over."""

    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self.names = memory.names
        self.printed: list[Value] = []
        self.is_whole = True
        self._memory = memory
        self._depth = 0

    def read(self, program: ast.Module) -> None:
        body = list(program.body)
        if body and isinstance(last := body[-1], ast.Expr):
            # An interpreter shows the value of a closing expression.
            body[-1] = ast.Expr(ast.Call(ast.Name("print", ast.Load()), [last.value], []))
        self._read_body(body)

    def call_last_function(self, program: ast.Module) -> None:
        """Some tools are given `def solution(): ...`, and call it themselves."""
        match program.body:
            case [*_, ast.FunctionDef(name)]:
                self._read_body([ast.Expr(ast.Call(ast.Name(name, ast.Load()), [], []))])

    def result_of(self, call: ast.Call) -> Value:
        name = call.func.id if isinstance(call.func, ast.Name) else None
        if name in self._memory.functions:
            return self._follow(self._memory.functions[name], call)
        if name != "print":
            return super().result_of(call)
        values = [self.value_of(argument) for argument in call.args]
        self.printed += [value for value in values if value is not None]
        return None

    def _read_body(self, body: list[ast.stmt]) -> Value:
        """The value that these statements return."""
        self.count_parts(len(body))
        for statement in body:
            if isinstance(statement, ast.Return):
                return self.value_of(statement.value) if statement.value else None
            try:
                self._read_statement(statement)
            except Unreadable:
                self._pass_over(statement)
        return None

    def _read_statement(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign(targets, tree):
                value = self.value_of(tree)
                for target in targets:
                    self._assign(target, value)
            case ast.AnnAssign(target, _, ast.expr() as tree):
                self._assign(target, self.value_of(tree))
            case ast.AugAssign(target, operator, tree):
                self._assign(target, self.value_of(ast.BinOp(target, operator, tree, lineno=statement.lineno)))
            case ast.Expr(tree):
                self.value_of(tree)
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
        self.count_parts(len(self._memory.names))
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
        return {name: self.value_of(tree) for name, tree in trees.items()}

    def _pass_over(self, statement: ast.stmt) -> None:
        """Forget all that the statement may have changed. If it may have returned, so is the function's value."""
        self.is_whole = False
        parts = list(ast.walk(statement))
        self.count_parts(len(parts) + len(self.names))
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
