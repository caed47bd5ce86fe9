"""For the history: every episode that a suite has recorded, from its cassettes and its cache, scored again."""

import sys
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from harness.agents.loop import Agent
from harness.cassettes.cache import Cache, episode_id, sample_id, search_folders
from harness.cassettes.folder import CassetteFolder, repeat_of
from harness.cassettes.format import Cassette, CorruptCassette, canonical, compact, parse_cassette
from harness.cassettes.matching import Matcher
from harness.cassettes.placeholders import redacted_cassette
from harness.cassettes.servers import Server
from harness.datasets.problem import Problem
from harness.evaluation.episode import Evaluator
from harness.models import Body, tool_names
from harness.models.exchange import Exchange, read_transcript
from harness.models.pricing import Pricer
from harness.names import VariantKey, cassette_name
from harness.results import Result
from harness.runs.versions import Attempt, Setting, Setup, ToolResults, Version, versions_of
from harness.suite.load import Suite
from harness.suite.plan import USUAL_TURN_LIMIT, Episode, plan
from harness.transcript import Reply, Transcript

_NO_PARAMS = ("model", "tools", "stream", "stream_options", "previous_response_id")


def recorded_versions(suite: Suite) -> list[Version]:
    episodes = plan(suite).episodes
    with Evaluator(suite) as evaluator:
        scorer = _Scorer(suite, episodes, evaluator)
        attempts = [scorer.attempt(recording) for recording in _Recordings(suite, episodes)]
    _name_servers(attempts)
    if suite.settings.agent.is_users:
        _drop_what_varies(attempts)
    prompts = {} if suite.agent_has_the_prompt else {v.key: v.prompt_text.strip() for v in suite.variants}
    return versions_of(attempts, prompts)


@dataclass(slots=True)
class Recording:
    """`text` is its prompt. It `has_notes` if the cache noted its replies; else they are read from its traffic.

    `episode` is the planned one whose cassette this now is, if any.
    """

    exchanges: list[Exchange]
    server: Server
    cassette: str
    variant: VariantKey
    text: str
    questions: tuple[str, ...]
    replies: list[Reply]
    hit_turn_limit: bool
    finished: bool = True
    has_notes: bool = False
    episode: Episode | None = None

    @property
    def repeat(self) -> int:
        return repeat_of(self.cassette)

    @property
    def recorded_at(self) -> str:
        return max(exchange.recorded_at or "" for exchange in self.exchanges)


class _Recordings:
    """Each comes once, however many files hold it, but for those that several planned episodes share."""

    def __init__(self, suite: Suite, episodes: Sequence[Episode]) -> None:
        self._suite, self._folder = suite, CassetteFolder(suite)
        self._episodes = episodes
        self._caches = [self._folder.cache, *map(Cache, search_folders(suite.cassettes))]
        self._variants = {
            _folders(cassette_name(v.model, v.prompt, v.effort, "", "", 1)): v.key for v in suite.variants
        }

    def __iter__(self) -> Iterator[Recording]:
        seen: set[str] = set()
        folder = self._folder
        unplanned = dict.fromkeys(folder.names())
        for episode in self._episodes:
            beside = folder.name_beside(episode.cassette)
            name = beside if beside in unplanned else episode.cassette
            unplanned.pop(name, None)
            if recording := self._read(name, self._folder.read_if_whole(name)):
                seen.add(episode_id(recording.exchanges))
                yield replace(recording, variant=episode.variant.key, episode=episode)
        for name, cassette in self._others(list(unplanned)):
            recording = self._read(name, cassette)
            if recording and episode_id(recording.exchanges) not in seen:
                seen.add(episode_id(recording.exchanges))
                yield recording

    def _others(self, unplanned: list[str]) -> Iterator[tuple[str, Cassette | None]]:
        for notes, data in (episode for cache in self._caches for episode in cache.episodes()):
            if self._folder.is_episode(notes["cassette"]):
                with suppress(CorruptCassette):
                    yield notes["cassette"], parse_cassette(data)
        for name in unplanned:
            yield name, self._folder.read_if_whole(name)

    def _read(self, name: str, cassette: Cassette | None) -> Recording | None:
        if cassette is None or cassette.server is None or self._folder.other_owner(cassette.suite):
            return None
        exchanges = redacted_cassette(cassette, self._folder.redactor)[0].exchanges
        try:
            recording = self._from_traffic(name, exchanges, cassette.server)
        except (AttributeError, TypeError):  # a request of no known shape
            return None
        notes = max((cache.notes(exchanges) for cache in self._caches), key=len)
        return _with_notes(recording, notes) if "replies" in notes else recording

    def _from_traffic(self, name: str, exchanges: list[Exchange], server: Server) -> Recording:
        first, last = exchanges[0], exchanges[-1]
        questions = tuple(_texts(last, "user"))
        replies = [
            Reply(exchange.protocol.reply(exchange.response), turn)
            for turn, exchange in enumerate(exchanges, 1)
            if _ends_an_answer(exchange)
        ]
        hit_turn_limit = not _ends_an_answer(last)
        # A user's agent may answer through a tool, so its traffic alone does not tell how it ended.
        finished = not (hit_turn_limit and self._suite.settings.agent.is_users and not self._is_long(exchanges))
        variant, text = self._variant(name), self._sent_prompt(first)
        return Recording(exchanges, server, name, variant, text, questions, replies, hit_turn_limit, finished)

    def _is_long(self, exchanges: list[Exchange]) -> bool:
        """Enough to have reached the turn limit."""
        return len(exchanges) >= (self._suite.settings.max_turns or USUAL_TURN_LIMIT)

    def _variant(self, name: str) -> VariantKey:
        model, prompt, effort = folders = _folders(name)
        if folders in self._variants:
            return self._variants[folders]
        models = {known[0]: key.model for known, key in self._variants.items()}
        return VariantKey(prompt, models.get(model, model), None if effort == "_" else effort)

    def _sent_prompt(self, first: Exchange) -> str:
        """Without what changes from one episode to the next."""
        text = "\n\n".join(_texts(first, "system")).removeprefix(Agent.BASE_SYSTEM_PROMPT).strip()
        if not self._suite.settings.agent.is_users:
            return text
        for question in filter(None, _texts(first, "user")[-1:]):
            text = text.replace(question, "{question}")
        return self._folder.matcher.without_patterns(text)


