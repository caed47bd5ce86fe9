"""Running a user's agent: reusable worker processes, each with an endpoint of its own."""

import os
import sys
import threading
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from harness.agents.endpoint import Endpoint
from harness.agents.task import Task
from harness.agents.visit import Visit
from harness.child import Child, ChildDied
from harness.errors import EpisodeError, HarnessError

_DUMMY_KEY = "harness-dummy-key"
_LOAD_LIMIT_S = 120


class _Host:
    def __init__(self, variant: object, env: Mapping[str, str], folder: Path) -> None:
        self.variant = variant
        self.endpoint = Endpoint()
        self.child = Child("harness.agents.worker", env, folder)

    def close(self) -> None:
        self.child.close()
        self.endpoint.close()


class HostedAgent:
    """`agent` is the suite's [agent] table. `key_variables` name the keys that it must not see."""

    def __init__(self, agent: Mapping[str, Any], folder: Path, key_variables: Iterable[str]) -> None:
        self._agent, self._folder = agent, folder
        self._env = {**os.environ, **dict.fromkeys(["OPENAI_API_KEY", *key_variables], _DUMMY_KEY)}
        for name in ("OPENAI_ADMIN_KEY", "OPENAI_CUSTOM_HEADERS", "OPENAI_API_BASE"):
            self._env.pop(name, None)
        bypassed = self._env.get("no_proxy") or self._env.get("NO_PROXY")
        self._env["no_proxy"] = self._env["NO_PROXY"] = ",".join(filter(None, [bypassed, "127.0.0.1"]))
        self._idle: list[_Host] = []
        self._hosts: set[_Host] = set()
        self._lock = threading.Lock()

    def run(self, question: str, prompt: str, visit: Visit) -> str | None:
        """The agent's reply, or None if it reached the turn limit."""
        task = Task(question, visit.model, visit.effort, prompt, visit.max_turns, url="")
        host = self._take_host(task)
        if self._agent["command"]:
            host.endpoint.renew_address()
        host.endpoint.visit = visit
        host.child.send({"task": task._replace(url=host.endpoint.url)})
        answer = self._wait(host, visit)
        host.endpoint.visit = None
        output = host.child.output()
        if answer.get("reusable"):
            with self._lock:
                self._idle.append(host)
        else:
            self._retire(host)
        visit.end()

        if visit.session.error:  # whatever the agent made of it
            raise visit.session.error
        if visit.hit_turn_limit or answer.get("turn_limit"):
            return None
        refusals = [f"The harness refused {request}." for request in dict.fromkeys(visit.refused)]
        if "fault" in answer:
            advice = "If the model's turns so far brought this on, `record --fresh` draws new ones." * bool(
                visit.session.played
            )
            detail = "\n".join(filter(None, [*refusals, output, answer.get("traceback"), advice]))
            raise EpisodeError("agent_error", f"the agent {answer['fault']}", detail)
        if not visit.session.played:
            advice = "It must take its address from OPENAI_BASE_URL: a hard-coded one goes round the harness."
            raise EpisodeError(
                "agent_error", "the agent made no call through the harness", "\n".join([*refusals, advice])
            )
        return str(answer["reply"])

    def close(self) -> None:
        for host in list(self._hosts):
            self._retire(host)

    def _wait(self, host: _Host, visit: Visit) -> dict[str, Any]:
        started, limit = time.monotonic(), self._agent["timeout"]
        while (left := limit + visit.waited - (time.monotonic() - started)) > 0:
            try:
                return dict(host.child.receive(max(left, 0.05)))
            except TimeoutError:
                continue
            except ChildDied as error:
                return {"fault": f"crashed: {error}"}
        return {"fault": f"timed out after {limit:g} s of its own time ([agent] timeout)"}

    def _take_host(self, task: Task) -> _Host:
        # A module may read HARNESS_PROMPT and the like when it is imported, and would keep them.
        variant = (task.prompt, task.model, task.effort) if self._agent["function"] else None
        with self._lock:
            if host := next((host for host in self._idle if host.variant in (None, variant)), None):
                self._idle.remove(host)
                return host
            host = _Host(variant, self._env, self._folder)
            self._hosts.add(host)
        host.child.send({"table": self._agent, "sys_path": sys.path, "task": task._replace(url=host.endpoint.url)})
        try:
            loaded = host.child.receive(_LOAD_LIMIT_S)
        except (TimeoutError, ChildDied) as error:
            loaded = {"fault": str(error) or f"it took more than {_LOAD_LIMIT_S} s", "traceback": host.child.output()}
        if "fault" in loaded:
            self._retire(host)
            name = self._agent["function"] or self._agent["tools"] or " ".join(self._agent["command"])
            raise HarnessError(
                f"[agent] `{name}` could not be loaded: {loaded['fault']}\n{loaded.get('traceback', '')}"
            )
        if not loaded["reads_variant"]:
            host.variant = None
        return host

    def _retire(self, host: _Host) -> None:
        with self._lock:
            if host not in self._hosts:
                return
            self._hosts.remove(host)
        host.close()
