"""Telling a log's conversations apart. They may be interleaved, repeated and retried."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.importers.calls import ModelCall
from harness.importers.history import Kind
from harness.models import Body

# Agents that parse calls out of text send a tool's result as the user's message.
_TOOL_RESULT = re.compile(r"\s*(?:Observation\s*:|<tool_(?:response|result)>)")


@dataclass(slots=True, eq=False)
class Step:
    """A call in its conversation. `asked` is the user's message that it is the first to carry."""

    call: ModelCall
    asked: str | None
    parent: "Step | None" = None
    children: list["Step"] = field(default_factory=list)

    @property
    def begins_midway(self) -> bool:
        """Whether it answers tool calls that are not in the log."""
        return self.parent is None and self.asked is None and bool(self.call.history.answered_ids)


def conversations_in(calls: list[ModelCall]) -> list[list[Step]]:
    """Each is the steps from a first call to a last. Those that branch from one history share its steps."""
    steps = []
    earlier = _Earlier()
    for call in calls:
        news = call.history.news.texts(Kind.USER)
        step = Step(call, news[-1] if news else None, earlier.continued_by(call))
        if step.parent:
            step.parent.children.append(step)
            if step.asked and _TOOL_RESULT.match(step.asked):
                step.asked = None
        steps.append(step)
        earlier.add(step)
    return [_path_to(step) for step in steps if not step.children and not _was_sent_again(step)]


def _path_to(last: Step) -> list[Step]:
    path = [last]
    while parent := path[-1].parent:
        path.append(parent)
    return path[::-1]


def _was_sent_again(step: Step) -> bool:
    """Whether another try of the same turn is the one that counts."""
    if step.parent is None:
        return False
    tries = [other for other in step.parent.children if other.asked == step.asked]
    return step is not max(tries, key=lambda one: (bool(one.children), one.call.error is None, one.call.number))


class _Earlier:
    """The steps so far, by each thing that a later request may refer to them by."""

    def __init__(self) -> None:
        self._by_id: dict[str, Step] = {}
        self._by_last_message: dict[str, list[Step]] = defaultdict(list)
        self._by_call_id: dict[str, list[Step]] = defaultdict(list)

    def add(self, step: Step) -> None:
        call = step.call
        if call.exchange is None or call.exchange.response.get("error"):
            return
        for name in (call.exchange.response.get("id"), _stored_conversation(call.request)):
            if isinstance(name, str):
                self._by_id[name] = step
        for tool_call in call.tool_calls:
            self._by_call_id[tool_call.call_id].append(step)
        if messages := call.history.texts(Kind.USER):
            self._by_last_message[messages[-1]].append(step)

    def continued_by(self, call: ModelCall) -> Step | None:
        for name in (call.request.get("previous_response_id"), _stored_conversation(call.request)):
            if isinstance(name, str) and name in self._by_id:
                return self._by_id[name]
        return max(self._candidates(call), key=lambda step: _likeness(step, call), default=None)

    def _candidates(self, call: ModelCall) -> Iterator[Step]:
        messages, news = call.history.texts(Kind.USER), call.history.news
        if answered := news.answered_ids:
            for step in self._by_call_id.get(answered[-1], []):
                # Some servers use the same call ids in every conversation.
                before = step.call.history.texts(Kind.USER)
                if not messages or not before or before[-1] in messages:
                    yield step
            return
        old_messages = messages[: len(messages) - len(news.texts(Kind.USER))]
        if old_messages:
            for step in self._by_last_message.get(old_messages[-1], []):
                if step.call.is_reply and _repeats_reply(call, step):
                    yield step


def _stored_conversation(request: Body) -> object:
    """The id of a history that the server keeps."""
    conversation = request.get("conversation")
    return conversation.get("id") if isinstance(conversation, dict) else conversation


def _repeats_reply(call: ModelCall, step: Step) -> bool:
    """An example in a prompt may ask what was asked before, with a reply of its own.

    An agent may also trim a reply, as of its thinking, or add to it.
    """
    sent, said = _last_reply(call), step.call.text.strip()
    return sent in said or said in sent


def _last_reply(call: ModelCall) -> str:
    replies = call.history.texts(Kind.ASSISTANT)
    return replies[-1].strip() if replies else ""


def _likeness(step: Step, call: ModelCall) -> tuple[bool | int, ...]:
    """How well a call follows on a step. Each sign outweighs all those after it."""
    before, after = step.call.history, call.history
    messages = before.texts(Kind.USER)
    return (
        after.texts(Kind.USER)[: len(messages)] == messages,
        after.calls == before.calls + step.call.tool_calls,
        len(after.calls) == len(before.calls) + len(step.call.tool_calls),
        (step.call.model, step.call.effort) == (call.model, call.effort),
        before.texts(Kind.SYSTEM) == after.texts(Kind.SYSTEM),
        step.call.text.strip() == _last_reply(call),
        not any(child.call.exchange for child in step.children),
        step.call.number,
    )
