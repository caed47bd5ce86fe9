"""The process in which a user's agent runs, one episode at a time."""

import asyncio
import http.client
import inspect
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness.agents.loop import Agent, TurnLimitReached
from harness.child import serve
from harness.references import resolve

Task = dict[str, Any]  # question, model, effort, prompt, max_turns, url
_POOL_THREADS = ("ThreadPoolExecutor", "asyncio_", "AnyIO")


class AgentFailed(Exception):
    pass


class Worker:
    """The first message says which agent to load. Each later one is a task."""

    def __init__(self) -> None:
        self._solve: Callable[[Task], str] | None = None

    def __call__(self, message: dict[str, Any]) -> dict[str, Any]:
        threads = set(threading.enumerate())
        try:
            if self._solve is None:
                self._solve = _load(message)
                return {"reads_variant": _reads_variant()}
            _export(message)
            reply: dict[str, Any] = {"reply": self._solve(message)}
        except TurnLimitReached:
            reply = {"turn_limit": True}
        except AgentFailed as error:
            reply = {"fault": str(error)}
        except BaseException as error:
            # The first frames are the harness's own.
            frames = [f for f in traceback.extract_tb(error.__traceback__) if not _is_plumbing(f.filename)]
            lines = [*traceback.format_list(frames[-12:]), *traceback.format_exception_only(error)]
            heading = "Traceback:\n" if frames else ""
            reply = {"fault": f"raised {type(error).__name__}", "traceback": heading + "".join(lines).rstrip()}
        # A thread that outlives its episode could call the API in the next one.
        strays = [t for t in set(threading.enumerate()) - threads if not t.name.startswith(_POOL_THREADS)]
        return reply | {"reusable": not strays}


def _is_plumbing(filename: str) -> bool:
    return filename.startswith((str(Path(__file__).parent.parent), "<frozen")) or "importlib" in filename


def _reads_variant() -> bool:
    """Whether any of the user's modules names a HARNESS_ variable, and so may have read it on import."""
    files = (getattr(module, "__dict__", {}).get("__file__") or "" for module in list(sys.modules.values()))
    libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
    own = [f for f in files if f.endswith(".py") and not f.startswith(libraries) and not _is_plumbing(f)]
    return any(b"HARNESS_" in Path(file).read_bytes() for file in own if os.path.exists(file))


def _export(task: Task) -> None:
    os.environ.update(HARNESS_MODEL=task["model"], HARNESS_PROMPT=task["prompt"], OPENAI_BASE_URL=task["url"])
    os.environ.pop("HARNESS_EFFORT", None)
    if task["effort"] is not None:
        os.environ["HARNESS_EFFORT"] = task["effort"]


def _load(agent: dict[str, Any]) -> Callable[[Task], str]:
    _export(agent["task"])
    sys.path += [entry for entry in agent["sys_path"] if entry not in sys.path]
    if agent["command"]:
        return _command(agent["command"])
    if agent["function"]:
        return _function(resolve(agent["function"], Path.cwd()))
    schemas = json.loads(Path(agent["schemas"]).read_bytes()) if agent["schemas"] else None
    return _tools(resolve(agent["tools"], Path.cwd()), schemas)


def _command(command: list[str]) -> Callable[[Task], str]:
    if not shutil.which(command[0]):
        raise AgentFailed(f"there is no program `{command[0]}`")

    def solve(task: Task) -> str:
        # A file, not a pipe: a process that the agent leaves running would hold a pipe open.
        with tempfile.TemporaryFile() as output:
            status = subprocess.run(command, input=task["question"].encode(errors="replace"), stdout=output).returncode
            if status:
                raise AgentFailed(f"ended with status {status}")
            output.seek(0)
            return output.read().decode(errors="replace").strip()

    return solve


def _function(function: Callable[..., Any]) -> Callable[[Task], str]:
    parameters = list(inspect.signature(function).parameters.values())
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    accepted = [n for n in ("model", "effort", "prompt") if takes_any or n in [p.name for p in parameters[1:]]]
    runner = asyncio.Runner()  # one loop for good: a client built at import is tied to the first that it meets

    async def finish(reply: Any) -> Any:
        try:
            return await reply
        finally:
            for straggler in asyncio.all_tasks() - {asyncio.current_task()}:
                straggler.cancel()

    def solve(task: Task) -> str:
        reply = function(task["question"], **{name: task[name] for name in accepted})
        if inspect.isawaitable(reply):
            reply = runner.run(finish(reply))
        if not isinstance(reply, str | int | float):
            raise AgentFailed(f"returned {type(reply).__name__}, not the reply as text")
        return str(reply)

    return solve


def _tools(tools: Any, schemas: list[dict[str, Any]] | None) -> Callable[[Task], str]:
    if isinstance(tools, str) or not isinstance(tools, Iterable):
        raise AgentFailed(f"it is a {type(tools).__name__}, and `tools` must name a list or a dict of functions")
    named = tools if isinstance(tools, Mapping) else {tool.__name__: tool for tool in tools}
    agent = Agent("harness", tools=named, tool_schemas=schemas, client=_post)
    for name in {schema.get("name") for schema in agent.tool_schemas} - named.keys():
        raise AgentFailed(f"the schema `{name}` belongs to none of the tools: {', '.join(named)}")

    def solve(task: Task) -> str:
        agent.system_prompt, agent.model = task["prompt"], task["model"]
        agent.reasoning_effort, agent.max_turns = task["effort"], task["max_turns"]
        return agent.run(task["question"])[1]

    return solve


def _post(request: dict[str, Any]) -> Any:
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    connection = http.client.HTTPConnection(url.netloc)
    try:
        connection.request("POST", f"{url.path}/responses", json.dumps(request).encode())
        return json.load(connection.getresponse())
    finally:
        connection.close()


if __name__ == "__main__":
    serve(Worker())
