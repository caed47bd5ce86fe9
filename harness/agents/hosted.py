"""Asking a user's agent an episode's questions, and telling its own faults from the model's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.agents.hosts import Answer, Host, Hosts
from harness.agents.task import Task
from harness.agents.visit import Visit
from harness.errors import EpisodeError
from harness.transcript import Reply

# How Python and Node.js report a missing module, variable, file or service. A command gives us only its output.
_SETUP_ERROR = re.compile(
    r"^(ModuleNotFound|Import|FileNotFound|Permission|Connection\w*)Error: |<frozen os>.*\nKeyError"
    r"|MODULE_NOT_FOUND|\b(ENOENT|EACCES|ECONNREFUSED|ENOTFOUND)\b",
    re.MULTILINE,
)


@dataclass
class Conversation:
    """`replies` has one for each question that the agent finished. `refused` are the calls that we do not support."""

    replies: list[Reply] = field(default_factory=list)
    hit_turn_limit: bool = False
    crash: EpisodeError | None = None
    broke_off: bool = False
    refused: list[str] = field(default_factory=list)
    raced: bool = False
    overlapped: bool = False


def converse(hosts: Hosts, tasks: Sequence[Task], visit: Visit) -> Conversation:
    """EpisodeError if the episode cannot be scored."""
    conversation = Conversation()
    with hosts.lend(tasks[0], visit) as host:
        for task in tasks:
            visit.begin_question()
            answer = host.ask(task, visit)
            visit.end_question()
            if visit.session.error:  # whatever the agent made of it
                raise visit.session.error
            if _hit_turn_limit(answer, host, visit):
                conversation.hit_turn_limit = True
                break
            conversation.broke_off = bool(answer.fault)
            # An SDK raises at the model's failure, as at a full context. That is no fault of the agent.
            if answer.fault and not visit.model_failed():
                if _is_setup_fault(answer, host, visit):
                    raise _agent_error(answer, host, visit)
                detail = answer.traceback or host.child.output()
                conversation.crash = EpisodeError("crashed", f"the agent {answer.fault}", detail)
                conversation.replies.append(Reply("", len(visit.session.played)))
                visit.session.unplayed.clear()  # a recording would end here too
                break
            if not visit.session.played:
                raise _bypassed(visit)
            conversation.replies.append(Reply(answer.reply or "", len(visit.session.played)))
            if answer.fault or (task is not tasks[-1] and visit.last_turn_failed()):
                break
    conversation.refused = list(dict.fromkeys(visit.refused))
    conversation.raced, conversation.overlapped = visit.calls.raced, visit.calls.overlapped
    return conversation


def _hit_turn_limit(answer: Answer, host: Host, visit: Visit) -> bool:
    if visit.hit_turn_limit or answer.turn_limit:
        return True
    # An object with a lower `max_turns` of its own raises there, with an exception of its own.
    at_own_limit = visit.turns_taken > 0 and visit.turns_taken == host.own_turn_limit
    return bool(answer.fault) and at_own_limit and visit.model_wants_tools()


def _is_setup_fault(answer: Answer, host: Host, visit: Visit) -> bool:
    if answer.is_setup or visit.refused or not visit.session.played:
        return True
    return not answer.traceback and bool(_SETUP_ERROR.search(host.child.output()))


def _agent_error(answer: Answer, host: Host, visit: Visit) -> EpisodeError:
    lines = [*_refusals(visit), host.child.output(), answer.traceback]
    return EpisodeError("agent_error", f"the agent {answer.fault}", "\n".join(filter(None, lines)))


def _bypassed(visit: Visit) -> EpisodeError:
    advice = "It must take its address from OPENAI_BASE_URL: a hard-coded one goes round the harness."
    detail = "\n".join([*_refusals(visit), advice])
    return EpisodeError("agent_error", "the agent made no call through the harness", detail)


def _refusals(visit: Visit) -> list[str]:
    return [f"The harness refused {call}." for call in dict.fromkeys(visit.refused)]
