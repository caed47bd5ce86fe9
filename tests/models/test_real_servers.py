"""Recordings from real servers and models. The suites in tests/real_servers say how each was made."""

import json

import pytest

from tests.shared import ROOT

SUITES = ROOT / "tests/real_servers"


def test_a_real_overflow_is_wrong_on_both_apis(project):
    project.run("replay", SUITES / "llama_cpp.toml", "--out", "run")
    assert [(row["model"], row["outcome"], row["correct"]) for row in project.rows("run")] == [
        ("chat", "truncated", False),
        ("responses", "truncated", False),
    ]


def test_the_agent_replays_real_calls_on_chat_completions(project):
    project.run("replay", SUITES / "ollama.toml", "--model", "chat", "--out", "run")
    looped, slipped = project.rows("run")
    assert [call["result"] for call in looped["tool_calls"][:3]] == [182 * 37] * 3
    assert (looped["input_tokens"], looped["output_tokens"]) == (504 + 572 + 640 + 708, 4 * 39)
    assert [(row["outcome"], row["correct"], row["cause"]) for row in (looped, slipped)] == [
        ("turn_limit", False, "looped"),
        ("turn_limit", False, "bad_call"),
    ]


@pytest.mark.parametrize(
    ("model", "ollama_says"),
    [("chat-cut-off", '"finish_reason":"length"'), ("responses-cut-off", '"status":"completed"')],
)
def test_a_real_cut_off_is_wrong_whatever_the_server_calls_it(project, model, ollama_says):
    cassette = json.loads((SUITES / "ollama" / model / "default/_/problems/chain-2-1.1.json").read_bytes())
    assert ollama_says in cassette["interactions"][0]["response"]["body"]["string"]
    output = project.run("replay", SUITES / "ollama.toml", "--model", model, "--out", "run")
    assert "never called a tool" not in output
    assert [(row["outcome"], row["correct"], row["turns"]) for row in project.rows("run")] == [
        ("truncated", False, 1)
    ] * 2


def test_the_agent_replays_real_calls_on_ollamas_messages_endpoint(project):
    project.run("replay", SUITES / "ollama_messages.toml", "--out", "run")
    looped, ran_past = project.rows("run")
    assert [call["result"] for call in ran_past["tool_calls"]] == [763 * 22, 763 * 22 * 60, None]
    assert (looped["input_tokens"], looped["output_tokens"]) == (504 + 572 + 640, 3 * 39)
    assert [(row["outcome"], row["cause"]) for row in (looped, ran_past)] == [
        ("turn_limit", "looped"),
        ("turn_limit", "ran_past"),
    ]


def test_a_prompt_that_a_real_ollama_cut_is_named(project):
    output = project.run("replay", SUITES / "ollama_context.toml", "--out", "run")
    (row,) = project.rows("run")
    assert (row["outcome"], row["correct"], row["cause"]) == ("truncated", False, "cut_off")
    assert "cut the prompt to 256 tokens" in row["cause_detail"]
    assert "silently cut the prompt" in output
    assert "Raise `max_output_tokens`" not in project.read("run/summary.json")
