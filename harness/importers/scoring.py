"""From logs to the results of a run."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from harness.datasets.load import load_dataset
from harness.evaluation.scoring import Scoring
from harness.importers.calls import model_of
from harness.importers.episodes import Contents, LoggedEpisode, LogReader
from harness.importers.matching import PLACEHOLDER, Finder
from harness.importers.naming import Namer
from harness.models.exchange import Exchange
from harness.models.pricing import Pricer
from harness.names import VariantKey
from harness.outcomes import Outcome
from harness.results import Result
from harness.scorers.trajectory.right_episodes import with_causes_from_right_episodes
from harness.suite.load import Suite
from harness.transcript import Turn

_GOES_ON = "the log goes on with a follow-up that is not in the dataset, and the reply before it was graded"


@dataclass(frozen=True)
class Options:
    """`prompt` and `model` name every episode so, whatever the logs say."""

    columns: Mapping[str, str] = field(default_factory=dict)
    suite: Suite | None = None
    template: str = PLACEHOLDER
    prompt: str | None = None
    model: str | None = None
    scored_only: bool = False


@dataclass
class Scored:
    """`prompts` has the texts that go by each name. `retried` and `left_out` count episodes that have no result."""

    results: list[Result]
    prompts: dict[str, list[str]]
    contents: Contents
    dataset_notes: list[str]
    absent_problems: list[str]
    retried: int
    left_out: int


def score_logs(paths: list[Path], dataset_file: Path, options: Options, scoring: Scoring) -> Scored:
    suite = options.suite
    name, columns = _name_and_columns(dataset_file, suite)
    dataset = load_dataset(dataset_file, {**columns, **options.columns})
    finder = Finder(dataset.problems, options.template)
    contents = LogReader(name, finder, partial(_price, suite)).read(paths)

    asked = [(episode.problem.id, episode.setup) for episode in contents.episodes]
    namer = Namer(asked, suite.variants if suite else [], options.prompt, options.model)
    tries: dict[tuple[str, VariantKey], list[LoggedEpisode]] = defaultdict(list)
    prompts: dict[str, Counter[str]] = defaultdict(Counter)
    for episode in contents.episodes:
        variant = namer.key_of(episode.setup)
        tries[episode.problem.id, variant].append(episode)
        prompts[variant.prompt][episode.setup.prompt_text] += 1

    results = []
    retried = left_out = 0
    for (_, variant), episodes in tries.items():
        repeats = _without_retried(episodes)
        kept = [episode for episode in repeats if not (episode.error and options.scored_only)]
        retried += len(episodes) - len(repeats)
        left_out += len(repeats) - len(kept)
        for repeat, episode in enumerate(kept, 1):
            warnings = [_GOES_ON] if episode.goes_on else []
            transcript, error = episode.transcript, episode.error
            results.append(
                scoring.score_transcript(name, episode.problem, variant, repeat, transcript, error, warnings)
            )

    results, _ = with_causes_from_right_episodes(results)
    logged = {problem for problem, _ in asked}
    absent = [problem.id for problem in dataset.problems if problem.id not in logged]
    texts = {prompt: [text for text, _ in counts.most_common()] for prompt, counts in prompts.items()}
    return Scored(results, texts, contents, dataset.notes, absent, retried, left_out)


def _name_and_columns(file: Path, suite: Suite | None) -> tuple[str, Mapping[str, str]]:
    if suite:
        for name, table in suite.datasets.items():
            if (suite.folder / table.path).resolve() == file.resolve():
                return name, table.columns
    return file.stem, {}


def _without_retried(episodes: list[LoggedEpisode]) -> list[LoggedEpisode]:
    """As in a recording, a failure of the API is no episode once the problem has been tried again."""
    others = [episode for episode in episodes if not (episode.error and episode.error.outcome == Outcome.API_ERROR)]
    return others or episodes[-1:]


def _price(suite: Suite | None, turn: Turn, exchange: Exchange) -> float | None:
    """By each call's own model, since a conversation may change models."""
    model = model_of(exchange.request, exchange.response)
    for table in suite.settings.models if suite else []:
        if table.name == model:
            return table.pricer()(turn, exchange)
    return Pricer(model, None)(turn, exchange)
