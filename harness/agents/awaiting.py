"""Running an agent that may be async."""

import asyncio
import inspect
from collections.abc import Awaitable
from typing import Any

_runner = asyncio.Runner()  # one loop for good: a client built at import is tied to the first that it meets


def finished(returned: Any) -> Any:
    """What a function returned, or what that comes to if it must be awaited."""
    return _runner.run(_alone(returned)) if inspect.isawaitable(returned) else returned


async def _alone(awaitable: Awaitable[Any]) -> Any:
    try:
        return await awaitable
    finally:
        for straggler in asyncio.all_tasks() - {asyncio.current_task()}:
            straggler.cancel()
