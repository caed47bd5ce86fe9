"""What the store notes of an episode, beyond its traffic, so that it can be scored again without its agent."""

from harness.cassettes.job import EpisodeState
from harness.models import Body
from harness.secrets import Secrets
from harness.suite.load import Suite


def labels_of(state: EpisodeState, suite: Suite, secrets: Secrets, finished: bool) -> Body:
    problem, variant = state.episode.problem, state.episode.variant
    prompt_is_agents_own = suite.settings.agent.is_users and not suite.settings.prompts
    labels = {
        "cassette": state.cassette,
        "prompt": variant.prompt,
        "model": variant.model,
        "effort": variant.effort,
        "text": None if prompt_is_agents_own else variant.prompt_text,
        "questions": [part.question for part in problem.parts],
        "replies": [[reply.text, reply.last_turn] for reply in state.replies],
        "hit_turn_limit": state.hit_turn_limit,
        "finished": finished,
    }
    return dict(secrets.blank_data(labels))
