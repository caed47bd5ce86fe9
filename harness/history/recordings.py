"""Every episode that a suite has recorded, from its cassettes and from the local store."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from harness.agents.loop import Agent
from harness.cassettes.cache import episode_id
from harness.cassettes.folder import CassetteFolder, repeat_of
from harness.cassettes.format import Cassette, CorruptCassette, parse_cassette
from harness.cassettes.placeholders import redacted_cassette
from harness.importers.history import Kind, history_of
from harness.models import Body
from harness.models.exchange import Exchange
from harness.names import VariantKey, cassette_name
from harness.suite.load import Suite
from harness.suite.plan import USUAL_TURN_LIMIT, Episode
from harness.transcript import Reply


@dataclass(slots=True)
class Recording:
    """`text` is its prompt. It is `labelled` if the store noted its replies; else they are read from its traffic.

    `episode` is the planned one whose cassette this now is, if any.
    """

    exchanges: list[Exchange]
    cassette: str
    variant: VariantKey
    text: str
    questions: tuple[str, ...]
    replies: list[Reply]
    hit_turn_limit: bool
    finished: bool = True
    labelled: bool = False
    episode: Episode | None = None

    @property
    def repeat(self) -> int:
        return repeat_of(self.cassette)

    @property
    def recorded_at(self) -> str:
        return max(exchange.recorded_at or "" for exchange in self.exchanges)


class Recordings:
    """Each comes once, however many files hold it, but for those that several planned episodes share."""

    def __init__(self, suite: Suite, episodes: Sequence[Episode]) -> None:
        self._suite, self._folder = suite, CassetteFolder(suite)
        self._episodes = episodes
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
        for labels, data in self._folder.cache.episodes():
            if self._folder.is_episode(labels["cassette"]):
                with suppress(CorruptCassette):
                    yield labels["cassette"], parse_cassette(data)
        for name in unplanned:
            yield name, self._folder.read_if_whole(name)

    def _read(self, name: str, cassette: Cassette | None) -> Recording | None:
        if cassette is None or not cassette.exchanges or self._folder.other_owner(cassette.suite):
            return None
        exchanges = redacted_cassette(cassette, self._folder.redactor)[0].exchanges
        try:
            recording = self._from_traffic(name, exchanges)
        except (AttributeError, TypeError):  # a request of no known shape
            return None
        labels = self._folder.cache.notes(exchanges)
        return _with_labels(recording, labels) if "replies" in labels else recording

    def _from_traffic(self, name: str, exchanges: list[Exchange]) -> Recording:
        first, last = exchanges[0], exchanges[-1]
        questions = tuple(history_of(last.protocol, last.request).texts(Kind.USER))
        replies = [
            Reply(exchange.protocol.reply(exchange.response), turn)
            for turn, exchange in enumerate(exchanges, 1)
            if _ends_an_answer(exchange)
        ]
        hit_turn_limit = not _ends_an_answer(last)
        # A user's agent may answer through a tool, so its traffic alone does not tell how it ended.
        finished = not (hit_turn_limit and self._suite.settings.agent.is_users and not self._is_long(exchanges))
        variant, text = self._variant(name), self._sent_prompt(first)
        return Recording(exchanges, name, variant, text, questions, replies, hit_turn_limit, finished)

    def _is_long(self, exchanges: list[Exchange]) -> bool:
        """Enough to have reached the turn limit."""
        return len(exchanges) >= (self._suite.settings.max_turns or USUAL_TURN_LIMIT)

    def _variant(self, name: str) -> VariantKey:
        model, prompt, effort = folders = _folders(name)
        if folders in self._variants:
            return self._variants[folders]
        labels = {known[0]: key.model for known, key in self._variants.items()}
        return VariantKey(prompt, labels.get(model, model), None if effort == "_" else effort)

    def _sent_prompt(self, first: Exchange) -> str:
        """Without what changes from one episode to the next."""
        history = history_of(first.protocol, first.request)
        text = "\n\n".join(history.texts(Kind.SYSTEM)).removeprefix(Agent.BASE_SYSTEM_PROMPT).strip()
        if not self._suite.settings.agent.is_users:
            return text
        for question in filter(None, history.texts(Kind.USER)[-1:]):
            text = text.replace(question, "{question}")
        return self._folder.matcher.without_patterns(text)


def _with_labels(recording: Recording, labels: Body) -> Recording:
    return replace(
        recording,
        variant=VariantKey(labels["prompt"], labels["model"], labels["effort"]),
        text=recording.text if labels["text"] is None else labels["text"].strip(),
        questions=tuple(labels["questions"]),
        replies=[Reply(text, last_turn) for text, last_turn in labels["replies"]],
        hit_turn_limit=labels["hit_turn_limit"],
        finished=labels["finished"],
        labelled=True,
    )


def _ends_an_answer(exchange: Exchange) -> bool:
    protocol = exchange.protocol
    return bool(protocol.ending(exchange.request, exchange.response)) or not protocol.function_calls(exchange.response)


def _folders(name: str) -> tuple[str, ...]:
    """Those of its model, prompt and effort."""
    return tuple(name.split("/")[:3])
