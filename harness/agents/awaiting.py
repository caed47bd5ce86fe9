"""Running an agent that may be async."""

import asyncio
import inspect
from collections.abc import Awaitable
from typing import Any

_TIME_TO_CANCEL_S = 0.1
_runner = asyncio.Runner()  # one loop for good: a client built at import is tied to the first that it meets


def finished(returned: Any) -> Any:
    """What a function returned, or what that comes to if it must be awaited."""
    return _runner.run(_alone(returned)) if inspect.isawaitable(returned) else returned


async def _alone(awaitable: Awaitable[Any]) -> Any:
    try:
        return await awaitable
    finally:
        if stragglers := asyncio.all_tasks() - {asyncio.current_task()}:
            for straggler in stragglers:
                straggler.cancel()
            await asyncio.wait(stragglers, timeout=_TIME_TO_CANCEL_S)
