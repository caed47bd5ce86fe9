"""Playing an episode with a user's agent."""

from harness.agents.hosted import HostedAgent
from harness.agents.visit import Visit
from harness.running.job import Take
from harness.suite.load import Suite
from harness.suite.plan import turn_limit
from harness.traffic.session import Session
from harness.transcript import Reply


class UsersActor:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        keys = [table.api_key_env for table in suite.settings.models if table.api_key_env]
        self._hosted = HostedAgent(suite.settings.agent.model_dump(), suite.folder, keys)

    def act(self, take: Take, session: Session) -> None:
        problem, variant = take.episode.problem, take.episode.variant
        limit = turn_limit(self._suite, problem)
        visit = Visit(session, variant.table.name, variant.effort, variant.table.params, limit)
        text = self._hosted.run(problem.question, variant.prompt_text, visit)
        if text is None:
            take.hit_turn_limit = True
        else:
            take.replies.append(Reply(text, len(session.played)))
        for request in dict.fromkeys(visit.refused):
            take.warnings.append(f"the agent asked for {request}, and was refused")
        if self._suite.settings.prompts and not session.has_sent(variant.prompt_text.strip()):
            take.warnings.append("the agent did not send the suite's prompt, so the prompt's name may mean nothing")

    def close(self) -> None:
        self._hosted.close()
