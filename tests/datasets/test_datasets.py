import csv
import datetime
import io
import json
import random
import re
from fractions import Fraction

import openpyxl
import pytest
import sympy
from sympy.parsing.sympy_parser import implicit_multiplication, parse_expr, standard_transformations

from harness import HarnessError, grade, load_problems
from tests.shared import DATA, ROOT, needs_data

ROWS = [
    ["a", 'Half of 1, "exactly"?', "1/2"],
    ["b", "A long one,\nin two lines", "123456789012345678901"],
    ["007", "Größe?", "2.5"],
]
COMMITTED = {
    "quadratics": ["quadratics"],
    "chains": ["chains"],
    "systems": ["systems"],
    "word-problems": ["word-problems"],
    "follow-ups": ["follow-ups"],
    "short-chains": ["chains", "--count", 24, "--seed", 2, "--difficulty", "1-4"],
}


def triples(path):
    return [[problem.id, problem.question, problem.answer] for problem in load_problems(path)]


def answers(project, name, text):
    return [problem.answer for problem in load_problems(project.file(name, text))]


def workbook(project, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(project.folder / "d.xlsx")
    return project.folder / "d.xlsx"


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_tables_as_people_save_them(project, delimiter, encoding):
    text = io.StringIO()
    header = [" ID", "Problem ", "Final Answer"]
    csv.writer(text, delimiter=delimiter).writerows(
        [["Week 3"], [], header, *ROWS[:2], ["", "", ""], header, ROWS[2], ["Total", "", "3"]]
    )
    path = project.folder / "d.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    assert triples(path) == ROWS


def test_every_format_gives_the_same_problems(project):
    records = [dict(zip(("id", "question", "answer"), row, strict=True)) for row in ROWS]
    for name, text in {
        "d.jsonl": "\n\n".join(map(json.dumps, records)),
        "d.json": json.dumps(records, indent=2),
        "pasted.jsonl": "```json\n// From a chat\n" + "\n".join(map(json.dumps, records)) + "\n```\n",
        "wrapped.json": json.dumps({"version": 1, "problems": records}),
    }.items():
        assert triples(project.file(name, text)) == ROWS
    assert (
        triples(
            workbook(
                project,
                [["Notes"]],
                [["Title"], [], [None, "id", "question", "answer"], *([None, *row] for row in ROWS)],
            )
        )
        == ROWS
    )


def test_numbers_keep_their_meaning(project):
    assert answers(project, "a.csv", 'question,answer\na,"2,125"\nb,1.500\nc,1 000\nd,$5\ne,−3') == [
        "2125",
        "1.5",
        "1000",
        "5",
        "-3",
    ]
    assert answers(project, "b.csv", "question;answer\na;2,125\nb;2,5\nc;1.500\nd;1.234,5") == [
        "2.125",
        "2.5",
        "1500",
        "1234.5",
    ]
    lines = [
        f'{{"question": "{n}", "answer": {n}}}'
        for n in ("123456789012345678901234567890", "0.1234567890123456789", "0", "51.0")
    ]
    assert answers(project, "c.jsonl", "\n".join(lines)) == [
        "123456789012345678901234567890",
        "0.1234567890123456789",
        "0",
        "51",
    ]
    assert [
        p.answer for p in load_problems(workbook(project, [["question", "answer"], ["a", 0.1 + 0.2], ["b", 42.0]]))
    ] == ["0.3", "42"]


@pytest.mark.parametrize(
    ("cell", "words"), [(datetime.date(2026, 1, 2), "is the date"), (1.2345678901234567e20, "more digits than")]
)
def test_what_a_spreadsheet_has_mangled_is_refused(project, cell, words):
    with pytest.raises(HarnessError, match=rf"d\.xlsx:2: the answer .*{words}"):
        load_problems(workbook(project, [["question", "answer"], ["a", cell]]))


def test_ids_survive_new_rows_and_a_new_order(project):
    before = triples(project.file("a.csv", "question,answer\nOne?,1\nTwo?,2\n"))
    after = triples(project.file("b.csv", "question,answer\nNew?,3\nTwo?,2\nOne?,1\n"))
    assert after[1:] == before[::-1]


GOOD = '{"id": "a", "question": "q", "answer": 1}\n'


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("d.jsonl", GOOD * 2, "d.jsonl:2: the id `a` is a duplicate of line 1"),
        ("d.jsonl", GOOD + '\n{"question": "r"}', "d.jsonl:3: the answer is missing"),
        ("d.jsonl", GOOD + '{"answer": 1}', "d.jsonl:2: the question is missing"),
        ("d.jsonl", GOOD + '{"question": "r"\n' + GOOD, "d.jsonl:2: not valid JSON"),
        ("d.jsonl", GOOD + "[1]", "d.jsonl:2: a problem must be a JSON object"),
        ("d.json", f'[\n{GOOD},\n{{"question": "r", "answer": NaN}}]', "d.json:4: the answer `nan` is not a value"),
        ("d.json", f"[{GOOD}]\n[{GOOD}]", "d.json:3: not valid JSON"),
        ("d.json", "[" * 100_000, "nested too deeply"),
        ("d.jsonl", "", "holds no problems"),
        ("d.csv", "question,answer\nq,2,125", "d.csv:2: this row has 3 cells"),
        ("d.csv", 'question,answer\n"two\nlines",1\nq,', "d.csv:4: the answer is missing"),
        ("d.csv", 'question,answer\nq,"1\nr,2\ns,3\n', "d.csv:2: a quote is opened and never closed"),
        ("d.csv", "question,answer\nq,1.23457E+18", "has lost digits"),
        ("d.csv", "question,answer\nq,2-Jan", "is the date"),
        ("d.csv", "question,answer,Answer\nq,1,2", "two columns are named"),
        ("d.csv", "Frage,Wert\nq,1", "found no header with the columns `question` and `answer`"),
        ("d.csv", "question,answer,solution\nq,1,2 +* 3", "d.csv:2: the solution `2 +* 3` is unreadable"),
        ("d.csv", "question,answer,solution\nq,1,__import__('os').mkdir('ran')", "is unreadable"),
        ("d.csv", "question,answer,solution\nq,1,9**9**9", "too large"),
        ("d.csv", "question,answer,solution\nq,1," + "(" * 500 + "1" + ")" * 500, "nested more than 200 deep"),
        ("d.csv", "question,answer\n" + "q" * 200_000 + ",1", "longer than 100,000 characters"),
        ("d.csv", "question;answer\nq;2,3\nr;0.5\ns;70,000", "d.csv:4: the answer 70,000 is ambiguous"),
        ("d.csv", "question,a,b,solution\nAdd them,2,3,2+3", "d.csv:2: the answer is missing"),
        ("d.jsonl", '{"prompt": "Solve:", "input": "2+2", "answer": 4}', "either of `prompt` and `input`"),
        ("d.xlsx", "not a workbook", "not a readable xlsx"),
    ],
    ids=lambda value: value[:25],
)
def test_a_fault_is_reported_with_its_place(project, name, text, words):
    project.file(name, text)
    assert words in project.run("problems", name, code=2)
    assert not (project.folder / "ran").exists()


