import subprocess
import sys

import pytest

from tests.project import sums
from tests.test_decisions import solver


def run_pytest(*arguments):
    return subprocess.run([sys.executable, "-m", "pytest", "-q", *arguments], capture_output=True, text=True).stdout


@pytest.fixture
def regressed(project, server):
    server.model = solver
    project.write(sums(12), tables='[prompts]\na = "Be careful."\nb = "Go."').run("record", "--out", "base")
    return project.write(sums(12), tables='[prompts]\na = "Be careless."\nb = "Go."')


def test_stale_episodes_fail_and_nothing_is_recorded(regressed, server):
    output = run_pytest("--harness", "harness.toml", "-k", "p3 or gate")
    assert "2 failed, 2 passed, 22 deselected" in output
    assert "Not scored (stale): the prompt changed, `careful` -> `careless`" in output
    assert len(server.requests) == 24


def test_it_records_when_asked_and_gates_under_xdist(regressed, server):
    output = run_pytest("--harness=harness.toml", "--harness-record", "--harness-baseline=base", "-n2")
    assert "1 failed, 25 passed" in output
    assert "gate[m-a]" in output
    assert "10 broke: p1, p2, p3" in output
    assert len(server.requests) == 36


def test_a_project_that_does_not_ask_gets_no_tests_and_no_imports(project):
    project.write().file(
        "test_it.py",
        "import sys\ndef test_it():\n"
        "    assert sorted(m for m in sys.modules if m.startswith('harness')) == ['harness', 'harness.pytest_plugin']",
    )
    assert "1 passed in" in run_pytest()


def test_a_toml_file_is_taken_as_a_suite_only_if_it_is_one(project):
    project.file("other.toml", project.write().read("harness.toml"))
    project.file("ruff.toml", "line-length = 100")
    output = run_pytest("--collect-only", "other.toml", "ruff.toml")
    assert "other.toml::gate[m-default]" in output
    assert "ruff.toml" not in output
