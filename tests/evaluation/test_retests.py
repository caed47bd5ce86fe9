"""Problems that broke are sampled again, with and without the change."""

import os
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.project import PRICE, sums
from tests.repository import commit, git, start_repository
from tests.server import error, say

OLD, NEW = '[prompts]\np = "Old."', '[prompts]\np = "New."'
GATED = ("--baseline", "main")


class Model:
    """Answers `sums`. `is_right` gets the problem's number, whether the prompt is new, and the sample's number."""

    def __init__(self, is_right):
        self.is_right, self.samples = is_right, Counter()

    def __call__(self, chat):
        number, is_new = int(chat.question.split()[2]), "New." in chat.prompt
        self.samples[number, is_new] += 1
        return [say(str(number + 100 + (not self.is_right(number, is_new, self.samples[number, is_new]))))]


@pytest.fixture
def changed(project, server):
    """Records main, and then changes the prompt."""

    def change(is_right, count=60, gate=""):
        server.model = Model(is_right)
        project.write(sums(count), model=PRICE, tables=OLD).run("record")
        start_repository(project)
        server.requests.clear()
        return project.write(sums(count), model=PRICE, tables=f"{NEW}\n[gate]\n{gate}")

    return change


def pair_of(project):
    (pair,) = project.summary()["comparison"]["comparisons"]
    return pair


def retests():
    return sorted(Path("cassettes/retests").rglob("*.json"))


def test_breaks_that_hold_fail_the_gate_and_ci_reaches_the_same_verdict(changed, server, monkeypatch):
    project = changed(lambda n, is_new, sample: not is_new or n > 3 or (n == 3 and sample > 1))
    output = project.run("record", *GATED, code=1)
    assert "2 problems certainly broke: p1, p2" in output
    pair = pair_of(project)
    assert (pair["verdict"], pair["broke"], pair["model_changed"]) == ("inconclusive", ["p1", "p2", "p3"], False)
    assert (pair["accuracy"]["new"], len(project.rows())) == (0.95, 60)
    assert len(server.requests) - 60 == len(retests()) == 2 * 8 + 2  # four rounds each, and one for the flaky problem

    project.run("record", *GATED, code=1)
    commit()
    git("clone", ".", "clone")
    os.chdir("clone")
    monkeypatch.delenv("OPENAI_API_KEY")
    project.run("replay", "--baseline", "origin/main", code=1)
    assert project.summary("clone/reports/latest")["comparison"]["comparisons"] == [pair]
    project.run("report", "reports/latest", code=1)
    assert len(server.requests) == 60 + 18

    shutil.rmtree("cassettes/retests")
    assert project.run("replay", "--baseline", "origin/main", code=3).startswith("Incomplete: retests are missing")
    project.run("replay", "--baseline", "origin/main", "--no-retest")


@pytest.mark.slow
def test_a_break_within_the_margin_is_named_and_needs_no_retest_to_pass(changed):
    project = changed(lambda n, is_new, sample: not is_new or n > 1)
    project.run("record")
    project.run("replay", *GATED)
    assert "1 problem certainly broke: p1. The gate passed." in project.run("record", *GATED)


@pytest.mark.parametrize("gate", ["strict = true", "max_certain_breaks = 0"])
@pytest.mark.parametrize(("misses", "code"), [(1, 0), (99, 1)])
@pytest.mark.slow
def test_strict_counts_only_certain_breaks(changed, gate, misses, code):
    changed(lambda n, is_new, sample: not is_new or n > 1 or sample > misses, gate=gate).run(
        "record", *GATED, code=code
    )


@pytest.mark.parametrize(("broken", "fixes_retested"), [(1, False), (3, True)])
@pytest.mark.slow
def test_certain_fixes_make_up_for_breaks_and_are_sought_only_then(changed, broken, fixes_retested):
    project = changed(lambda n, is_new, sample: n > broken if is_new else n < 59)
    project.run("record", *GATED)
    assert pair_of(project)["certainly_fixed"] == ["p59", "p60"] * fixes_retested


@pytest.mark.slow
def test_deleting_the_problems_that_broke_does_not_pass(changed):
    project = changed(lambda n, is_new, sample: not is_new or n > 3)
    assert "went or changed" in project.write(sums(60)[3:], model=PRICE, tables=NEW).run("record", *GATED, code=1)


