"""Recordings from real servers and models. The suites in tests/real_servers say how each was made."""

from tests.shared import ROOT

SUITES = ROOT / "tests/real_servers"


def test_a_real_overflow_is_wrong_on_both_apis(project):
    project.run("replay", SUITES / "llama_cpp.toml", "--out", "run")
    assert [(row["model"], row["outcome"], row["correct"]) for row in project.rows("run")] == [
        ("chat", "truncated", False),
        ("responses", "truncated", False),
    ]
