"""The pytest test of docs/own-agent.md, with that page's agent, on several xdist workers."""

from tests.agents.test_own_agent_page import blocks, model
from tests.test_pytest_plugin import run_pytest


def test_it_records_and_replays_under_xdist(project, server):
    agent, _, suite, *_ = blocks("From an agent class to a gated suite")
    server.model = model
    project.file("my_agent.py", agent)
    project.file("harness.toml", suite)
    for name in ("one", "two", "three"):
        project.file(f"test_{name}.py", blocks("One question in a pytest test")[0])
    assert "3 passed" in run_pytest("--harness-record", "-n2")
    server.requests.clear()
    assert "3 passed" in run_pytest("-n2")
    assert (len(list(project.folder.glob("cassettes/pytest/**/*.json"))), server.requests) == (3, [])