def test_a_solution_that_misses_its_answer_is_warned_of(project):
    project.file("d.csv", "id,question,answer,solution\na,q,5,2 + 2\nb,r,4,2 + 2")
    assert (
        project.raw("problems", "d.csv").stderr.strip().endswith("does not reach the answer, and will not be used: a")
    )


def test_solutions_have_the_value_that_arithmetic_gives(project):
    rng = random.Random(1)

    def expression(depth):
        if depth == 0:
            return str(rng.choice([rng.randint(1, 999), rng.randint(1, 999) / 8]))
        return (
            f"({rng.choice(['', '-'])}{expression(depth - 1)} {rng.choice('+-*/')} {expression(rng.randrange(depth))})"
        )

    texts = [expression(rng.randint(1, 5)) for _ in range(200)]
    lines = [
        {"id": n, "question": "q", "answer": str(sympy.sympify(text, rational=True)), "solution": text}
        for n, text in enumerate(texts)
    ]
    assert project.write(lines).raw("problems", "data.jsonl").stderr == ""


@needs_data
@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("gsm8k_test.jsonl", 1319, {"answer": "18", "solution": "(16-3-4)*2"}),
        ("SVAMP.json", 1000, {"id": "chal-1", "answer": "51", "solution": "( 76.0 - 25.0 )", "tags": ["Subtraction"]}),
        (
            "math500_test.jsonl",
            500,
            {"answer": r"\left( 3, \frac{\pi}{2} \right)", "difficulty": 2, "tags": ["Precalculus"]},
        ),
        ("mgsm_de.tsv", 250, {"answer": "18"}),
    ],
)
@pytest.mark.slow
def test_public_datasets_load_as_published(project, name, count, first):
    problems = load_problems(DATA / "datasets" / name)
    assert len(problems) == count
    assert first.items() <= problems[0].to_dict().items()
    assert [
        p.answer for p in problems if not grade(rf"So it is $\boxed{{{p.answer}}}$.", p.answer, p.question).correct
    ] == []
    project.file("again.jsonl", project.raw("problems", DATA / "datasets" / name).stdout)
    assert load_problems("again.jsonl") == problems


