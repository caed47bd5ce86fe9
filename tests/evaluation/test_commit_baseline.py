"""A commit as the baseline: its own suite and cassettes, graded by today's rules."""

import json
import os
import shutil

import pytest

import harness
from tests.marks import solver
from tests.project import sums
from tests.repository import commit, git, start_repository

CAREFUL, CARELESS = '[prompts]\np = "Be careful."', '[prompts]\np = "Be careless."'


@pytest.fixture
def repository(project, server):
    """Its main branch scores 100%."""
    server.model = solver
    project.write(sums(14), tables=CAREFUL).run("record")
    start_repository(project)
    return project


def pair_of(project):
    (pair,) = project.summary()["comparison"]["comparisons"]
    return pair


def test_every_command_takes_a_commit(repository, server):
    assert repository.run("replay", "--baseline", "main").startswith("Unchanged")
    repository.write(sums(14), tables=CARELESS).run("record", "--baseline", "main", "--out", "new", code=1)
    status, calls = git("status", "--porcelain"), len(server.requests)
    expected = repository.summary("new")["comparison"]["comparisons"]
    assert (expected[0]["verdict"], len(expected[0]["certainly_broke"])) == ("regressed", 10)

    repository.run("replay", "--baseline", "main", code=1)
    assert [pair_of(repository)] == expected
    repository.run("report", "new", "--baseline", "main", "--out", "reports/latest", code=1)
    assert [pair_of(repository)] == expected
    assert json.loads(repository.raw("compare", "main", "new", "--json", code=1).stdout)["comparisons"] == expected
    assert harness.replay(baseline="main").summary["comparison"]["comparisons"] == expected
    plugin = ["-q", "--rootdir=.", "-pno:cacheprovider", "--harness=harness.toml", "--harness-baseline=main", "-kgate"]
    assert pytest.main(plugin) == pytest.ExitCode.TESTS_FAILED
    assert (git("status", "--porcelain"), len(server.requests)) == (status, calls)


def test_the_suites_key_is_the_default_also_for_merged_shards(repository):
    repository.write(sums(14), 'baseline = "main"', tables=CARELESS).run("record", code=1)
    repository.run("replay", "--no-baseline")
    repository.run("replay", "--baseline", "HEAD~0", code=1)
    for shard in "12":
        repository.run("replay", "--shard", f"{shard}/2", "--out", f"s{shard}")
    assert repository.run("report", "s1", "s2", code=1).startswith("Regressed")


def test_the_commit_is_graded_by_todays_answers_and_grader(repository):
    problems = [problem | {"answer": 0} for problem in sums(14)[:7]] + sums(14)[7:]
    repository.write(problems, tables=CAREFUL).run("replay", "--baseline", "main")
    assert pair_of(repository)["accuracy"] == {"base": 0.5, "new": 0.5}
    repository.file("harsh.py", "def grade(reply, problem):\n    return False")
    repository.write(sums(14), 'grader = "harsh:grade"', tables='[prompts]\np = "Be kind."').run(
        "record", "--baseline", "main"
    )
    assert pair_of(repository)["accuracy"] == {"base": 0, "new": 0}


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda project: shutil.rmtree("cassettes"), "missing"),
        (lambda project: project.write(sums(14), tables=CARELESS), "stale"),
        (lambda project: os.remove("harness.toml"), "has no harness.toml"),
        (lambda project: os.remove("data.jsonl"), "data.jsonl"),
    ],
)
def test_a_commit_that_cannot_be_replayed_says_why_and_exits_3(repository, spoil, words):
    spoil(repository)
    commit()
    git("switch", "main")
    output = repository.run("replay", "--baseline", "change", code=3)
    assert words in output and "`change` cannot be replayed" in output and "/tmp" not in output


def test_cassettes_that_git_ignores_are_never_their_own_baseline(repository):
    git("rm", "-r", "--cached", "cassettes")
    repository.file(".gitignore", "cassettes\nreports\n")
    commit()
    assert "missing" in repository.run("replay", "--baseline", "HEAD", code=3)


def test_a_dataset_that_git_ignores_and_a_suite_in_a_subfolder_work(project, server):
    server.model = solver
    project.write(sums(3)).run("record")
    (project.folder / "evals").mkdir()
    for name in ("harness.toml", "data.jsonl", "cassettes"):
        shutil.move(name, "evals")
    project.file("evals/.gitignore", "data.jsonl\n")
    start_repository(project)
    assert project.run("replay", "evals/harness.toml", "--baseline", "main").startswith("Unchanged")


@pytest.mark.parametrize("ref", ["mian", "--output=x", "reports/baselin"])
def test_an_unknown_ref_is_an_error(repository, ref):
    assert "no such run, and unknown git ref" in repository.run("replay", f"--baseline={ref}", code=2)


def test_a_default_baseline_outside_git_is_no_pass(project):
    project.write().run("record")
    assert "git cannot read it" in project.write(top='baseline = "origin/main"').run("replay", code=2)


@pytest.mark.parametrize("filters", [("--limit", "2"), ("--effort", "low"), ("--prompt", "renamed")])
def test_filters_apply_to_both_sides(project, server, filters):
    server.model = solver
    project.write(sums(4), 'efforts = ["low", "high"]', tables=f'{CAREFUL}\nq = "Q."').run("record")
    start_repository(project)
    project.write(sums(4), 'efforts = ["low", "high"]', tables=f'{CAREFUL}\nrenamed = "Q."')
    assert project.run("record", "--baseline", "main", *filters).startswith("Unchanged")
