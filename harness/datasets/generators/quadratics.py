"""Quadratic equations with every kind of root."""

import math
import random
from fractions import Fraction
from typing import Any

from harness.datasets.generators.terms import operand, signed, sum_of_terms

_SIZES = (9, 12, 20, 40, 90, 300, 1_000, 10_000, 100_000, 1_000_000)
_ASKS = (
    "Solve {}.",
    "Find all solutions of {}.",
    "What are the roots of {}?",
    "Solve for x: {}.",
    "Which values of x satisfy {}?",
)


def quadratic(rng: random.Random, difficulty: int) -> dict[str, Any]:
    kinds = ["integer", "rational", "repeated", "irrational", "complex"][: difficulty + 1]
    kind, size = rng.choice(kinds), _SIZES[difficulty - 1]
    a, b, c = _coefficients(rng, kind, size)
    # Terms added to both sides take the equation out of standard form.
    moved = [0, 0, 0]
    if difficulty >= 3 and rng.random() < 0.4:
        moved = [rng.choice((0, rng.randint(1, 9))), signed(rng, size), signed(rng, size)]
    left = [term + extra for term, extra in zip((a, b, c), moved, strict=True)]
    symbols = (rng.choice(("x²", "x^2")), "x", "")
    equation = " = ".join(sum_of_terms(zip(side, symbols, strict=True)) for side in (left, moved))
    question = rng.choice(_ASKS).format(equation)
    if kind == "complex":
        question += " Include complex solutions."

    a_text, b_text, c_text = (
        f"({term} - {operand(extra)})" if extra else operand(term) for term, extra in zip(left, moved, strict=True)
    )
    _, moved_b, _ = moved
    minus_b = f"-{b_text}" if moved_b else str(-b)
    root = f"sqrt({b_text}**2 - 4*{a_text}*{c_text})"
    solution = [f"({minus_b} {sign} {root}) / (2*{a_text})" for sign in "+-"]
    answer = _roots(a, b, c)
    tags = ["quadratic", f"{kind}-roots"]
    if any(moved):
        tags.append("rearranged")
    return {
        "question": question,
        "answer": answer if len(answer) > 1 else answer[0],
        "solution": solution if len(answer) > 1 else solution[0],
        "tags": tags,
    }


def _coefficients(rng: random.Random, kind: str, size: int) -> tuple[int, int, int]:
    while True:
        p, q, m, n = signed(rng, size), signed(rng, size), rng.randint(2, 9), rng.randint(1, 5)
        if kind == "integer":
            a, b, c = n, -n * (p + q), n * p * q
            fits = p != q
        elif kind == "rational":  # (mx - p)(nx - q)
            a, b, c = m * n, -(m * q + n * p), p * q
            fits = p % m != 0 and p * n != q * m
        elif kind == "repeated":  # (nx - p)²
            a, b, c = n * n, -2 * n * p, p * p
            fits = True
        elif kind == "irrational":
            a, b, c = n, p, q
            discriminant = b * b - 4 * a * c
            fits = discriminant > 0 and math.isqrt(discriminant) ** 2 != discriminant
        else:  # c is large enough to make the discriminant negative
            a, b, c = n, p, p * p // (4 * n) + abs(q)
            fits = True
        if fits and b:
            return a, b, c


def _roots(a: int, b: int, c: int) -> list[str]:
    discriminant = b * b - 4 * a * c
    outside, inside = _simplified_root(abs(discriminant))
    if discriminant >= 0 and inside == 1:
        return list(dict.fromkeys(str(Fraction(-b + sign * outside, 2 * a)) for sign in (1, -1)))
    common = math.gcd(b, outside, 2 * a)
    factors = [str(outside // common), f"sqrt({inside})", "i" if discriminant < 0 else ""]
    surd = "*".join(factor for factor in factors if factor not in ("1", "sqrt(1)", ""))
    tops = [f"{-b // common} {sign} {surd}" for sign in "+-"]
    return tops if 2 * a == common else [f"({top})/{2 * a // common}" for top in tops]


def _simplified_root(number: int) -> tuple[int, int]:
    """(k, m) with √number = k√m. Large square factors may stay in m, which changes no value."""
    if math.isqrt(number) ** 2 == number:
        return math.isqrt(number), 1
    outside = 1
    for factor in range(2, min(100, math.isqrt(number) + 1)):
        while number % (factor * factor) == 0:
            outside, number = outside * factor, number // (factor * factor)
    return outside, number
