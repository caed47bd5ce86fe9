"""Record, replay and score tool-calling math agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.agents.loop import Agent, TurnLimitReached
    from harness.agents.tools import MATH_TOOLS
    from harness.api import compare, grade, load_run, record, replay
    from harness.cassettes.matching import vcr_matcher
    from harness.datasets.load import load_problems
    from harness.errors import HarnessError

__version__ = "0.3.0"
__all__ = [
    "MATH_TOOLS",
    "Agent",
    "HarnessError",
    "TurnLimitReached",
    "compare",
    "grade",
    "load_problems",
    "load_run",
    "record",
    "replay",
    "vcr_matcher",
]

# Imported on first use: pytest loads this package at every start, in every project.
_HOMES = {
    "Agent": "agents.loop",
    "TurnLimitReached": "agents.loop",
    "MATH_TOOLS": "agents.tools",
    "HarnessError": "errors",
    "grade": "api",
    "compare": "api",
    "load_run": "api",
    "load_problems": "datasets.load",
    "record": "api",
    "replay": "api",
    "vcr_matcher": "cassettes.matching",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(import_module(f"harness.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
