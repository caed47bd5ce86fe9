"""Playing an episode with the built-in agent."""

import copy

from harness.agents.loop import Agent, TurnLimitReached
from harness.agents.tools import MATH_TOOLS
from harness.running.job import Take
from harness.suite.load import Suite
from harness.suite.plan import turn_limit
from harness.traffic.session import Session
from harness.transcript import Reply


class BuiltInActor:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._agent = Agent("harness", tools=MATH_TOOLS)

    def act(self, take: Take, session: Session) -> None:
        problem, variant = take.episode.problem, take.episode.variant
        agent = copy.copy(self._agent)  # deriving the schemas again would cost more than the replay
        agent.system_prompt = variant.prompt_text
        agent.model = variant.table.name
        agent.params = variant.table.params
        agent.reasoning_effort = variant.effort
        agent.max_turns = turn_limit(self._suite, problem)
        agent.client = session
        try:
            _, text = agent.run(problem.question)
        except TurnLimitReached:
            take.hit_turn_limit = True
        else:
            take.replies.append(Reply(text, len(session.played)))

    def close(self) -> None:
        """It holds nothing."""