class _Scorer:
    def __init__(self, suite: Suite, episodes: Sequence[Episode], evaluator: Evaluator) -> None:
        self._suite, self._evaluator, self._is_users = suite, evaluator, suite.settings.agent.is_users
        self._matcher = Matcher(suite.settings.agent.ignore_fields, suite.settings.agent.ignore_patterns)
        self._prices = {variant.model: evaluator.price(variant) for variant in suite.variants}
        self._counted_calls: set[str] = set()
        self._by_questions: dict[tuple[str, ...], list[tuple[str, Problem]]] = defaultdict(list)
        self._by_file: dict[str, tuple[str, Problem]] = {}
        for dataset, problem in {(e.dataset, e.problem.id): (e.dataset, e.problem) for e in episodes}.values():
            self._by_questions[tuple(part.question for part in problem.parts)].append((dataset, problem))
            self._by_file[_problem_file(cassette_name("", "", None, dataset, problem.id, 1))] = (dataset, problem)

    def attempt(self, recording: Recording) -> Attempt:
        replayed, exchanges = self._replayed(recording), recording.exchanges
        if replayed and recording.episode and self._suite.settings.prompts:
            recording.text = recording.episode.variant.prompt_text.strip()
        price = self._prices.get(recording.variant.model) or Pricer(str(exchanges[0].request.get("model")), None)
        transcript = read_transcript([exchange.request for exchange in exchanges], exchanges, price)
        costs = dict(zip(map(sample_id, exchanges), (turn.cost_usd for turn in transcript.turns), strict=True))
        new_costs = [cost for call, cost in costs.items() if call not in self._counted_calls]
        self._counted_calls.update(costs)
        results = [replayed] if replayed else self._scored(recording, transcript)
        return Attempt(
            recording.variant,
            {
                Setting("prompt"): recording.text,
                Setting("server"): recording.server,
                **setup_of(exchanges[0], self._matcher),
            },
            self._tool_results(recording, transcript),
            recording.recorded_at,
            results,
            new_costs,
            in_folder=recording.episode is not None,
            is_present=replayed is not None,
            has_guessed_reply=bool(results) and self._is_users and not replayed and not recording.has_notes,
        )

    def _tool_results(self, recording: Recording, transcript: Transcript) -> ToolResults:
        """A result may depend on the calls before it, as in a Python session."""
        results: ToolResults = {}
        so_far: Hashable = recording.questions
        for call in transcript.calls:
            so_far = hash((so_far, call.name, canonical(call.arguments)))
            if call.result is not None:
                results[call.name, so_far] = self._matcher.without_patterns(canonical(call.result))
        return results

    def _replayed(self, recording: Recording) -> Result | None:
        """A cassette that is in use scores as `harness replay` scores it."""
        result = self._evaluator.run_here([recording.episode])[0] if recording.episode else None
        return result if result and result.correct is not None else None

    def _scored(self, recording: Recording, transcript: Transcript) -> list[Result]:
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
        if recording.has_notes or not self._is_users or not found or found[1].turns:
            return []
        return [found] if compact(found[1].question)[1:-1] in recording.exchanges[0].request_text else []


