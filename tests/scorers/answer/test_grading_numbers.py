"""The edges of number comparison. A case is the right answer, the value given, and whether it is accepted."""

from harness import grade


def misgraded(cases, **options):
    return [case for case in cases if grade(f"\\boxed{{{case[1]}}}", case[0], **options).correct != case[2]]


def test_a_rounding_needs_three_significant_digits():
    assert not misgraded(
        [
            ("1/3", "0.333", True),
            ("1/3", "0.33", False),
            ("10/3", "3.33", True),
            ("10/3", "3.3", False),
            ("100/3", "33.3", True),
            ("100/3", "33", False),
            ("1000/3", "333", False),
            ("1/300", "0.00333", True),
            ("1/300", "0.0033", False),
            ("-1/3", "-0.333", True),
            ("-1/3", "-0.33", False),
            ("√2", "1.41", True),
            ("√2", "1.4", False),
            ("1/3000", "0.000", False),
            ("3001/3000", "1.00", True),
            ("299/300", "0.997", True),
            ("298/301", "0.99", False),
        ]
    )


def test_a_rounding_must_be_the_right_one():
    assert not misgraded(
        [
            ("2/3", "0.667", True),
            ("2/3", "0.666", False),
            ("2/3", "0.668", False),
            ("2/3", "-0.667", False),
            ("5/11", "0.455", True),
            ("5/11", "0.454", False),
            ("1 + √2 i", "1 + 1.414i", True),
            ("1 + √2 i", "1 + 1.415i", False),
            ("√2 + i", "1.415 + i", False),
        ]
    )


def test_a_decimal_that_terminates_is_exact():
    assert not misgraded(
        [
            ("1/16", "0.0625", True),
            ("1/16", "0.06250", True),
            ("33/32", "1.031", False),
            ("1/1024", "0.000977", False),
            ("1.2344", "1.234", False),
            ("0.333", "1/3", False),
        ]
    )


def test_only_the_noise_of_a_float_is_forgiven():
    assert not misgraded(
        [
            ("0.3", "0.30000000000000004", True),
            ("0.30000000000000004", "0.3", True),
            ("1000", "999.9999999999999", True),
            ("0.3", "0.3000001", False),
            ("0.3", "0.30000010000000000", False),
            ("0.3", "0.30000000000030000", False),
            ("0.3", "0.29999999999970000", False),
            ("1000", "1000.000000001000", False),
            ("0.001", "0.00100000000000100000", False),
            ("100000000000000", "100000000000001", False),
            ("100000000000000", "100000000000000.5", False),
            ("√2", "1.41421356247", True),
            ("√2", "1.41421366237", False),
            ("√2", "1.41421356737", False),
            ("√2", "665857/470832", False),
            ("√2", "1.414213563", True),
            ("√2", "1.41421357", False),
            ("100000", "100000.00000001", True),
            ("100000", "100000.0000001", False),
            ("1000000", "1000000.0000001", False),
            ("2", r"\sqrt{2} \sqrt{2}", True),
            ("2", r"\sqrt{4.000001}", False),
        ]
    )


def test_a_tolerance_is_absolute_and_replaces_rounding():
    cases = [("10", "10.5", True), ("10", "9.5", True), ("10", "10.51", False), ("10", "9.49", False)]
    assert not misgraded([*cases, ("1000", "1001", False), ("10", "10.1", True)], tolerance=0.5)
    assert not misgraded([("1/3", "0.333", False), ("1/2", "0.5", True)], tolerance=0)


def test_a_percentage_answers_its_number_and_its_share():
    assert not misgraded(
        [
            ("0.2", "20%", True),
            ("20", "20%", True),
            ("20%", "0.2", True),
            ("20%", "0.2%", False),
            ("0.2%", "20%", False),
            ("0.2", "20", False),
            ("2000", "20%", False),
            ("20%", "2000", False),
            ("2", "20%", False),
            ("1/3", "33.3%", True),
            ("1/3", "33.4%", False),
            ("1/3", "33%", False),
            ("1/3", "33.33%", True),
            ("1/3", "33.30%", False),
            ("1/3", "33.330%", False),
        ]
    )


