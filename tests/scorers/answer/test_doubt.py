"""The form that a question asks for, units, and when a grade is unsure. The replies are model-written."""

import pytest

from harness import grade
from tests.scorers.answer.unseen_forms import tally
from tests.shared import DATA, needs_data, read_lines

PRIME = 'Is 7919 a prime number? Think step by step and then answer "[Yes]" or "[No]".'
MINUTES, HOURS = "How many minutes does the trip take?", "How many hours does the trip take?"
PROFIT = "How many dollars of profit does she make?"
TABLE = "| measure | value |\n|---|---|\n| mean | 7.2 |\n| median | 6 |\n| mode | 4 |"
PARTS = "(a) What is 4 * 9? (b) What is 30 - 4?"
DIVIDE = "Divide 1234 by 17. Give the quotient and the remainder."


@pytest.mark.parametrize(
    ("question", "answer", "reply", "is_right"),
    [
        (PRIME, "yes", "[Yes]", True),
        (PRIME, "yes", "It is not divisible by 2, 3, 5 or 7.\n\n[Yes]", True),
        (PRIME, "no", "It is not divisible by 2, 3, 5 or 7.\n\n[Yes]", False),
        ("What is 6 * 7? End with FINAL: <number>", 42, "FINAL: 42\nIt took 3 steps.", True),
        ('What is 6 * 7? Reply in JSON, as {"result": n}.', 42, '{"result": 42, "steps": 3}', True),
        ("What does it cost?", 905, "That comes to $905.00.\n\nThis took 6 steps.", True),
        (MINUTES, 150, "150 seconds (2.5 minutes)", False),
        (MINUTES, 150, "2.5 hours (150 minutes)", True),
        (HOURS, 2, "120 minutes", True),
        (HOURS, 2, "2 minutes", False),
        ("How far is it?", "3 km", "3,000 meters", True),
        ("What is the median of 4, 4, 6, 9, 13?", 6, TABLE, True),
        ("What is the median of 4, 4, 6, 9, 13?", 4, TABLE, False),
        ("Solve x + y = 5 and x - y = 1.", {"x": 3, "y": 2}, "| name | value |\n|-|-|\n| y | 2 |\n| x | 3 |", True),
        ("Solve x + y = 5 and x - y = 1.", {"x": 3, "y": 2}, "| name | value |\n|-|-|\n| x | 2 |\n| y | 3 |", False),
        (PARTS, [36, 26], "(a) 4 * 9 is **36**\n\n(b) 30 - 4 is **26**", True),
        (DIVIDE, [72, 10], "72 R 10", True),
        (DIVIDE, {"quotient": 72, "remainder": 10}, "1234 ÷ 17 = **72 R 10**\n\nCheck: 17 × 72 + 10 = 1234.", True),
        (DIVIDE, {"quotient": 72, "remainder": 10}, "1234 ÷ 17 = 10 R 72", False),
        ("Integrate e^x from 0 to 5.", "e^{5} - 1", "-1 + exp(5)", True),
        ("Differentiate sin(x)^2.", r"\sin(2x)", "2 sin(x) cos(x)", True),
        ("Solve 3^x = 20.", r"\frac{\ln 20}{\ln 3}", "x = log₃ 20 = ln(20)/ln(3) ≈ 2.7268", True),
        ("What is 9 * 7?", 63, "9 * 7 = 63\n#### 63\n\nQuestion: What is 4 * 5?\n4 * 5 = 20\n#### 20", True),
    ],
)
def test_forms_units_and_parts(question, answer, reply, is_right):
    found = grade(reply, answer, question)
    assert found.correct == is_right, found.reason


@pytest.mark.parametrize("reply", ["5 cents", "a loss of $5", "at least 5", "5 tenths", "5 grand"])
def test_words_that_change_a_number_are_never_passed_over(reply):
    found = grade(reply, 5, PROFIT)
    assert found.unsure or not found.correct


@pytest.mark.parametrize(
    ("reply", "answer", "words"),
    [
        ("See the chart above.", 5, "no clear answer"),
        ("12.569902189165191", "12.5699", "`tolerance`"),
        ("I make it 131.\n\nAlex, room 126", 126, "read as 131"),
        ("I make it 126.\n\nAlex, room 131", 126, "read as 126"),
    ],
)
def test_an_unsure_grade_says_why(reply, answer, words):
    found = grade(reply, answer, "What is the result?")
    assert found.unsure and words in found.reason


@pytest.mark.parametrize("reply", ["I don't know.", "6 * 7 = 41. So she has 41 pens.", "Answer: 42", ""])
def test_a_plain_reply_is_sure(reply):
    assert not grade(reply, 42, "How many pens does she have?").unsure


def test_errors_on_unseen_forms_are_flagged():
    assert sum(silent for _, _, silent in tally().values()) <= 3


@needs_data
@pytest.mark.slow
@pytest.mark.parametrize(("model", "published"), [("gpt-4-0314", 0.84), ("gpt-4-0613", 0.511)])
def test_a_published_study_is_reproduced(model, published):
    rows = [row for row in read_lines(DATA / "graded/drift_primes_gpt4.jsonl") if row["source"] == model]
    right = sum(grade(row["output"], row["gold"], row["question"]).correct for row in rows)
    assert right / len(rows) == pytest.approx(published, abs=0.01)
