"""What every peer is given: the problems, the six tools and a check of the reply.

Usage of each peer: python PEER.py DATASET FOLDER record|replay. It prints how many replies were right.
"""

import json
import math
import sys
from pathlib import Path

DATASET, FOLDER, MODE = sys.argv[1:]
PROBLEMS = [json.loads(line) for line in Path(DATASET).read_text(encoding="utf-8").splitlines()]
MODEL, PROMPT = "gpt-6.1-sol", "You solve math problems. Use the tools for every calculation."


def sum_numbers(a: float, b: float) -> float:
    """Add two numbers.

    Args:
        a: The first.
        b: The second.
    """
    return a + b


def multiply_numbers(a: float, b: float) -> float:
    """Multiply two numbers.

    Args:
        a: The first.
        b: The second.
    """
    return a * b


def subtract_numbers(a: float, b: float) -> float:
    """Subtract b from a.

    Args:
        a: The first.
        b: The second.
    """
    return a - b


def divide_numbers(a: float, b: float) -> float:
    """Divide a by b.

    Args:
        a: The first.
        b: The second.
    """
    return a / b


def power(base: float, exponent: float) -> float:
    """Raise base to a power.

    Args:
        base: The base.
        exponent: The power.
    """
    return base**exponent


def square_root(number: float) -> float:
    """Take a square root.

    Args:
        number: The number.
    """
    return math.sqrt(number)


TOOLS = [sum_numbers, multiply_numbers, subtract_numbers, divide_numbers, power, square_root]


def ending(problem):
    return "x = {} and x = {}.".format(*problem["answer"])
