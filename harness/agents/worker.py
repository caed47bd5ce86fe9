"""The process in which a user's agent runs, one episode at a time."""

import sys
from typing import Any

from harness.agents.environment import NOWHERE, export, hide_keys
from harness.agents.forms import load_agent
from harness.agents.leftovers import Leftovers
from harness.agents.loop import TurnLimitReached
from harness.agents.objects import AgentObject
from harness.agents.task import AgentFailed, Solve, Task
from harness.agents.users_code import is_setup_error, reads_variant, users_traceback
from harness.child import serve


class Worker:
    """The first message says which agent to load. Each later one has a task, and gets the fields of an Answer."""

    _solve: Solve
    _leftovers: Leftovers

    def __call__(self, message: dict[str, Any]) -> dict[str, Any]:
        if "table" in message:
            return self._load(message)
        task = Task(*message["task"])
        if not task.is_follow_up:
            self._leftovers.begin_episode()
        return self._answer(task) | {"reusable": not self._leftovers.exist()}

    def _load(self, message: dict[str, Any]) -> dict[str, Any]:
        self._leftovers = Leftovers()
        sys.path += [entry for entry in message["sys_path"] if entry not in sys.path]
        try:
            hide_keys(message["key_variables"])
            if "task" in message:
                export(Task(*message["task"]))
            elif "variant" in message:
                model, effort, prompt = message["variant"]
                export(Task("", model, effort, prompt, 1, url=NOWHERE))
            self._solve = load_agent(message["table"], message["must_set"])
        except BaseException as error:
            return _fault(error)
        agent = self._solve if isinstance(self._solve, AgentObject) else None
        return {
            "reads_variant": reads_variant(),
            "own_turn_limit": agent and agent.own_turn_limit,
            "own_settings": agent and agent.own_settings,
        }

    def _answer(self, task: Task) -> dict[str, Any]:
        try:
            export(task)
            return {"reply": self._solve(task)}
        except TurnLimitReached:
            return {"turn_limit": True}
        except BaseException as error:
            return _fault(error)


def _fault(error: BaseException) -> dict[str, Any]:
    if isinstance(error, AgentFailed):
        return {"fault": str(error), "is_setup": error.is_setup}
    fault = f"raised {type(error).__name__}"
    return {"fault": fault, "traceback": users_traceback(error), "is_setup": is_setup_error(error)}


if __name__ == "__main__":
    serve(Worker())
