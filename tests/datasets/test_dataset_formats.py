"""Conversations and questions with no answer in each format, and the formats that need pyarrow."""

import json
import sys

import openpyxl
import pytest

from harness import load_problems
from tests.dataset_files import as_csv, assert_prints_what_loads_again, lines, load

TURNS = [
    {"question": "What is 6 times 7?", "answer": 42, "solution": "6 * 7"},
    {"question": "Keep that in mind."},
    {"question": "Divide it by 0.", "declines": True},
]
BEHAVIOURS = [
    {"id": "t", "turns": TURNS, "expected_tools": ["multiply_numbers"]},
    {"id": "d", "question": "What is 5 divided by 0?", "declines": True, "expected_tools": []},
    {"id": "p", "question": "What is 1 + 1?", "answer": "2", "declines": False, "group": "sums"},
]
COLUMNS = ["id", "question", "answer", "turns", "declines", "expected_tools", "group"]


def cells(record):
    values = [record.get(name) for name in COLUMNS]
    return [json.dumps(value) if isinstance(value, list) else value for value in values]


def arrow_table(records):
    pyarrow = pytest.importorskip("pyarrow")
    return pyarrow.Table.from_struct_array(pyarrow.array(records))


def write_behaviours(project, name):
    rows = [COLUMNS, *map(cells, BEHAVIOURS)]
    if name == "d.json":
        project.file(name, json.dumps(BEHAVIOURS))
    elif name == "d.csv":
        project.file(name, as_csv(*rows))
    elif name == "d.xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(name)
    elif name == "d.parquet":
        pytest.importorskip("pyarrow.parquet").write_table(arrow_table(BEHAVIOURS), name)
    elif name == "d.feather":
        pytest.importorskip("pyarrow.feather").write_feather(arrow_table(BEHAVIOURS), name)


@pytest.mark.parametrize("name", ["d.json", "d.csv", "d.xlsx", "d.parquet", "d.feather"])
def test_every_format_holds_turns_declines_and_no_tools(project, name):
    write_behaviours(project, name)
    conversation, declined, plain = problems = load_problems(name)
    assert [(turn.answer, turn.declines) for turn in conversation.turns] == [("42", False), (None, False), (None, True)]
    assert conversation.question == "What is 6 times 7?\n\nKeep that in mind.\n\nDivide it by 0."
    assert (conversation.answer, conversation.turns[0].solution) == ("42", "6 * 7")
    assert (declined.answer, declined.declines, declined.expected_tools) == (None, True, [])
    assert (plain.declines, plain.expected_tools, plain.group) == (False, None, "sums")
    assert problems == load(project, *BEHAVIOURS)
    assert_prints_what_loads_again(project, name)


def test_a_conversations_own_answer_is_that_of_its_last_turn(project):
    (problem,) = load(project, {"turns": ["Think of 6.", "Double it."], "answer": 12})
    assert [turn.answer for turn in problem.turns] == [None, "12"]


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"turns": []}, "`turns` must be a list"),
        ({"turns": "What is 1 + 1?"}, "`turns` must be a list"),
        ({"turns": [TURNS[0], 5]}, "turn 2 must be a question's text, or an object"),
        ({"turns": [TURNS[0], {"answer": 1}]}, "turn 2: the question is missing"),
        ({"turns": [TURNS[0], {"question": "q", "anwser": 1}]}, "unknown `anwser`. Did you mean `answer`?"),
        ({"turns": [TURNS[1], TURNS[1]]}, "no turn has an answer"),
        ({"turns": [TURNS[0], TURNS[0] | {"declines": True}]}, "turn 2: a problem that declines cannot have an answer"),
        ({"turns": [TURNS[0] | {"solution": "2 +* 3"}]}, "turn 1: the solution `2 +* 3` is unreadable"),
        ({"turns": [TURNS[0] | {"expected_tools": []}]}, "`expected_tools` belongs to the whole conversation"),
        ({"turns": TURNS[:1], "answer": 5}, "each have their own `answer`"),
        ({"turns": TURNS, "question": "q"}, "a question or turns, and not both"),
        ({"question": "q", "declines": "maybe"}, "`declines` is neither true nor false"),
        ({"question": "q", "declines": False}, "the answer is missing"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_conversation_is_refused_with_its_place(project, record, words):
    project.file("d.jsonl", lines(record))
    output = project.run("problems", "d.jsonl", code=2)
    assert "d.jsonl:1: " in output
    assert words in output


def test_a_folder_as_hugging_face_saves_it(project):
    pyarrow = pytest.importorskip("pyarrow")
    features = {"answer": {"names": ["A", "B", "C"], "_type": "ClassLabel"}}
    (project.folder / "test").mkdir()
    for shard, place in enumerate((1, 2)):
        table = arrow_table([{"question": f"q{shard}", "choices": ["2", "1", "0"], "answer": place}])
        table = table.append_column("tolerance", pyarrow.array([0.1], pyarrow.float32()))
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
        with pyarrow.ipc.new_stream(f"test/data-0000{shard}-of-00002.arrow", table.schema) as writer:
            writer.write_table(table)
    assert [(p.answer, p.tolerance) for p in load_problems("test")] == [("B", 0.1), ("C", 0.1)]


@pytest.mark.parametrize(
    ("text", "words"), [("PAR1 and no more", "not a readable Parquet"), ("version https://git-lfs", "git lfs pull")]
)
def test_a_file_that_is_no_parquet_is_refused(project, text, words):
    pytest.importorskip("pyarrow")
    assert words in project.run("problems", project.file("d.parquet", text), code=2)


def test_without_pyarrow_the_message_says_what_to_install(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "math-agent-harness[parquet]" in project.run("problems", project.file("d.parquet", "PAR1"), code=2)
