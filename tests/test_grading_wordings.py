"""One reply against several answers. A case is the reply, the answer it gives, and answers it must not pass for."""

import pytest

from harness import grade

CASES = {
    "denials, bounds and hedges": [
        ("The answer is not **42**.", None, [42]),
        ("The answer isn't equal to 42.", None, [42]),
        ("42 is not the right answer.", None, [42]),
        ("I don't think it's 42.", None, [42]),
        ("It is neither 3 nor 4.", None, [3, 4]),
        ("The answer is over 100.", None, [100]),
        ("Answer: > 42", None, [42]),
        (r"\boxed{\text{more than } 7}", None, [7]),
        ("The answer is the inverse of 4.", None, [4]),
        ("答えは72ではありません。", None, [72]),
        ("정답은 72가 아닙니다.", None, [72]),
        ("Answer: 42 or, more likely, 43", None, [42, 43]),
        ("La respuesta es 3 o 4.", None, [3, 4]),
        ("She saves $42 over 3 weeks.", 42, [3]),
    ],
}


@pytest.mark.parametrize("kind", CASES)
def test_a_reply_passes_only_for_the_answer_that_it_gives(kind):
    for reply, given, others, *question in CASES[kind]:
        answers = others if given is None else [given, *others]
        accepted = [answer for answer in answers if grade(reply, answer, *question).correct]
        assert accepted == ([] if given is None else [given]), reply