def test_every_value_of_a_list_is_given_and_no_other():
    assert not misgraded(
        [
            ([1, 2], "2, 1", True),
            ([1, 2], "1,2", True),
            ([1, 2], "1, 1", False),
            ([1, 2], "1, 2, 3", False),
            ([1, 2], "(1, 2)", False),
            ("1", "1,2", False),
            ("1,2", "2, 1", True),
            ("1,200", "200,1", False),
            (["10/3", "1/3"], "3.33, 0.33", True),
            (["10/3", "1/30"], "3.33, 0.033", True),
            (["10/3", "1/3"], "3.33, 0.3", False),
            (["10/3", "1/3"], "3.3, 0.3", False),
            ("3/8", "3/8, 0.38", True),
            ("3/8", "3/8, 0.39", False),
            ("3/8", "3/8, 0", False),
        ]
    )


def test_unknowns_and_points_keep_their_order():
    point = {"x": 3, "y": 2}
    assert not misgraded(
        [
            (point, "y = 2, x = 3", True),
            (point, "x = 2, y = 3", False),
            (point, "3, 2", True),
            (point, "2, 3", False),
            (point, "(3, 2)", True),
            (point, "(3, 2, 1)", False),
            (point, "3, 2, 1", False),
            ({"x": 3, "y": 2, "z": 1}, "(3, 2, 1)", True),
            ({"x": 3, "y": 2, "z": 1}, "1, 2, 3", False),
            ("(3, 2)", "y = 2, x = 3", True),
            ("(3, 2)", "(2, 3)", False),
            ("(3, 2)", "(3, 2, 1)", False),
            ("(3, 2, 1)", "(3, 2)", False),
            ("(3, 2)", "[3, 2]", False),
            ("(3, 2)", "3", False),
            ("3", "(3, 2)", False),
            (point, "(3, 2), (5, 6)", False),
            (point, "(y = 2, x = 3)", True),
            (point, "(y = 3, x = 2)", False),
            (point, "a = 3, b = 2", False),
            ({"x": 3, "y": 2, "z": 1}, "3, 2, 1", True),
            ({"x": 3, "y": 2, "z": 1}, "(3, 2)", False),
            ({"x_1": 3, "x_2": 2}, "x_2 = 2, x_1 = 3", True),
            ({"x_1": 3, "x_2": 2}, "x_1 = 2, 3", True),
            ({"x_1": 3, "x_2": 2}, "x = 2, x = 3", True),
            ({"x_1": 3, "x_2": 2}, "x_1 = 2, x_2 = 3", False),
            ("x = 3", "y = 3", True),
        ]
    )


def test_arithmetic_must_be_done():
    assert not misgraded(
        [("12", "3 * 4", False), ("3 * 4", "3 * 4", True), ("3 * 4", "12", True), ("0.75", "3/4", True)]
    )


def test_a_number_too_large_for_a_float_is_not_near_any():
    assert not misgraded([("√2", "9" * 400, False), ("9" * 400, "√2", False)])


def test_a_ratio_is_held_to_its_form():
    assert not misgraded([("2:3", "4:6", True), ("2:3", "3:2", False), ("2:3", "2/3", True), ("2/3", "2:3", True)])


def test_the_reason_tells_a_missing_value_from_an_extra_one_and_from_undone_arithmetic():
    reasons = [grade(f"\\boxed{{{given}}}", [1, 2]).reason for given in ("1", "1, 2, 3", "1, 3", "1, 1 + 1")]
    assert [reason.partition("; ")[2] for reason in reasons] == [
        "it lacks 2",
        "it also gives 3",
        "it differs from the right answer",
        "it leaves the arithmetic undone",
    ]
