"""Gathering recordings into versions, and scoring them by today's rules."""

from collections import defaultdict
from dataclasses import dataclass, field

from harness.cassettes.cache import sample_id
from harness.cassettes.format import compact
from harness.datasets.problem import Problem
from harness.evaluation.episode import Evaluator
from harness.history.recordings import Recording, Recordings
from harness.models.exchange import read_transcript
from harness.models.pricing import Pricer
from harness.names import ProblemKey, VariantKey, cassette_name, digest
from harness.results import Result
from harness.suite.load import Suite
from harness.suite.plan import plan
from harness.transcript import Reply, Transcript


@dataclass
class Version:
    """One text of a prompt, with one model and effort. `prompt` is the last name that it had.

    `spent_usd` is for all its priced calls, those of unfinished and replaced episodes too.
    `results` has the newest episode of each problem and repeat, and when that was recorded.
    """

    text: str
    prompt: str
    model: str
    effort: str | None
    is_present: bool = False
    first_tried: str = ""
    last_tried: str = ""
    spent_usd: float = 0
    priced_calls: int = 0
    unpriced_calls: int = 0
    has_guessed_replies: bool = False
    results: dict[tuple[ProblemKey, int], tuple[str, Result]] = field(default_factory=dict)

    @property
    def id(self) -> str:
        """Of its text."""
        return digest(self.text)[:7]

    @property
    def variant(self) -> VariantKey:
        return VariantKey(self.prompt, self.model, self.effort)


def recorded_versions(suite: Suite) -> list[Version]:
    with Evaluator(suite) as evaluator:
        return _Gathering(suite, evaluator).versions()


class _Gathering:
    def __init__(self, suite: Suite, evaluator: Evaluator) -> None:
        self._suite, self._evaluator = suite, evaluator
        self._prices = {variant.model: evaluator.price(variant) for variant in suite.variants}
        self._episodes = plan(suite).episodes
        self._versions: dict[tuple[str, str, str | None], Version] = {}
        self._counted_calls: set[str] = set()
        self._by_questions: dict[tuple[str, ...], list[tuple[str, Problem]]] = defaultdict(list)
        self._by_file: dict[str, tuple[str, Problem]] = {}
        for dataset, problem in {(e.dataset, e.problem.id): (e.dataset, e.problem) for e in self._episodes}.values():
            self._by_questions[tuple(part.question for part in problem.parts)].append((dataset, problem))
            self._by_file[_problem_file(cassette_name("", "", None, dataset, problem.id, 1))] = (dataset, problem)

    def versions(self) -> list[Version]:
        for recording in Recordings(self._suite, self._episodes):
            self._add(recording)
        if self._suite.settings.prompts or not self._suite.settings.agent.is_users:
            for variant in self._suite.variants:
                if version := self._versions.get((variant.prompt_text.strip(), variant.model, variant.effort)):
                    version.prompt, version.is_present = variant.prompt, True
        return list(self._versions.values())

    def _add(self, recording: Recording) -> None:
        replayed = self._replayed(recording)
        if replayed and recording.episode and self._suite.settings.prompts:
            recording.text = recording.episode.variant.prompt_text.strip()
        version = self._version_of(recording)
        version.is_present |= replayed is not None
        transcript = self._transcript(recording)
        self._count_cost(version, recording, transcript)
        if replayed:
            results = [replayed]
        else:
            results = self._assessed(recording, transcript)
            version.has_guessed_replies |= bool(results) and self._is_users and not recording.labelled
        age = "now" if replayed else recording.recorded_at  # which sorts after any date
        for result in results:
            place = (result.problem_key, result.repeat)
            if result.correct is not None and (place not in version.results or age > version.results[place][0]):
                version.results[place] = (age, result)

    @property
    def _is_users(self) -> bool:
        return self._suite.settings.agent.is_users

    def _replayed(self, recording: Recording) -> Result | None:
        """A cassette that is in use scores as `harness replay` scores it."""
        result = self._evaluator.run_here([recording.episode])[0] if recording.episode else None
        return result if result and result.correct is not None else None

    def _version_of(self, recording: Recording) -> Version:
        prompt, model, effort = recording.variant
        version = self._versions.setdefault(
            (recording.text, model, effort), Version(recording.text, prompt, model, effort)
        )
        when = recording.recorded_at
        version.first_tried = min(filter(None, [version.first_tried, when]), default="")
        if when > version.last_tried:
            version.prompt, version.last_tried = prompt, when
        return version

    def _transcript(self, recording: Recording) -> Transcript:
        exchanges = recording.exchanges
        price = self._prices.get(recording.variant.model) or Pricer(str(exchanges[0].request.get("model")), None)
        return read_transcript([exchange.request for exchange in exchanges], exchanges, price)

    def _count_cost(self, version: Version, recording: Recording, transcript: Transcript) -> None:
        for exchange, turn in zip(recording.exchanges, transcript.turns, strict=True):
            if sample_id(exchange) in self._counted_calls:
                continue
            self._counted_calls.add(sample_id(exchange))
            if turn.cost_usd is None:
                version.unpriced_calls += 1
            else:
                version.priced_calls += 1
                version.spent_usd += turn.cost_usd

    def _assessed(self, recording: Recording, transcript: Transcript) -> list[Result]:
        """For each of today's problems that it answers. One whose question has been edited is another problem."""
        if not recording.finished:
            return []
        results = []
        for dataset, problem in self._by_questions.get(recording.questions) or self._filed_problem(recording):
            transcript.end_with(_replies_to(problem, recording), recording.hit_turn_limit)
            results.append(
                self._evaluator.scoring.score_transcript(
                    dataset, problem, recording.variant, recording.repeat, transcript
                )
            )
        return results

    def _filed_problem(self, recording: Recording) -> list[tuple[str, Problem]]:
        """A user's agent may have sent the question inside words of its own."""
        found = self._by_file.get(_problem_file(recording.cassette))
        if recording.labelled or not self._is_users or not found or found[1].turns:
            return []
        return [found] if compact(found[1].question)[1:-1] in recording.exchanges[0].request_text else []


def _replies_to(problem: Problem, recording: Recording) -> list[Reply]:
    """A user's agent may have had several replies from the model about one question."""
    if problem.turns:
        return recording.replies
    return [] if recording.hit_turn_limit else recording.replies[-1:]


def _problem_file(cassette: str) -> str:
    """The dataset and the problem in a cassette's name."""
    return "/".join(cassette.split("/")[3:]).rsplit(".", 2)[0]