@needs_data
@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("aime_hf.arrow", 30, {"answer": "204", "difficulty": 2}),
        ("aqua_test.json", 254, {"answer": "A"}),
        ("cmath.jsonl", 600, {"answer": "9"}),
        ("imo_answerbench_v2.csv", 400, {"id": "imo-bench-algebra-001", "answer": "3"}),
        ("minerva.jsonl", 272, {"answer": "1.6"}),
        ("olympiadbench.jsonl", 675, {"id": "1606", "answer": ["2"]}),
    ],
)
@pytest.mark.slow
def test_more_public_datasets_load_as_published(project, name, count, first):
    if name.endswith(".arrow"):
        pytest.importorskip("pyarrow")
    problems = load_problems(DATA / "datasets" / name)
    assert len(problems) == count
    assert first.items() <= problems[0].to_dict().items()
    assert all(choice in problem.question for problem in problems for choice in problem.choices or [])
    project.file("again.jsonl", project.raw("problems", DATA / "datasets" / name).stdout)
    assert load_problems("again.jsonl") == problems


def generated(project, *arguments):
    return [json.loads(line) for line in project.raw("generate", *arguments).stdout.splitlines()]


def exact(text):
    rules = (*standard_transformations, implicit_multiplication, sympy.parsing.sympy_parser.rationalize)
    return parse_expr(text.replace("²", "**2").replace("^", "**"), {"i": sympy.I}, rules)


def listed(value):
    return value if isinstance(value, list) else [value]


def equations(question):
    return [
        exact(left) - exact(right)
        for left, right in re.findall(r"(?<![a-z])(-?\d*[xyz][-+ \dxyz²^]*) = ([-+ \dxyz²^]*[\dx²])", question)
    ]


def worded_value(question):
    """A chain in words, read afresh from its wording."""
    if question.startswith("Add up"):
        return sum(int(a) * int(b) for a, b in re.findall(r"(\d+) times (\d+)", question))
    value = None
    for clause in re.split(r"then ", question.lower()):
        numbers = [Fraction(number) for number in re.findall(r"\d+", clause)]
        a, b = (value, *numbers) if value is not None else numbers[::-1] if "from" in clause else numbers
        words = {"add|sum|increase": a + b, "subtract|take|decrease": a - b, "multiply|product": a * b, "divide": a / b}
        value = next(result for pattern, result in words.items() if re.search(pattern, clause))
    return value


