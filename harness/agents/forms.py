"""The forms that a user's agent takes, each made into a function from a task to a reply."""

import http.client
import inspect
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness.agents.awaiting import finished
from harness.agents.loop import Agent
from harness.agents.objects import AgentObject
from harness.agents.task import AgentFailed, History, Message, Solve, Task, reply_as_text
from harness.models import PROTOCOLS
from harness.references import resolve


def load_agent(table: Mapping[str, Any], must_set: Collection[str]) -> Solve:
    """`table` is the suite's [agent]. `must_set` names the attributes that an object needs."""
    if table["command"]:
        return _command(table["command"], table["follow_ups"])
    if table["function"]:
        return _function(resolve(table["function"], Path.cwd()), table["follow_ups"])
    if table["object"]:
        return AgentObject(resolve(table["object"], Path.cwd()), must_set)
    schemas = _schemas(table["schemas"]) if table["schemas"] else None
    return _tools(resolve(table["tools"], Path.cwd()), schemas)


def _command(command: list[str], follow_ups: bool) -> Solve:
    if not shutil.which(command[0]):
        raise AgentFailed(f"there is no program `{command[0]}`")
    history = History()

    def solve(task: Task) -> str:
        with _history_file(history.before(task)) if follow_ups else nullcontext():
            reply = _output_of(command, task.question)
        history.add(task, reply)
        return reply

    return solve


@contextmanager
def _history_file(messages: list[Message]) -> Iterator[None]:
    """A file, since a history may be longer than a variable can be."""
    with tempfile.TemporaryDirectory(prefix="harness-") as folder:
        path = Path(folder, "history.json")
        path.write_text(json.dumps(messages))
        os.environ["HARNESS_HISTORY"] = str(path)
        yield


def _output_of(command: list[str], question: str) -> str:
    # A file, not a pipe: a process that the agent leaves running would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        status = subprocess.run(command, input=question.encode(errors="replace"), stdout=output).returncode
        if status:
            raise AgentFailed(f"ended with status {status}", is_setup=status < 0 or status in (126, 127))
        output.seek(0)
        return output.read().decode(errors="replace").strip()


def _function(function: Callable[..., Any], follow_ups: bool) -> Solve:
    if follow_ups and not _accepts(function, "history"):
        raise AgentFailed("with `follow_ups = true` it must take the argument `history`")
    accepted = [name for name in ("model", "effort", "prompt") if _accepts(function, name)]
    history = History()

    def solve(task: Task) -> str:
        arguments = {name: getattr(task, name) for name in accepted}
        if follow_ups:
            arguments["history"] = [dict(message) for message in history.before(task)]
        reply = reply_as_text(finished(function(task.question, **arguments)))
        history.add(task, reply)
        return reply

    return solve


def _accepts(function: Callable[..., Any], name: str) -> bool:
    parameters = list(inspect.signature(function).parameters.values())
    after_question = [parameter.name for parameter in parameters[1:]]
    return name in after_question or any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def _schemas(source: str) -> list[dict[str, Any]]:
    """From "module:NAME" or a JSON file, in the shape of either API."""
    is_reference = re.fullmatch(r"[\w.]+:[\w.]+", source) and not Path(source).exists()
    try:
        schemas = resolve(source, Path.cwd()) if is_reference else json.loads(Path(source).read_bytes())
    except (OSError, ValueError, ImportError, AttributeError) as error:
        raise AgentFailed(f"its `schemas`, {source}, cannot be read: {error}") from None
    if not isinstance(schemas, list | tuple) or not all(isinstance(schema, dict) for schema in schemas):
        raise AgentFailed(f"its `schemas`, {source}, must be a list of function schemas")
    return [{"type": "function", **schema["function"]} if "function" in schema else schema for schema in schemas]


def _tools(tools: Any, schemas: list[dict[str, Any]] | None) -> Solve:
    if isinstance(tools, str) or not isinstance(tools, Iterable):
        raise AgentFailed(f"it is a {type(tools).__name__}, and `tools` must name a list or a dict of functions")
    named = tools if isinstance(tools, Mapping) else {tool.__name__: tool for tool in tools}
    agent = Agent("harness", tools=named, tool_schemas=schemas)
    for schema in agent.tool_schemas:
        if schema.get("name") not in named:
            raise AgentFailed(f"the schema `{schema.get('name')}` belongs to none of the tools: {', '.join(named)}")
    history = History()

    def solve(task: Task) -> str:
        agent.system_prompt, agent.model = task.prompt, task.model
        agent.reasoning_effort, agent.max_turns = task.effort, task.max_turns
        agent.api, agent.client = task.api, partial(_post, task)
        history.messages, reply = agent.run(history.ending_in(task))
        return reply

    return solve


def _post(task: Task, request: dict[str, Any]) -> Any:
    url = urlsplit(task.url + PROTOCOLS[task.api].path)
    connection = http.client.HTTPConnection(url.netloc)
    try:
        connection.request("POST", url.path, json.dumps(request).encode())
        return json.load(connection.getresponse())
    finally:
        connection.close()