def setup_of(first: Exchange, matcher: Matcher) -> Setup:
    """The model, API, params and tools of an episode's first request."""
    protocol = first.protocol
    request = {k: v for k, v in first.request.items() if k not in (protocol.conversation_field, protocol.prompt_field)}
    if matcher.ignores_something:
        request = matcher.without_ignored(request)
    tools = zip(tool_names(request), request.get("tools") or [], strict=True)
    return {
        Setting("model"): request.get("model"),
        Setting("api"): protocol.name,
        **dict(_params({name: value for name, value in request.items() if name not in _NO_PARAMS})),
        **{Setting("tool", str(name)): sys.intern(canonical(schema)) for name, schema in tools},
    }


def _replies_to(problem: Problem, recording: Recording) -> list[Reply]:
    """A user's agent may have had several replies from the model about one question."""
    if problem.turns:
        return recording.replies
    return [] if recording.hit_turn_limit else recording.replies[-1:]


def _problem_file(cassette: str) -> str:
    """The dataset and the problem in a cassette's name."""
    return "/".join(cassette.split("/")[3:]).rsplit(".", 2)[0]


def _params(fields: Body, prefix: str = "") -> Iterator[tuple[Setting, str]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _params(value, f"{prefix}{name}.")
        elif value is not None:
            yield Setting("param", prefix + name), canonical(value)


def _name_servers(attempts: list[Attempt]) -> None:
    """Older recordings know less of their server than later ones, which tell its query and its name."""
    queries: dict[tuple[str, str], str] = {}
    names: dict[tuple[str, str, str], str] = {}
    for attempt in sorted(attempts, key=lambda attempt: attempt.recorded_at):
        server = attempt.setup[Setting("server")]
        if not server.is_unknown:
            queries.setdefault((attempt.variant.model, server.address), server.query)
        if server.name:
            names.setdefault((attempt.variant.model, server.address, server.query), server.name)
    for attempt in attempts:
        server = attempt.setup[Setting("server")]
        query = queries.get((attempt.variant.model, server.address), "") if server.is_unknown else server.query
        name = server.name or names.get((attempt.variant.model, server.address, query))
        attempt.setup |= {Setting("server"): name or server.address, Setting("query"): "" if name else query}


def _drop_what_varies(attempts: list[Attempt]) -> None:
    """A user's agent may choose params and tools for each problem, and a tool's result may be ignored in matching."""
    present = defaultdict(list)
    for attempt in attempts:
        if attempt.is_present:
            present[attempt.variant].append(attempt)
    settings, tools = set(), set()
    for first, *others in present.values():
        results = dict(first.tool_results)
        for other in others:
            settings |= {setting for setting, _ in first.setup.items() ^ other.setup.items()}
            tools |= {call[0] for call, text in other.tool_results.items() if results.setdefault(call, text) != text}
    settings = {setting for setting in settings if setting.kind in ("param", "tool")}
    for attempt in attempts:
        attempt.setup = {setting: value for setting, value in attempt.setup.items() if setting not in settings}
        attempt.tool_results = {call: text for call, text in attempt.tool_results.items() if call[0] not in tools}


def _texts(exchange: Exchange, role: str) -> list[str]:
    return [message.text for message in exchange.protocol.messages(exchange.request) if message.role == role]


def _with_notes(recording: Recording, notes: Body) -> Recording:
    return replace(
        recording,
        variant=VariantKey(notes["prompt"], notes["model"], notes["effort"]),
        text=recording.text if notes["text"] is None else notes["text"].strip(),
        questions=tuple(notes["questions"]),
        replies=[Reply(text, last_turn) for text, last_turn in notes["replies"]],
        hit_turn_limit=notes["hit_turn_limit"],
        finished=notes["finished"],
        has_notes=True,
    )


def _ends_an_answer(exchange: Exchange) -> bool:
    protocol = exchange.protocol
    return bool(protocol.ending(exchange.request, exchange.response)) or not protocol.function_calls(exchange.response)


def _folders(name: str) -> tuple[str, ...]:
    """Those of its model, prompt and effort."""
    return tuple(name.split("/")[:3])