@pytest.mark.parametrize("family", ["quadratics", "chains", "systems", "word-problems"])
@pytest.mark.slow
def test_generated_answers_are_right_by_sympy(project, family):
    problems = generated(project, family, "--count", 60, "--seed", 5)
    assert len({p["question"] for p in problems}) == 60
    assert {p["difficulty"] for p in problems} == set(range(1, 11))
    for problem in problems:
        question = problem["question"]
        values = [exact(answer.rpartition("= ")[2]) for answer in listed(problem["answer"])]
        for value, solution in zip(values, listed(problem["solution"]), strict=True):
            assert abs(sympy.N(value - exact(solution), 60)) < 1e-40, problem
        if family == "quadratics":
            (polynomial,) = equations(question)
            assert all(sympy.expand(polynomial.subs("x", value)) == 0 for value in values), problem
            assert len(set(values)) == (2 if sympy.discriminant(polynomial) else 1), problem
        elif family == "systems":
            assert sympy.solve(equations(question)) == dict(zip(sympy.symbols("x y z"), values, strict=False)), problem
        elif family == "chains":
            written = "expression" in problem["tags"]
            assert values == [exact(re.search(r"[(\d].*[\d)]", question)[0]) if written else worded_value(question)], (
                problem
            )
        else:
            assert set(re.findall(r"\d+", problem["solution"])) <= {"1", "100", *re.findall(r"\d+", question)}, problem


def followed_up(question, answers):
    """A follow-up's value, read afresh from its wording."""
    numbers = [Fraction(number) for number in re.findall(r"\d+", question)]
    ordinals = ["first", "second", "third", "fourth"]
    named = [answer for ordinal, answer in zip(ordinals, answers, strict=False) if f"your {ordinal}" in question]
    if question.startswith("Go back"):
        return named[0] * numbers[0]
    a, *others = [*answers[-1:], *named, *numbers]
    if "double" in question:
        return 2 * a
    if "then divide" in question:
        return (a + others[0]) / others[1]
    (b,) = others
    words = {"Add|plus": a + b, "away": a - b, "times|crate|Multiply": a * b, "divided": a / b}
    return next(value for pattern, value in words.items() if re.search(pattern, question))


def test_each_follow_up_is_right_and_needs_an_earlier_answer(project):
    problems = generated(project, "follow-ups", "--count", 60, "--seed", 5)
    assert {len(problem["turns"]) for problem in problems} == {2, 3, 4, 5, 6}
    for problem in problems:
        answers = []
        for turn in problem["turns"]:
            answer = Fraction(turn["answer"])
            assert answer == exact(turn["solution"]) == followed_up(turn["question"], answers), problem
            assert answer not in answers
            assert not answers or any(str(earlier) in turn["solution"].replace("(", "").split() for earlier in answers)
            answers.append(answer)
    assert project.write(problems).raw("problems", "data.jsonl").stderr == ""


@pytest.mark.slow
def test_generators_cover_their_kinds(project):
    tags = {tag for problem in generated(project, "quadratics") for tag in problem["tags"]}
    assert tags >= {
        "rearranged",
        *(f"{kind}-roots" for kind in ("integer", "rational", "irrational", "repeated", "complex")),
    }
    assert {len(re.findall(r" [-+*/] ", p["solution"])) for p in generated(project, "chains")} >= {1, 30}
    assert generated(project, "chains", "--seed", 3) != generated(project, "chains", "--seed", 4)
    assert "ran out of distinct problems" in project.run(
        "generate", "quadratics", "--difficulty", 1, "--count", 20_000, code=2
    )


def test_the_projects_own_problems_are_what_their_commands_make(project):
    levels = {"chains": "1-4", "word-problems": "1-3", "quadratics": "1-3"}
    options = ["--count", 12, "--seed", 30, "--difficulty"]
    parts = [project.raw("generate", family, *options, level).stdout_bytes for family, level in levels.items()]
    assert b"".join(parts) == (ROOT / "datasets/mixed.jsonl").read_bytes()


@pytest.mark.parametrize("name", COMMITTED)
def test_committed_datasets_are_what_their_commands_make(project, name):
    assert project.raw("generate", *COMMITTED[name]).stdout_bytes == (ROOT / "datasets" / f"{name}.jsonl").read_bytes()
