"""The worker processes of a user's agent, each with an endpoint of its own. They are reused where that is safe."""

import sys
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.agents.endpoint import Endpoint
from harness.agents.task import Task
from harness.agents.visit import Visit
from harness.child import Child, ChildDied
from harness.errors import HarnessError
from harness.suite.agent import wait_until_loaded


@dataclass(frozen=True)
class Setup:
    """`table` is the suite's [agent], and `name` the agent's in it. `must_set` are an object's attributes."""

    name: str
    table: Mapping[str, Any]
    must_set: Collection[str]
    folder: Path
    key_variables: Collection[str]


@dataclass(frozen=True)
class Answer:
    """A worker's answer to a task: a reply, the turn limit, or a fault of the agent."""

    reply: str | None = None
    turn_limit: bool = False
    fault: str | None = None
    traceback: str = ""
    is_setup: bool = False
    reusable: bool = False


class Host:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self.endpoint = Endpoint()
        self.child = Child("harness.agents.worker", cwd=setup.folder)
        self.reusable = False
        self.own_turn_limit: int | None = None
        self._only_variant: tuple[str, str, str | None] | None = None

    def load(self, task: Task) -> None:
        setup = self._setup
        self._send(
            task, table=setup.table, must_set=setup.must_set, key_variables=setup.key_variables, sys_path=sys.path
        )
        loaded = wait_until_loaded(self.child, setup.name)
        self.own_turn_limit = loaded["own_turn_limit"]
        # A module that read HARNESS_PROMPT or the like when it was imported would keep them.
        if loaded["reads_variant"] and (setup.table["function"] or setup.table["object"]):
            self._only_variant = _variant_of(task)

    def can_take(self, task: Task) -> bool:
        return self._only_variant in (None, _variant_of(task))

    def ask(self, task: Task, visit: Visit) -> Answer:
        self._send(task)
        answer = self._wait(visit)
        self.reusable = answer.reusable
        return answer

    def close(self) -> None:
        self.child.close()
        self.endpoint.close()

    def _send(self, task: Task, **more: Any) -> None:
        self.child.send({"task": task._replace(url=self.endpoint.url), **more})

    def _wait(self, visit: Visit) -> Answer:
        """The clock stops while the agent waits for the API."""
        limit = self._setup.table["timeout"]
        deadline = time.monotonic() + limit - visit.calls.waited
        while (left := deadline + visit.calls.waited - time.monotonic()) > 0:
            try:
                return Answer(**self.child.receive(max(left, 0.05)))
            except TimeoutError:
                continue
            except ChildDied as error:
                return Answer(fault=f"stopped: {error}", is_setup=error.was_killed)
        return Answer(fault=f"timed out after {limit:g} s of its own time ([agent] timeout)", is_setup=True)


def _variant_of(task: Task) -> tuple[str, str, str | None]:
    return task.prompt, task.model, task.effort


class Hosts:
    """Safe to share between threads."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._idle: list[Host] = []
        self._all: set[Host] = set()
        self._lock = threading.Lock()

    @contextmanager
    def lend(self, task: Task, visit: Visit) -> Iterator[Host]:
        """A host for the episode that begins with this task. Its endpoint leads to the visit for that long."""
        host = self._take_idle(task) or self._start(task)
        if self._setup.table["command"]:
            host.endpoint.renew_address()  # so that a process left over from the last episode reaches nothing
        host.endpoint.visit = visit
        try:
            yield host
        finally:
            host.endpoint.visit = None
            self._give_back(host)
            visit.end()

    def close(self) -> None:
        for host in list(self._all):
            self._retire(host)

    def _take_idle(self, task: Task) -> Host | None:
        with self._lock:
            for host in self._idle:
                if host.can_take(task):
                    self._idle.remove(host)
                    return host
        return None

    def _start(self, task: Task) -> Host:
        with self._lock:
            host = Host(self._setup)
            self._all.add(host)
        try:
            host.load(task)
        except HarnessError:
            self._retire(host)
            raise
        return host

    def _give_back(self, host: Host) -> None:
        if host.reusable:
            with self._lock:
                self._idle.append(host)
        else:
            self._retire(host)

    def _retire(self, host: Host) -> None:
        with self._lock:
            if host not in self._all:
                return
            self._all.remove(host)
        host.close()
