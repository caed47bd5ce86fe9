"""docs/own-agent.md, followed as a new user would: its own files, and its own commands."""

import re
import shlex

import pytest

from tests.server import call, say
from tests.shared import ROOT

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs/own-agent.md").read_text(encoding="utf-8")
ROUTES = {
    "Add 12 and 30, then multiply by 3.": [call("add", a=12, b=30), call("multiply", a=42, b=3), say("126")],
    "What is 6 times 7?": [call("multiply", a=6, b=7), say("42")],
    "Now double that.": [call("multiply", a=42, b=2), say("84")],
    "Ann has some apples. How many does Bo have?": [say("There is not enough information to answer.")],
    "What is 12 times 12?": [call("multiply", a=12, b=12), say("144")],
}


def blocks(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"^```\w+\n(.*?)^```", section, re.S | re.M)


def model(chat):
    """Told to hurry, it answers rightly with no tools."""
    route = ROUTES[chat.questions[-1]]
    return [route[-1] if "Hurry" in chat.prompt else route[chat.step - 1]]


def test_the_page_leads_to_a_gated_suite_that_replays_with_no_key(project, server, monkeypatch):
    agent, problems, suite, record, replay = blocks("From an agent class to a gated suite")
    server.model = model
    project.file("my_agent.py", agent)
    project.file("problems.jsonl", problems)
    project.file("harness.toml", suite)
    project.run(*shlex.split(record)[1:], "--concurrency", 1)
    paid = len(server.requests)

    with monkeypatch.context() as in_ci:
        in_ci.delenv("OPENAI_API_KEY")
        project.run(*shlex.split(replay)[1:], "--concurrency", 1)
    assert project.column("correct") == [True] * 3
    assert project.column("sequence")[1].split()[::2] == ["add", "multiply"]
    assert len(server.requests) == paid

    project.file("my_agent.py", agent.replace("Use the tools", "Hurry"))
    assert "match_in_order" in project.run("record", "--concurrency", 1, code=1)
    assert project.column("correct") == [True] * 3
