"""The sentence that says how a reply was graded."""

from harness.scorers.answer.verdict import Doubt, Place, Reason, Verdict

_LONGEST_QUOTE = 80

_PLACES = {
    Place.BOX: "boxed",
    Place.MARKED: "stated as the answer",
    Place.OPENING: "in the opening statement",
    Place.CLOSING: "in the closing statement",
    Place.WORDS: "in words",
}
REASONS = {
    Reason.MATCHES: "it matches the right answer",
    Reason.SYMBOLS_EQUAL: "math-verify finds it equal to the right answer",
    Reason.NO_REAL_SOLUTION: "it says that there is no real solution",
    Reason.NONE_COUNTED: "it says that there is no solution",
    Reason.DECLINED: "it says that the question has no answer",
    Reason.DIFFERS: "it differs from the right answer",
    Reason.SYMBOLS_DIFFER: "math-verify finds it different from the right answer",
    Reason.LABELLED_VALUE_DIFFERS: "{detail} differs from the right answer",
    Reason.VALUE_MISSING: "it lacks {detail}",
    Reason.VALUE_EXTRA: "it also gives {detail}",
    Reason.NOT_A_NUMBER: "it is not a number",
    Reason.NOT_A_CHOICE: "it is not one of the choices",
    Reason.TOO_LARGE: "it is too large to work out",
    Reason.ARITHMETIC_UNDONE: "it leaves the arithmetic undone",
    Reason.REPEATS_QUESTION: "it repeats the question's arithmetic",
    Reason.HAS_NO_SOLUTION: "there is no solution",
    Reason.DENIES_SOLUTION: "it says that there is no solution",
    Reason.NOT_DECLINED: "the question has no answer",
    Reason.UNDECIDED: "math-verify could not compare it, so it counts as wrong",
    Reason.ROUNDED: "it differs from the right answer only by rounding",
    Reason.NO_ANSWER: "the reply gives no answer",
    Reason.TOOL_CALL_LEFT: "the reply holds a tool call, and no answer",
    Reason.REASONING_UNFINISHED: "the reply ends inside its reasoning",
    Reason.TURN_LIMIT: "the turn limit came before an answer",
    Reason.REFUSED: "the model refused",
    Reason.CUT_OFF: "the reply was cut off",
}
_DOUBTS = {
    Doubt.NOT_FOUND: "no clear answer was found",
    Doubt.OTHER_READING: "read as {0}, it would be {1}",
    Doubt.UNREAD: "the rules could not account for `{0}`",
    Doubt.OTHER_UNIT: "it would be right in the unit `{0}`, and no unit is asked for",
    Doubt.ROUNDING: "to accept it, give the problem a `tolerance`",
}


def grade_reason(verdict: Verdict) -> str:
    """What was taken as the answer, where, and how it compares. An unsure grade says why it is."""
    clauses = []
    if verdict.extracted is not None and verdict.place is not None:
        clauses.append(f"{verdict.extracted[:_LONGEST_QUOTE]} is {_PLACES[verdict.place]}")
    if verdict.listed:
        clauses.append(f"it is one of {', '.join(verdict.listed)}")
    clauses.append(REASONS[verdict.reason].format(detail=verdict.detail))
    if verdict.doubt is not None:
        other_grade = "wrong" if verdict.correct else "right"
        clauses.append("unsure: " + _DOUBTS[verdict.doubt].format(verdict.doubted[:_LONGEST_QUOTE], other_grade))
    return "; ".join(clauses)
