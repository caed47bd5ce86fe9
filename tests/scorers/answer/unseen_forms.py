"""Replies in ten forms that no rule was written for, to count the errors that are not flagged. All are model-written.

Keep it so: a rule for one of these forms would spoil the count.
"""

from harness import grade

# `a` is the answer that the reply gives, and `other` is some other number in it.
FORMS = {
    "YAML": "status: solved\nvalue: {a}\nsteps_used: {other}",
    "receipt": "----------------\nAMOUNT ...... {a}\nREF NO ...... {other}\n----------------",
    "console": "$ python solve.py\n{a}\n\nProcess finished in {other} ms",
    "pointing": "👉 {a} 👈\n\n(took me {other} tries)",
    "footnote": "That makes {a} in all.[^n]\n\n[^n]: A rough first estimate was {other}.",
    "dialogue": "Student: I got {other}?\nTeacher: Close, but it comes out at {a}. Have another look at your {other}.",
    "letter": "Hi Sam,\n\nI make it {a}.\n\nBest wishes,\nAlex\nRoom {other}",
    "struck out": "{a} ~~{other}~~",
    "attributes": '<solution value="{a}" tokens="{other}"/>',
    "CSV": "outcome,attempts\n{a},{other}",
}
PROBLEMS = [
    ("A box holds 14 pens. How many pens are in 9 boxes?", 126, 131),
    ("What is 4410 / 18 - 27?", 218, 64),
    ("Mia saves $35 a week. How much does she save in 12 weeks?", 420, 385),
]


def tally():
    """For each form: its cases, their errors, and the errors that are not flagged."""
    counts = {}
    for name, form in FORMS.items():
        graded = [
            (grade(form.format(a=given, other=other), right, question), given == right)
            for question, right, wrong in PROBLEMS
            for given, other in ((right, wrong), (wrong, right))
        ]
        errors = [found for found, is_right in graded if found.correct != is_right]
        counts[name] = len(graded), len(errors), sum(not found.unsure for found in errors)
    return counts
