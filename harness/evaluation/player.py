"""Playing one episode, from its cassette to its result. Recording and replay share this path."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from harness.agents.built_in import BuiltInRunner
from harness.agents.loop import Agent
from harness.cassettes.cassette import NewerCassette
from harness.cassettes.job import AgentRunner, EpisodeState, Job
from harness.cassettes.recorder import Recorder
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
        self._recorder = Recorder(job)
        self._runner = _runner_for(job.suite)

    def play(self, episode: Episode, cassette: str | None = None) -> Result:
        """`cassette` names another file than the episode's usual one, which `harness record` does not mend."""
        state = self._run_agent(episode, cassette)
        return self.assessor.finish(self._grade(state, self._transcript(state)))

    def play_together(self, episodes: Sequence[Episode]) -> list[Result]:
        """As `play`, but a stage at a time. One stage's code fits the processor's caches, so it is much faster."""
        states = [self._run_agent(episode) for episode in episodes]
        transcripts = [self._transcript(state) for state in states]
        graded = [self._grade(state, transcript) for state, transcript in zip(states, transcripts, strict=True)]
        return [self.assessor.finish(each) for each in graded]

    def close(self) -> None:
        self._runner.close()

    def _run_agent(self, episode: Episode, cassette: str | None = None) -> EpisodeState:
        state = EpisodeState(episode, cassette or episode.cassette)
        try:
            if self.spender:
                self._recorder.record(state, self._runner, self.spender, self.prices[episode.variant.model])
            elif self.job.mode == "rehearse":
                self._recorder.rehearse(state, self._runner)
            else:
                self._recorder.replay(state, self._runner)
        except EpisodeError as error:
            state.error = error if cassette else self._with_mend(error)
        return state

    def _transcript(self, state: EpisodeState) -> Transcript:
        transcript = (
            state.session.transcript(self.prices[state.episode.variant.model]) if state.session else Transcript()
        )
        if not isinstance(self._runner, BuiltInRunner):
            for reply in state.replies:
                reply.text = self.assessor.secrets.blank(reply.text)
        transcript.end_with(state.replies, state.hit_turn_limit)
        return transcript

    def _grade(self, state: EpisodeState, transcript: Transcript) -> Graded:
        dataset, problem, variant, repeat = state.episode
        result = blank_result(dataset, problem, variant.key, repeat)
        result.warnings = state.warnings + _effort_warnings(variant.table.sent_effort(variant.effort), transcript)
        if self.job.suite.agent_has_the_prompt and transcript.first_request:
            result.sent_prompt = sys.intern(self.assessor.secrets.blank(_sent_prompt(transcript.first_request)))
        return self.assessor.grade(result, problem, transcript, state.error)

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


def _runner_for(suite: Suite) -> AgentRunner:
    if not suite.settings.agent.is_users:
        return BuiltInRunner(suite)
    from harness.agents.users_agent import UserAgentRunner

    return UserAgentRunner(suite)


def _sent_prompt(request: Body) -> str:
    """Without the base prompt, as a suite would give it."""
    return system_prompt(request).removeprefix(Agent.BASE_SYSTEM_PROMPT).strip()


def _effort_warnings(sent: str | None, transcript: Transcript) -> list[str]:
    if sent is None:
        return []
    reported = {turn.reported_effort for turn in transcript.turns if turn.reported_effort}
    return [f"the effort `{sent}` was sent, and the server reported `{other}`" for other in sorted(reported - {sent})]
