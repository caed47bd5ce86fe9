"""A user's agent object: anything with `run(messages)` that returns `(messages, text)`."""

import inspect
from collections.abc import Collection, Iterator
from types import CodeType
from typing import Any

from harness.agents.awaiting import finished
from harness.agents.task import AgentFailed, History, Message, Task, reply_as_text

_BASE = "BASE_SYSTEM_PROMPT"
_SET_FROM = {"model": "models", "reasoning_effort": "efforts", "system_prompt": "prompts"}


class AgentObject:
    """`must_set` names the attributes that the suite's variants set."""

    def __init__(self, target: Any, must_set: Collection[str]) -> None:
        self._agent = _built(target) if inspect.isclass(target) else target
        if not callable(getattr(self._agent, "run", None)):
            raise AgentFailed(f"it is a {type(self._agent).__name__}, which has no method `run(messages)`")
        for name in must_set:
            _check_settable(self._agent, name)
        self.own_settings = _own_settings(self._agent)
        self._own_effort = getattr(self._agent, "reasoning_effort", None)
        self._prompt_start = _prompt_start(self._agent) if "system_prompt" in must_set else None
        self._history = History()

    @property
    def own_turn_limit(self) -> int | None:
        limit = getattr(self._agent, "max_turns", None)
        return limit if isinstance(limit, int) else None

    def __call__(self, task: Task) -> str:
        self._take_on_variant(task)
        given = self._history.ending_in(task)
        returned = finished(self._agent.run(list(given)))
        if not (isinstance(returned, tuple | list) and len(returned) == 2 and isinstance(returned[0], tuple | list)):
            raise AgentFailed(f"returned {type(returned).__name__} from `run`, not (messages, text)")
        messages, text = returned
        holds_only_new_ones = not any(map(_is_from_user, messages))
        self._history.messages = [*given, *messages] if holds_only_new_ones else list(messages)
        return "" if text is None else reply_as_text(text)  # Chat Completions gives None for an empty reply

    def _take_on_variant(self, task: Task) -> None:
        effort = self._own_effort if task.keeps_own_effort else task.effort
        for name, value in (("model", task.model), ("reasoning_effort", effort)):
            if getattr(self._agent, name, None) != value:
                setattr(self._agent, name, value)
        if self._prompt_start is not None:
            self._agent.system_prompt = self._prompt_start + task.prompt


def _built(agent_class: type) -> Any:
    try:
        inspect.signature(agent_class).bind()
    except TypeError as error:
        raise AgentFailed(f"it is a class that needs arguments ({error}). Name an instance of it.") from None
    return agent_class()


def _own_settings(agent: Any) -> dict[str, str | None]:
    """The prompt is without the base prompt, as a suite would give it."""
    model, effort, prompt = (getattr(agent, name, None) for name in _SET_FROM)
    base = str(getattr(agent, _BASE, None) or "").strip()
    own_prompt = str(prompt or "").strip()
    return {
        "model": model if isinstance(model, str) else None,
        "effort": str(getattr(effort, "value", effort)) if effort else None,
        "prompt": own_prompt.split(base, 1)[-1].strip() if base else own_prompt,
    }


def _check_settable(agent: Any, name: str) -> None:
    need = f"which each variant must set from the suite's `{_SET_FROM[name]}`"
    if not hasattr(agent, name):
        raise AgentFailed(f"it has no attribute `{name}`, {need}. Add one, and have `run` send it.")
    try:
        setattr(agent, name, getattr(agent, name))
    except (AttributeError, TypeError, ValueError):
        raise AgentFailed(f"its attribute `{name}`, {need}, is read-only.") from None


def _prompt_start(agent: Any) -> str:
    """What must stand before the suite's prompt in `system_prompt`, so that the base prompt is sent first, once."""
    base = getattr(agent, _BASE, None)
    if not isinstance(base, str) or not base.strip():
        return ""
    own = str(agent.system_prompt or "")
    agent.system_prompt = ""
    if base.strip() in agent.system_prompt:  # a property adds it
        return ""

    before, found, after = own.partition(base.strip())
    if found and after.strip():  # the constructor joined the two, and its gap is kept
        gap = after.removesuffix(after.lstrip())
        return before + found + gap
    if not found and _reads_base_when_run(type(agent)):
        return ""
    return base.rstrip() + "\n\n"


def _reads_base_when_run(agent_class: type) -> bool:
    return any(_BASE in code.co_names for code in _code_of_methods(agent_class))


def _code_of_methods(agent_class: type) -> Iterator[CodeType]:
    """But for those that build the object."""
    for ancestor in agent_class.__mro__:
        for name, member in vars(ancestor).items():
            function = member.fget if isinstance(member, property) else member
            if name not in ("__init__", "__post_init__", "model_post_init") and inspect.isroutine(function):
                code = getattr(inspect.unwrap(function), "__code__", None)
                yield from _with_inner_code(code) if code else ()


def _with_inner_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_code(constant)


def _is_from_user(message: Message) -> bool:
    role = message.get("role") if isinstance(message, dict) else getattr(message, "role", None)
    return role == "user"
