"""A cluster that cannot finish the run."""

import os
import subprocess
import sys

import pytest
from distributed import LocalCluster

from tests.project import sums


@pytest.fixture
def scheduler():
    options = {"scheduler_kwargs": {"allowed_failures": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=0, host="127.0.0.1", scheduler_port=0, **options) as cluster:
        yield cluster


def finish(process):
    output, _ = process.communicate(timeout=120)
    assert "Traceback" not in output
    return process.returncode, output


def test_a_cluster_with_no_worker_says_so_and_gives_up(project, scheduler):
    impatient = {**os.environ, "DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT": "1s"}
    code, output = finish(project.write().start("record", "--scheduler", scheduler.scheduler_address, env=impatient))
    assert (code, "Waiting up to 1 s" in output, "has no worker. Start one" in output) == (4, True, True)


def test_a_scheduler_that_goes_away_is_a_fault_of_the_cluster(project, scheduler):
    recording = project.write().start("record", "--scheduler", scheduler.scheduler_address)
    assert "has no worker" in recording.stdout.readline()
    scheduler.close()
    output, _ = recording.communicate(timeout=120)
    assert (recording.returncode, "went away" in output) == (4, True), output


def test_workers_that_die_too_often_are_a_fault_of_the_cluster(project, server, scheduler):
    address = scheduler.scheduler_address
    command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1", "--no-nanny"]
    command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as worker:
        server.model = lambda chat: worker.kill() or []
        try:
            code, output = finish(project.write(sums(1)).start("record", "--scheduler", address))
        finally:
            worker.kill()
    assert (code, "too many workers died" in output) == (4, True)
