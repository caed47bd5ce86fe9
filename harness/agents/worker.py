"""The process in which a user's agent runs, one episode at a time."""

import os
import sys
import sysconfig
import threading
import traceback
from pathlib import Path
from typing import Any

from harness.agents.environment import export
from harness.agents.forms import load_agent
from harness.agents.loop import TurnLimitReached
from harness.agents.objects import AgentObject
from harness.agents.task import AgentFailed, Solve, Task
from harness.child import serve

_POOL_THREADS = ("ThreadPoolExecutor", "asyncio_", "AnyIO")
_FRAMES_SHOWN = 12


class Worker:
    """The first message says which agent to load. Each later one has a task to solve."""

    def __init__(self) -> None:
        self._solve: Solve | None = None
        self._threads: set[threading.Thread] = set()

    def __call__(self, message: dict[str, Any]) -> dict[str, Any]:
        task = Task(*message["task"])
        if not task.is_follow_up:
            self._threads = set(threading.enumerate())
        answer: dict[str, Any]
        try:
            export(task)
            if self._solve is None:
                sys.path += [entry for entry in message["sys_path"] if entry not in sys.path]
                self._solve = load_agent(message["table"], message["must_set"])
                own_limit = self._solve.own_turn_limit if isinstance(self._solve, AgentObject) else None
                return {"reads_variant": _reads_variant(), "own_turn_limit": own_limit}
            answer = {"reply": self._solve(task)}
        except TurnLimitReached:
            answer = {"turn_limit": True}
        except AgentFailed as error:
            answer = {"fault": str(error)}
        except BaseException as error:
            answer = {"fault": f"raised {type(error).__name__}", "traceback": _users_traceback(error)}
        # A thread that outlives its episode could call the API in the next one.
        strays = [t for t in set(threading.enumerate()) - self._threads if not t.name.startswith(_POOL_THREADS)]
        return answer | {"reusable": not strays}


def _users_traceback(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_plumbing(frame.filename)]
    lines = traceback.format_list(frames[-_FRAMES_SHOWN:]) + traceback.format_exception_only(error)
    heading = "Traceback:\n" if frames else ""
    return heading + "".join(lines).rstrip()


def _is_plumbing(filename: str) -> bool:
    return filename.startswith((str(Path(__file__).parent.parent), "<frozen")) or "importlib" in filename


def _reads_variant() -> bool:
    """Whether any of the user's modules names a HARNESS_ variable, and so may have read it on import."""
    files = (getattr(module, "__dict__", {}).get("__file__") or "" for module in list(sys.modules.values()))
    libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
    own = [f for f in files if f.endswith(".py") and not f.startswith(libraries) and not _is_plumbing(f)]
    return any(b"HARNESS_" in Path(file).read_bytes() for file in own if os.path.exists(file))


if __name__ == "__main__":
    serve(Worker())
