"""Clients that nobody here wrote, each unchanged."""

import json
from pathlib import Path

import pytest

from tests.agents.test_own_agents import adder, solved

AGENTS = Path(__file__).parent / "agents"


@pytest.mark.parametrize(
    "agent",
    [
        'function = "agents_sdk:solve"',
        'function = "pydantic_agent:solve"',
        f"command = {json.dumps(['node', str(AGENTS / 'agent.mjs')])}",
    ],
    ids=["openai-agents", "pydantic-ai", "node"],
)
def test_record_and_offline_replay(project, server, monkeypatch, agent):
    monkeypatch.syspath_prepend(AGENTS)
    server.model = adder
    project.write(solved(8), tables=f'[prompts]\np = "Use the tools."\n[agent]\n{agent}').run(
        "record", "--concurrency", 3, "--out", "live"
    )
    assert len(server.requests) == 16
    monkeypatch.delenv("OPENAI_API_KEY")
    project.run("replay")
    assert project.read("live/results.jsonl") == project.read("reports/latest/results.jsonl")
    assert project.column("cause") == [None, "wrong_operand", *[None] * 6]
    assert project.rows()[0]["tool_calls"] == [
        {"turn": 1, "name": "add", "arguments": {"x": 1, "y": 100}, "result": 101}
    ]
    project.file("harness.toml", project.read("harness.toml").replace("Use the", "Shun the"))
    assert "8 episodes are stale: the prompt changed, `Use` -> `Shun`" in project.run("replay", code=3)
    assert len(server.requests) == 16
