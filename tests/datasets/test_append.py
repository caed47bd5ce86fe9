"""Adding a required problem to a dataset."""

import csv
import io
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import HarnessError
from harness.datasets.append import append_problem
from harness.datasets.load import load_dataset, load_problems
from harness.datasets.problem import Problem

NEW = Problem("", 'Größe: what is "5",\nhalved?', "2.5")
CONVERSATION = Problem("", "", None, turns=[Problem("", "6 times 7?", None), Problem("", "Halve it, twice.", "10.5")])
FILES = [
    ("d.jsonl", b'{"id": "a", "problem": "One?", "gold": 1}\n'),
    ("d.jsonl", b'\xef\xbb\xbf{"question": "One?", "answer": "1"}\r\n{"question": "Two?", "answer": "2"}'),
    ("d.jsonl", '{"question": "Über?", "answer": "1,5"}\n'.encode("utf-16")),
    ("d.jsonl", b'{"problem": "One?", "solution": "It is \\\\boxed{1}."}\n'),
    ("d.jsonl", b'{"prompt": [{"role": "user", "content": "One?"}], "reward_model": {"ground_truth": "1"}}\n'),
    ("d.jsonl", b'{"question": "One?", "answer": 1, "required": 1}\n{"question": "?", "answer": 2, "required": 2}\n'),
    ("d.csv", b"id,Question,Answer,Required\r\n1,One?,1,\r\n"),
    ("d.csv", b'question,answer\n"One,\nor two?",1\n\n# a note\nquestion,answer\nTwo?,2'),
    ("d.csv", "sep=;\r\nMy problems\r\nProblem;Answer;\r\nÜber?;1,5;\r\nViel?;2.125;\r\n".encode("cp1252")),
    ("d.csv", "question,answer\nÜber?,1\n".encode("utf-8-sig")),
    ("d.csv", b"question,answer\n'+' adds. One?,1\n"),
    ("d.tsv", "question\tanswer\r\nÜber?\t1\r\n".encode("utf-16")),
    ("d.tsv", b"What is one?\t1\nWhat is two?\t2\n"),
]


@pytest.mark.parametrize("problem", [NEW, CONVERSATION], ids=["question", "conversation"])
@pytest.mark.parametrize(("name", "data"), FILES)
def test_the_file_keeps_its_problems_and_gains_a_required_one(tmp_path, name, data, problem):
    path = tmp_path / name
    path.write_bytes(data)
    before = load_problems(path)
    added = append_problem(path, problem)
    assert load_problems(path) == [*before, added]
    assert added.required and added.id.startswith("q-")
    assert [(p.question, p.answer) for p in added.parts] == [(p.question, p.answer) for p in problem.parts]
    if name == "d.jsonl":
        assert path.read_bytes().startswith(data)
    assert list(tmp_path.iterdir()) == [path]


def test_a_csv_keeps_its_encoding_delimiter_names_and_line_ends(tmp_path):
    path = tmp_path / "d.csv"
    path.write_bytes("Frage;Wert\r\nÜber?;1,5".encode("cp1252"))
    columns = {"question": "Frage", "answer": "Wert"}
    append_problem(path, Problem("", "Größe?", "2.5"), columns)
    assert path.read_bytes().decode("cp1252") == "Frage;Wert;required\r\nÜber?;1,5;\r\nGröße?;2,5;true\r\n"
    assert not load_dataset(path, columns).notes


def test_a_json_line_has_the_files_names_and_kinds(tmp_path):
    path = tmp_path / "d.jsonl"
    path.write_text('{"uid": "a", "problem": "One?", "gold": 1}\n')
    added = append_problem(path, Problem("", "Many?", "1,000"))
    line = json.loads(path.read_text().splitlines()[1])
    assert line == {"uid": added.id, "problem": "Many?", "gold": 1000, "required": True}


def test_the_answer_goes_under_solution_where_the_file_has_its_answers_there(tmp_path):
    (tmp_path / "d.csv").write_text("problem,solution\nOne?,1\n")
    append_problem(tmp_path / "d.csv", Problem("", "Two?", "2"))
    assert (tmp_path / "d.csv").read_text() == "problem,solution,required\nOne?,1,\nTwo?,2,true\n"


@pytest.mark.parametrize(("name", "text"), [("a/d.jsonl", None), ("d.tsv", ""), ("d.csv", "problem;answer\n")])
def test_a_dataset_may_be_missing_or_empty(tmp_path, name, text):
    if text is not None:
        (tmp_path / name).write_text(text)
    assert [append_problem(tmp_path / name, NEW)] == load_problems(tmp_path / name)


def test_any_text_comes_back_and_none_is_a_formula(tmp_path):
    rng, path = random.Random(1), tmp_path / "d.csv"
    starts = ["=", "+", "-", "@", "'=", "# ", '"', "\t=", "total"]
    questions = [f"{start}{n}" + "".join(rng.choices("a,;\"'\n\\=é ", k=8)) + "?" for n, start in enumerate(starts * 2)]
    for question in questions:
        append_problem(path, Problem("", question, "-x + 1"))
    assert [(p.question, p.answer) for p in load_problems(path)] == [(q.strip(), "-x + 1") for q in questions]
    cells = [cell for row in csv.reader(io.StringIO(path.read_text("utf-8"))) for cell in row]
    assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in cells)


@pytest.mark.parametrize(
    ("name", "data", "problem", "message"),
    [
        ("d.csv", b"id,question,answer\na,One  or two?,1\n", Problem("", "One or two? ", "2"), "duplicate.*`a`"),
        ("d.csv", b"id,question,answer\na,One?,1\n", Problem("a", "Two?", "2"), "already has this id"),
        ("d.csv", "question,answer\nÜber?,1\n".encode("cp1252"), Problem("", "√4?", "2"), "Save it as UTF-8"),
        ("d.csv", b'question,answer\n"One?,1\n', NEW, "never closed"),
        ("d.jsonl", b'{"question": "One?", "answer": 1}\n{"quest', NEW, "not valid JSON"),
        ("d.jsonl", b'{"question": ["One?"], "answer": [1]}\n', NEW, "cannot hold the problem"),
        ("d.jsonl", b"", Problem("", "Two?", "n/a"), "the answer `n/a` is not a value"),
        ("d.json", b'[{"question": "One?", "answer": 1}]', NEW, "only to a JSON Lines, CSV or TSV"),
    ],
)
def test_a_refusal_leaves_the_file_as_it_was(tmp_path, name, data, problem, message):
    path = tmp_path / name
    path.write_bytes(data)
    with pytest.raises(HarnessError, match=message):
        append_problem(path, problem)
    assert path.read_bytes() == data and list(tmp_path.iterdir()) == [path]


def test_additions_at_once_are_all_kept(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: append_problem(tmp_path / "d.csv", Problem("", f"{n}?", str(n))), range(4)))
    assert sorted(problem.answer for problem in load_problems(tmp_path / "d.csv")) == ["0", "1", "2", "3"]
