"""Two or three linear equations with one solution. The reference solution is Cramer's rule."""

import random
from fractions import Fraction
from typing import Any, NamedTuple

from harness.datasets.generators.terms import operand, signed, sum_of_terms

_SIZES = (9, 15, 30, 90, 9, 30, 300, 3_000, 30_000, 1_000_000)
_ASKS = (
    "Solve the system: {equations}.",
    "Find {unknowns}, given that {equations}.",
    "Solve these equations for {unknowns}: {equations}.",
    "Which values of {unknowns} satisfy {equations}?",
)
Matrix = list[list[int]]


class _Determinant(NamedTuple):
    value: int
    expansion: str


def system(rng: random.Random, difficulty: int) -> dict[str, Any]:
    names, size = "xy" if difficulty <= 4 else "xyz", _SIZES[difficulty - 1]
    while True:
        matrix = [[signed(rng, size) for _ in names] for _ in names]
        if _determinant(matrix).value:
            break
    # Scaling the coefficients and not the right-hand sides makes the solution fractional.
    scale = rng.choice((1, 1, 2, 3)) if difficulty >= 3 else 1
    tops = [signed(rng, size) for _ in names]
    totals = [sum(a * top for a, top in zip(row, tops, strict=True)) for row in matrix]
    matrix = [[a * scale for a in row] for row in matrix]
    rows = list(zip(matrix, totals, strict=True))
    equations = [f"{sum_of_terms(zip(row, names, strict=True))} = {total}" for row, total in rows]
    numerators = [_determinant([[*row[:k], total, *row[k + 1 :]] for row, total in rows]) for k in range(len(names))]
    return {
        "question": rng.choice(_ASKS).format(equations=_listed(equations), unknowns=_listed(list(names))),
        "answer": [f"{name} = {Fraction(top, scale)}" for name, top in zip(names, tops, strict=True)],
        "solution": [f"{top.expansion} / {_determinant(matrix).expansion}" for top in numerators],
        "tags": ["system", f"{len(names)}-unknowns"],
    }


def _determinant(matrix: Matrix) -> _Determinant:
    """Expanded along the first row."""
    if len(matrix) == 1:
        return _Determinant(matrix[0][0], operand(matrix[0][0]))
    value, text = 0, ""
    for k, entry in enumerate(matrix[0]):
        minor, minor_text = _determinant([row[:k] + row[k + 1 :] for row in matrix[1:]])
        is_subtracted = k % 2 == 1
        value += -entry * minor if is_subtracted else entry * minor
        if text:
            text += " - " if is_subtracted else " + "
        text += f"{operand(entry)}*{minor_text}"
    return _Determinant(value, f"({text})")


def _listed(items: list[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}"
