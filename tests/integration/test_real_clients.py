"""Clients that nobody here wrote, each unchanged."""

import json
from pathlib import Path

import pytest

from tests.agents.test_own_agents import adder, solved
from tests.project import KEY

AGENTS = Path(__file__).parent / "agents"


@pytest.mark.parametrize(
    "agent",
    [
        'function = "agents_sdk:solve"',
        'function = "pydantic_agent:solve"',
        'function = "langchain_agent:solve"',
        'function = "llamaindex_agent:solve"',
        'function = "anthropic_agent:solve"',
        'function = "anthropic_agent:solve_streaming"',
        f"command = {json.dumps(['node', str(AGENTS / 'agent.mjs')])}",
    ],
    ids=["openai-agents", "pydantic-ai", "langchain", "llamaindex", "anthropic", "anthropic-streamed", "node"],
)
def test_record_and_offline_replay(project, server, monkeypatch, agent):
    monkeypatch.syspath_prepend(AGENTS)
    server.model = adder
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    tables = f'[prompts]\np = "Use the tools."\n[agent]\n{agent}'
    project.write(solved(8), tables=tables, name="gpt-4o")  # LlamaIndex refuses a name that it does not know
    project.run("record", "--concurrency", 2, "--out", "live")
    assert len(server.requests) == 16
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    project.run("replay")
    assert project.read("live/results.jsonl") == project.read("reports/latest/results.jsonl")
    assert project.column("cause") == [None, "wrong_operand", *[None] * 6]
    assert project.rows()[0]["tool_calls"] == [
        {"turn": 1, "name": "add", "arguments": {"x": 1, "y": 100}, "result": 101}
    ]
    project.file("harness.toml", project.read("harness.toml").replace("Use the", "Shun the"))
    assert "8 episodes are stale: the prompt changed, `Use` -> `Shun`" in project.run("replay", code=3)
    assert len(server.requests) == 16
