"""From a bad reply in production to a failing test, and on to the fix."""

import json

import pytest

from tests.project import sums
from tests.server import call, say, script
from tests.shared import read_lines

QUESTION = "What is 17 + 100?"


def log(project, *conversations):
    """Each has the texts of the user and the assistant in turn."""
    lines = [
        {"messages": [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]}
        for texts in conversations
    ]
    return project.file("log.jsonl", "".join(json.dumps(line) + "\n" for line in lines))


def dataset(project):
    return next(path for path in project.folder.glob("*.jsonl") if path.name != "log.jsonl")


def test_a_bad_reply_becomes_a_failing_test_until_it_is_fixed(project, server):
    def model(chat):
        number = int(chat.question.split()[2])
        return [say(f"Answer: {171 if number == 17 and 'care' not in chat.prompt else number + 100}")]

    server.model = model
    project.write(sums(3)).run("record")
    before = dataset(project).read_bytes()
    assert "Next: harness record" in project.run("add", log(project, [QUESTION, "171"]), "--answer", 117)
    assert dataset(project).read_bytes().startswith(before)
    added = read_lines(dataset(project))[-1]
    assert (added["question"], added["answer"], added["required"]) == (QUESTION, 117, True)
    assert "1 required problem" in project.run("record", code=1)
    project.file("harness.toml", project.read("harness.toml") + '\n[prompts]\ndefault = "Take care."\n')
    project.run("record")


def test_with_several_conversations_it_never_guesses(project):
    project.write(sums(1))
    before, path = dataset(project).read_bytes(), log(project, ["What is 5 + 5?", "11"], [QUESTION, "171"])
    output = project.run("add", path, "--answer", 117, code=2)
    assert f"2. {QUESTION} -> 171" in output and "--conversation N" in output
    assert "has only 2" in project.run("add", path, "--answer", 117, "--conversation", 3, code=2)
    assert dataset(project).read_bytes() == before
    project.run("add", path, "--answer", 117, "--conversation", 2)
    assert read_lines(dataset(project))[-1]["question"] == QUESTION


def test_a_terminal_is_asked_which(project, monkeypatch):
    project.write(sums(1))
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda self: True)
    monkeypatch.setattr("click.prompt", lambda *_, **__: 2)
    project.run("add", log(project, ["What is 5 + 5?", "11"], [QUESTION, "171"]), "--answer", 117)
    assert read_lines(dataset(project))[-1]["question"] == QUESTION


@pytest.mark.parametrize("to", [(), ("--to", "other.csv")])
def test_a_duplicate_is_refused(project, to):
    project.write(sums(17))
    assert "duplicate" in project.run("add", log(project, [QUESTION, "171"]), "--answer", 117, *to, code=2)
    assert not (project.folder / "other.csv").exists()


def test_follow_ups_become_turns_and_a_new_dataset_is_made(project):
    path = log(project, ["Solve: What is 2 + 2?", "4", "Solve: Double it.", "9"])
    assert "--to" in project.run("add", path, "--answer", 8, code=2)
    output = project.run("add", path, "--answer", 8, "--to", "new.jsonl", "--template", "Solve: {question}")
    assert "list new.jsonl in the suite's `datasets`" in output
    (line,) = read_lines(project.folder / "new.jsonl")
    assert line["turns"] == [{"question": "What is 2 + 2?"}, {"question": "Double it.", "answer": "8"}]


def test_ask_uses_the_suites_agent_and_records_nothing(project, server):
    server.model = script(call("sum_numbers", a=17, b=100), "It is 117.")
    project.write(top='efforts = ["low", "high"]', tables='[prompts]\nmine = "Take care."')
    output = project.run("ask", QUESTION, "--suite", "harness.toml", "--effort", "high")
    assert output.endswith("= 117 It is 117.") and "sum_numbers" in output
    assert [("Take care." in prompt, effort) for _, prompt, effort, *_ in server.answered] == [(True, "high")] * 2
    assert not (project.folder / "cassettes").exists()
    assert "does not go with --suite" in project.run("ask", "?", "--suite", "harness.toml", "--api", "chat", code=2)


def test_a_question_in_two_messages_is_added_whole(project):
    messages = [{"role": "user", "content": text} for text in ("A shirt costs $80.", "What is 15% of that?")]
    project.run("add", project.file("log.json", json.dumps(messages)), "--answer", 12, "--to", "new.jsonl")
    assert read_lines(project.folder / "new.jsonl")[0]["question"] == "A shirt costs $80.\n\nWhat is 15% of that?"
