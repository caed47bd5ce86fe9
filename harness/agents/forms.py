"""The forms that a user's agent takes, each made into a function from a task to a reply."""

import asyncio
import http.client
import inspect
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness.agents.loop import Agent
from harness.agents.task import AgentFailed, Solve, Task
from harness.references import resolve


def load_agent(table: Mapping[str, Any]) -> Solve:
    """`table` is the suite's [agent]."""
    if table["command"]:
        return _command(table["command"])
    if table["function"]:
        return _function(resolve(table["function"], Path.cwd()))
    schemas = json.loads(Path(table["schemas"]).read_bytes()) if table["schemas"] else None
    return _tools(resolve(table["tools"], Path.cwd()), schemas)


def _command(command: list[str]) -> Solve:
    if not shutil.which(command[0]):
        raise AgentFailed(f"there is no program `{command[0]}`")

    def solve(task: Task) -> str:
        # A file, not a pipe: a process that the agent leaves running would hold a pipe open.
        with tempfile.TemporaryFile() as output:
            status = subprocess.run(command, input=task.question.encode(errors="replace"), stdout=output).returncode
            if status:
                raise AgentFailed(f"ended with status {status}")
            output.seek(0)
            return output.read().decode(errors="replace").strip()

    return solve


def _function(function: Callable[..., Any]) -> Solve:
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
        reply = function(task.question, **{name: getattr(task, name) for name in accepted})
        if inspect.isawaitable(reply):
            reply = runner.run(finish(reply))
        if not isinstance(reply, str | int | float):
            raise AgentFailed(f"returned {type(reply).__name__}, not the reply as text")
        return str(reply)

    return solve


def _tools(tools: Any, schemas: list[dict[str, Any]] | None) -> Solve:
    if isinstance(tools, str) or not isinstance(tools, Iterable):
        raise AgentFailed(f"it is a {type(tools).__name__}, and `tools` must name a list or a dict of functions")
    named = tools if isinstance(tools, Mapping) else {tool.__name__: tool for tool in tools}
    agent = Agent("harness", tools=named, tool_schemas=schemas, client=_post)
    for name in {schema.get("name") for schema in agent.tool_schemas} - named.keys():
        raise AgentFailed(f"the schema `{name}` belongs to none of the tools: {', '.join(named)}")

    def solve(task: Task) -> str:
        agent.system_prompt, agent.model = task.prompt, task.model
        agent.reasoning_effort, agent.max_turns = task.effort, task.max_turns
        return agent.run(task.question)[1]

    return solve


def _post(request: dict[str, Any]) -> Any:
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    connection = http.client.HTTPConnection(url.netloc)
    try:
        connection.request("POST", f"{url.path}/responses", json.dumps(request).encode())
        return json.load(connection.getresponse())
    finally:
        connection.close()
