import json
import subprocess
import sys
import time
from contextlib import ExitStack

from tests.project import sums
from tests.server import call, script


def test_a_cluster_that_loses_a_worker_gives_the_local_results(project, server):
    server.model, server.latency = script(call("sum_numbers", a=1, b=100), "101"), 0.05
    project.write(sums(160), "concurrency = 4")
    address_file = project.folder / "scheduler.json"
    with ExitStack() as stack:

        def start(role, *options):
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1", "--no-dashboard"]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = stack.enter_context(
                subprocess.Popen(
                    [*command, "--dashboard-address", "127.0.0.1:0", "--scheduler-file", address_file, *options],
                    **quiet,
                )
            )
            stack.callback(process.kill)
            return process

        def wait_for(condition):
            deadline = time.monotonic() + 120
            while not condition():
                assert time.monotonic() < deadline
                time.sleep(0.02)

        start("scheduler", "--port", "0")
        wait_for(lambda: address_file.exists() and address_file.read_text().endswith("}"))
        address = json.loads(address_file.read_text())["address"]
        workers = [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        with project.start("record", "--scheduler", address, "--out", "cluster") as recording:
            wait_for(lambda: server.in_flight > 4)  # more than one worker's share: both are at work
            workers[0].kill()
            assert len(server.requests) < 320
            assert recording.wait(180) == 0, recording.stdout.read()
        assert 320 <= len(server.requests) <= 324
        project.run("replay", "--scheduler", address, "--out", "replayed")
    project.run("replay")
    assert (
        project.read("cluster/results.jsonl")
        == project.read("replayed/results.jsonl")
        == project.read("reports/latest/results.jsonl")
    )
