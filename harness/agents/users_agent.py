"""Playing an episode with a user's agent."""

import re

from harness.agents.hosted import Conversation, converse
from harness.agents.hosts import Hosts, Setup
from harness.agents.pacing import Pacer
from harness.agents.races import play_as_recorded
from harness.agents.task import Task
from harness.agents.terms import Terms
from harness.agents.visit import Visit
from harness.cassettes.recorder import EpisodeState
from harness.cassettes.session import Session
from harness.errors import EpisodeError
from harness.suite.load import Suite
from harness.suite.plan import Episode, turn_limit

_PLACEHOLDER = re.compile(r"\$?\{+ ?\w* ?\}+|\{\{|\}\}|\$[A-Za-z_]\w+|%(?:\(\w+\))?s")


class UserAgentRunner:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        agent = suite.settings.agent
        keys = suite.key_variables
        self._hosts = Hosts(Setup(agent.name, agent.model_dump(), _set_by_variants(suite), suite.folder, keys))

    def run(self, state: EpisodeState, session: Session) -> None:
        variant = state.episode.variant
        self._suite.settings.agent.check_can_answer([state.episode.problem])
        terms = self._terms(state.episode)
        tasks = _tasks(state.episode, terms)

        def play(pacer: Pacer | None) -> Conversation:
            return converse(self._hosts, tasks, Visit(session, terms, pacer))

        conversation = play_as_recorded(play, session, state.warnings)
        state.replies, state.hit_turn_limit = conversation.replies, conversation.hit_turn_limit
        state.error = conversation.crash
        for request in conversation.refused:
            state.warnings.append(f"the agent asked for {request}, and was refused")
        # One that failed early may not have reached the call that holds the prompt.
        if self._suite.settings.prompts and not conversation.broke_off and not _was_sent(variant.prompt_text, session):
            advice = "Make the agent send the prompt that it is given, or take [prompts] out of the suite."
            raise EpisodeError("agent_error", "the agent did not send the suite's prompt", advice)

    def close(self) -> None:
        self._hosts.close()

    def _terms(self, episode: Episode) -> Terms:
        table, effort = episode.variant.table, episode.variant.effort
        return Terms(
            model=table.name,
            effort=table.sent_effort(effort),
            api=table.api,
            params=table.params_for(effort),
            max_turns=turn_limit(self._suite, episode.problem),
            # Other agents' stored cassettes hold their nulls, and must go on matching.
            drops_null_effort=bool(self._suite.settings.agent.object) or effort in table.effort_params,
            keeps_own_effort=self._suite.keeps_own_effort(episode.variant),
        )


def _was_sent(prompt: str, session: Session) -> bool:
    """The agent may fill in a template, or wrap and indent the text."""
    sent = [" ".join(text.split()) for exchange in session.played for text in _texts(exchange.request)]
    pieces = (" ".join(piece.split()) for piece in _PLACEHOLDER.split(prompt))
    return session.has_sent(prompt.strip()) or all(any(piece in text for text in sent) for piece in pieces)


def _texts(value: object) -> list[str]:
    if isinstance(value, dict | list):
        return [text for part in (value.values() if isinstance(value, dict) else value) for text in _texts(part)]
    return [value] if isinstance(value, str) else []


def _tasks(episode: Episode, terms: Terms) -> list[Task]:
    first, *follow_ups = episode.problem.parts
    task = Task(first.question, terms.model, terms.effort, episode.variant.prompt_text, terms.max_turns, terms.api)
    task = task._replace(keeps_own_effort=terms.keeps_own_effort)
    return [task, *(task._replace(question=part.question, is_follow_up=True) for part in follow_ups)]


def _set_by_variants(suite: Suite) -> list[str]:
    """An object is checked for all of them when it is loaded, so that no variant is paid for before another fails."""
    names = ["model"] if "models" in suite.settings.model_fields_set else []
    if any(variant.table.sent_effort(variant.effort) for variant in suite.variants):
        names.append("reasoning_effort")
    if suite.settings.prompts:
        names.append("system_prompt")
    return names
