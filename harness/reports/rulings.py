"""What a result says of a grade that the rules did not give."""


def overruled(why: str | None, by_the_rules: str | None) -> str:
    reason = f": {why}" if why else ""
    return f"overruled{reason} (by the rules, {by_the_rules})"


def by_grader(reference: str, correct: bool) -> str:
    return f"the grader `{reference}` finds it {'right' if correct else 'wrong'}"
