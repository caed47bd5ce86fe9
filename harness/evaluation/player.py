"""Playing one episode, from its cassette to its result. Recording and replay share this path."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from harness.agents.built_in import BuiltInActor
from harness.agents.loop import Agent
from harness.cassettes.cassette import NewerCassette
from harness.cassettes.job import Actor, Job, Take
from harness.cassettes.recorder import Tapes
from harness.errors import EpisodeError
from harness.evaluation.assessor import Assessor, Graded, blank_result
from harness.models.protocols.base import Body, system_prompt
from harness.results import Result
from harness.suite.load import Suite
from harness.suite.plan import Episode
from harness.transcript import Transcript

if TYPE_CHECKING:
    from harness.evaluation.budget import Spender


class Player:
    """Safe to share between threads."""

    def __init__(self, job: Job) -> None:
        self.job = job
        settings = job.suite.settings
        self.prices = {table.label or table.name: table.pricer() for table in settings.models}
        self.assessor = Assessor(job.suite)
        self.spender = _spender_for(job)
        self._tapes = Tapes(job)
        self._actor = _actor_for(job.suite)

    def play(self, episode: Episode, cassette: str | None = None) -> Result:
        """`cassette` names another file than the episode's usual one, which `harness record` does not mend."""
        take = self._act(episode, cassette)
        return self.assessor.finish(self._grade(take, self._transcript(take)))

    def play_together(self, episodes: Sequence[Episode]) -> list[Result]:
        """As `play`, but a stage at a time. One stage's code fits the processor's caches, so it is much faster."""
        takes = [self._act(episode) for episode in episodes]
        transcripts = [self._transcript(take) for take in takes]
        graded = [self._grade(take, transcript) for take, transcript in zip(takes, transcripts, strict=True)]
        return [self.assessor.finish(each) for each in graded]

    def close(self) -> None:
        self._actor.close()

    def _act(self, episode: Episode, cassette: str | None = None) -> Take:
        take = Take(episode, cassette or episode.cassette)
        try:
            if self.spender:
                self._tapes.record(take, self._actor, self.spender, self.prices[episode.variant.model])
            elif self.job.mode == "rehearse":
                self._tapes.rehearse(take, self._actor)
            else:
                self._tapes.replay(take, self._actor)
        except EpisodeError as error:
            take.error = error if cassette else self._with_mend(error)
        return take

    def _transcript(self, take: Take) -> Transcript:
        transcript = take.session.transcript(self.prices[take.episode.variant.model]) if take.session else Transcript()
        if not isinstance(self._actor, BuiltInActor):
            for reply in take.replies:
                reply.text = self.assessor.secrets.blank(reply.text)
        transcript.end_with(take.replies, take.hit_turn_limit)
        return transcript

    def _grade(self, take: Take, transcript: Transcript) -> Graded:
        dataset, problem, variant, repeat = take.episode
        result = blank_result(dataset, problem, variant.key, repeat)
        result.warnings = take.warnings + _effort_warnings(variant.table.sent_effort(variant.effort), transcript)
        if self.job.suite.agent_has_the_prompt and transcript.first_request:
            result.sent_prompt = sys.intern(self.assessor.secrets.blank(_sent_prompt(transcript.first_request)))
        return self.assessor.grade(result, problem, transcript, take.error)

    def _with_mend(self, error: EpisodeError) -> EpisodeError:
        if error.outcome not in ("stale", "missing") or isinstance(error.__cause__, NewerCassette):
            return error
        mend = f"To mend it, run `{self.job.suite.command('record')}`."
        return EpisodeError(error.outcome, error.fault, f"{error.detail}\n{mend}".lstrip())


def _spender_for(job: Job) -> "Spender | None":
    if job.mode != "record":
        return None
    from harness.evaluation.budget import Spender

    return Spender(job.suite.settings, job.concurrency, job.budget)


def _actor_for(suite: Suite) -> Actor:
    if not suite.settings.agent.is_users:
        return BuiltInActor(suite)
    from harness.agents.users_agent import UsersActor

    return UsersActor(suite)


def _sent_prompt(request: Body) -> str:
    """Without the base prompt, as a suite would give it."""
    return system_prompt(request).removeprefix(Agent.BASE_SYSTEM_PROMPT).strip()


def _effort_warnings(sent: str | None, transcript: Transcript) -> list[str]:
    if sent is None:
        return []
    reported = {turn.reported_effort for turn in transcript.turns if turn.reported_effort}
    return [f"the effort `{sent}` was sent, and the server reported `{other}`" for other in sorted(reported - {sent})]
