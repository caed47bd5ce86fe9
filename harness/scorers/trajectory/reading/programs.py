"""The steps of a Python program. It is parsed, and never run.

Assignments and arithmetic are followed, also through the program's own functions. A loop, a
condition or a library is not, and whatever it may have changed is unknown from then on.
"""

import ast
from dataclasses import dataclass, field

from harness.scorers.trajectory.reading.expressions import ExpressionReader, Unreadable, Value
from harness.scorers.trajectory.steps import Operand

_DEEPEST_CALL = 8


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
