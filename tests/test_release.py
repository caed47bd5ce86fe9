"""What users stored and wrote with the first release must keep working."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.shared import ROOT

# The wording of an explanation may improve, and so may the scores that rest on the analysis of steps.
FACTS = (
    *("dataset", "problem", "prompt", "model", "effort", "repeat", "question", "expected", "tags", "difficulty"),
    *("outcome", "correct", "extracted", "reply", "cause", "cause_call", "turns", "calls", "sequence", "tool_calls"),
    *("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens", "cost_usd", "latency_s", "warnings"),
)


@pytest.fixture
def released(project):
    shutil.copytree(ROOT / "tests/release", project.folder, dirs_exist_ok=True)
    return project


def lost(old, new, place=""):
    """The places where `old` has a key that `new` lacks, or a value of another type."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for key in old for found in lost(old[key], new.get(key, ...), f"{place}.{key}")]
    if isinstance(old, list) and isinstance(new, list):
        return [found for pair in zip(old, new, strict=False) for found in lost(*pair, place)]
    return [] if new is not ... and (old is None or type(old) is type(new)) else [place]


@pytest.mark.parametrize(("suite", "stored"), [("harness.toml", "run"), ("own.toml", "own-run")])
def test_a_released_project_replays_as_it_did(released, server, suite, stored):
    assert "Unchanged" in released.run("replay", suite, "--baseline", stored)
    assert server.requests == []
    for old, new in zip(released.rows(stored), released.rows(), strict=True):
        assert {name: new[name] for name in FACTS} == {name: old[name] for name in FACTS}
        assert lost(old, new) == []


@pytest.mark.parametrize(("stored", "code"), [("run", 0), ("own-run", 0), ("compared-run", 1)])
def test_a_released_run_opens_whole(released, stored, code):
    old, lines = released.summary(stored), released.read(f"{stored}/results.jsonl")
    released.run("report", stored, code=code)
    new = released.summary(stored)
    assert (lost(old, new), released.read(f"{stored}/results.jsonl")) == ([], lines)
    for before, after in zip(old["variants"], new["variants"], strict=True):
        figures = [name for name in before if name not in ("means", "by_dataset", "by_tag", "by_difficulty")]
        assert json.dumps([after[name] for name in figures]) == json.dumps([before[name] for name in figures])
        assert after["means"].items() >= before["means"].items()


@pytest.mark.parametrize("name", ["unsure", "tolerance", "conversation"])
def test_a_released_score_whose_name_is_now_a_field_stays_the_users(released, name):
    means = released.summary("run")["variants"][0]["means"]
    released.file("renamed/results.jsonl", released.read("run/results.jsonl").replace('"brief":', f'"{name}":'))
    released.run("report", "renamed")
    first = released.summary("renamed")["variants"][0]
    assert (first["means"][f"own_{name}"], first["unsure"]) == (means["brief"], 0)


@pytest.mark.slow
def test_a_program_written_for_the_release_runs(released):
    ended = subprocess.run([sys.executable, "program.py"], capture_output=True, text=True)
    assert ended.stdout.endswith("All was as in the release.\n"), ended.stdout[-2000:] + ended.stderr[-3000:]
