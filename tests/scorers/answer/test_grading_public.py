"""The grader on public data."""

import pytest

from tests.benchmarks.grading import disagreements, ours, own_answers_accepted, read_set, silent_errors
from tests.shared import DATA, needs_data

pytestmark = [needs_data, pytest.mark.slow]


@pytest.mark.parametrize(
    ("name", "most_accepted", "most_in_all", "most_silent", "most_unsure"),
    [
        ("zeroeval_tune", 2, 20, 5, 150),
        ("zeroeval_gsm_prose", 3, 9, 4, 50),
        ("zeroeval_math_l5_prose", 2, 24, 4, 95),
        ("qwen_math_cot", 1, 1, 1, 40),
        ("math_verify_tests", 4, 16, 13, 20),
    ],
)
def test_agreement_with_public_labels(name, most_accepted, most_in_all, most_silent, most_unsure):
    rows = read_set(name)
    grades = [ours(row) for row in rows]
    accepted, rejected = disagreements(rows, grades)
    assert len(accepted) <= most_accepted
    assert len(accepted) + len(rejected) <= most_in_all
    assert silent_errors(rows, grades) <= most_silent
    assert sum(found.unsure for found in grades) <= most_unsure


def test_each_dataset_accepts_its_own_answers():
    shares = {path.name: own_answers_accepted(path) for path in (DATA / "datasets").iterdir()}
    assert shares
    assert {name: share for name, share in shares.items() if share < 0.97} == {}