@pytest.mark.parametrize(("lost", "code"), [(5, 0), (30, 1)])
@pytest.mark.slow
def test_a_model_that_changed_is_not_blamed_on_the_change(changed, lost, code):
    project = changed(lambda n, is_new, sample: n > lost or (not is_new and sample == 1))
    output = project.run("record", *GATED, code=code)
    pair = pair_of(project)
    assert (pair["model_changed"], pair["verdict"], pair["certainly_broke"]) == (True, "inconclusive", [])
    assert "The model changed" in output and "egress" not in output.partition("95% interval")[0]


@pytest.mark.slow
def test_luck_in_the_baselines_recordings_is_no_change_of_model(changed):
    rng = random.Random(1)
    luck = {(n, sample): rng.random() < 0.3 for n in range(61) for sample in range(30)}
    project = changed(lambda n, is_new, sample: not is_new and luck[n, sample])
    assert project.run("record", *GATED, code=1).count("Regressed") == 1
    assert not pair_of(project)["model_changed"]


@pytest.mark.slow
def test_a_plain_regression_retests_only_some_of_its_breaks(changed, server):
    project = changed(lambda n, is_new, sample: not is_new)
    project.run("record", *GATED, "--until-decided", code=1)
    assert (len(pair_of(project)["certainly_broke"]), len(server.requests)) == (20, 20 + 20 * 10)
    project.run("replay", *GATED, "--until-decided", code=1)


@pytest.mark.slow
def test_a_retired_model_leaves_the_new_side_to_show_that_a_problem_is_flaky(changed, server):
    project = changed(lambda n, is_new, sample: not is_new or n > 3 or sample > 1)
    model = server.model
    server.model = lambda chat: model(chat) if "New." in chat.prompt else error(404, "No such model", "model_not_found")
    project.run("record", *GATED)
    project.run("replay", *GATED)


@pytest.mark.slow
def test_retests_keep_to_the_budget_and_show_in_a_dry_run(changed, server):
    project = changed(lambda n, is_new, sample: not is_new or n > 3)
    assert "retested" in project.run("record", *GATED, "--dry-run")
    project.run("record", *GATED, "--no-retest")
    assert "up to 24 episodes" in project.run("record", *GATED, "--dry-run")
    assert (len(server.requests), retests()) == (60, [])
    assert "budget" in project.run("record", *GATED, "--budget", "0.005", "--concurrency", "1", code=3)
    assert len(server.requests) == 62
    project.run("record", *GATED, code=1)
    assert len(server.requests) == 60 + 24


@pytest.mark.parametrize("command", [("record", *GATED), ("prune", "--delete")])
@pytest.mark.slow
def test_retests_are_pruned_once_they_are_not_needed(changed, command):
    project = changed(lambda n, is_new, sample: not is_new or n > 1)
    project.run("record", *GATED)
    commit()
    project.run(*command)
    project.run("record", "--baseline", "HEAD")
    assert len(retests()) == 6
    git("branch", "--force", "main", "HEAD")
    project.run(*command)
    assert not Path("cassettes/retests").exists()


@pytest.mark.parametrize(
    ("right_samples", "calls", "code"), [({1}, 1, 0), ({2, 3, 4}, 4, 0), ({2, 4}, 5, 1), (set(), 3, 1)]
)
def test_a_required_problem_fails_when_most_of_its_samples_are_wrong(project, server, right_samples, calls, code):
    server.model = Model(lambda n, is_new, sample: n == 1 and sample in right_samples)
    project.write([sums(2)[0] | {"required": True}, sums(2)[1]]).run("record", code=code)
    assert (len(server.requests), len(project.rows())) == (calls + 1, 2)
    assert ("1 required problem: p1" in project.run("replay", code=code)) == bool(code)
    project.run("report", "reports/latest", code=code)
    shutil.rmtree("cassettes/retests", ignore_errors=True)
    project.run("replay", code=3 if calls > 1 else 0)
    project.run("replay", "--no-retest", code=int(calls > 1))


def test_a_required_problem_is_never_spared(project, server):
    server.model = Model(lambda n, is_new, sample: n <= 75)
    problems = [problem | {"required": n >= 75} for n, problem in enumerate(sums(80))]
    output = project.write(problems, tables="[gate]\nmin_accuracy = 0.1").run("record", "--until-decided", code=1)
    assert "5 required problems" in output and project.summary()["spared"] > 0
