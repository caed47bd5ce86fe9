"""A number has one value, however it is grouped and whoever reads it."""

import random
from fractions import Fraction

import pytest

from harness import grade
from harness.mathtext.numbers import decimal_mark, find_numbers, read_number, with_plain_numbers

SPELLINGS = {
    "1,00,000": "100000",
    "12,34,567.5": "1234567.5",
    "1 000": "1000",
    "1\u202f000": "1000",
    "1'000": "1000",
    "1,000": "1000",
    "0,125": "0.125",
    "2,5": "2.5",
    "1234,567": "1234.567",
    "1 234,5": "1234.5",
    "1.234,5": "1234.5",
    "1.000.000": "1000000",
    "1.234": "1.234",
    "2.5e-3": "2.5e-3",
}


@pytest.mark.parametrize(("written", "plain"), SPELLINGS.items())
def test_a_number_has_one_value(written, plain):
    assert read_number(written) == Fraction(plain)
    assert read_number(f"-{written}") == -Fraction(plain)
    assert find_numbers(f"It is {written}, or 7.") == [plain, "7"]
    assert with_plain_numbers(f"{written} * 2") == f"{plain} * 2"
    assert grade(f"The total is {written}.", plain).correct
    assert grade(f"Answer: {plain}", written).correct


def test_a_list_is_no_number():
    assert find_numbers("1,2,3 and 4,1/2") == ["1", "2", "3", "4", "1", "2"]
    assert [read_number(text) for text in ("1,2,3", "", "1e99999", "9" * 5000)] == [None] * 4


def test_only_three_digits_after_one_mark_depend_on_the_language():
    marks = [decimal_mark(text) for text in ("1,234", "1.234", "0,125", "2.5", "1,000,000", "12")]
    assert marks == ["either", "either", "comma", "point", "point", None]
    values = [read_number(text, decimal_comma=True) for text in ("1,234", "1.234", "2.5")]
    assert values == [Fraction("1.234"), 1234, Fraction("2.5")]


def test_random_amounts_are_read_back_in_each_convention():
    rng = random.Random(0)
    for _ in range(300):
        cents = rng.randrange(10 ** rng.randint(1, 12))
        english = f"{cents // 100:,}.{cents % 100:02}"
        for marks in (",.", ".,", " ,", " .", "'."):
            assert read_number(english.translate(str.maketrans(",.", marks))) == Fraction(cents, 100)
