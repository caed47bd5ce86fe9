"""Naming a logged episode's prompt, model and effort as a suite would, so that the two pair."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.agents.loop import Agent
from harness.importers.calls import ModelCall
from harness.importers.history import Kind
from harness.names import VariantKey, cassette_name
from harness.suite.load import Variant

DEFAULT = "default"


@dataclass(frozen=True, slots=True)
class Setup:
    """What an episode was run with. `folders` are the model, prompt and effort that our own cassette is filed under."""

    prompt_text: str
    model: str
    effort: str | None
    folders: tuple[str, ...] | None = None


def setup_of(opening: ModelCall, first: ModelCall, folders: tuple[str, ...] | None) -> Setup:
    """`opening` is the first call of the conversation, and `first` that of the problem."""
    return Setup(_prompt_text(opening), first.model, first.effort, folders)


def _prompt_text(call: ModelCall) -> str:
    """The system's messages, and any examples before the question."""
    entries = call.history.entries
    question = max((index for index, entry in enumerate(entries) if entry.kind is Kind.USER), default=0)
    examples = [f"{e.kind.name.lower()}: {e.text}" for e in entries[:question] if e.kind in (Kind.USER, Kind.ASSISTANT)]
    text = "\n\n".join([*call.history.texts(Kind.SYSTEM), *examples])
    return text.removeprefix(Agent.BASE_SYSTEM_PROMPT).strip()


def filed_under(path: Path, dataset: str, problem: str) -> tuple[str, ...] | None:
    """The folders of the variant, if this is where `harness record` keeps a cassette of the problem."""
    parts = path.resolve().parts
    dataset_folder, file = cassette_name("m", "p", None, dataset, problem, 1).split("/")[-2:]
    any_repeat = re.escape(file.removesuffix(".1.json")) + r"\.\d+\."
    if len(parts) > 5 and parts[-2] == dataset_folder and re.match(any_repeat, path.name):
        return parts[-5:-2]
    return None


class Namer:
    """`asked` pairs each episode's problem with its setup. `prompt` and `model` are names that the user chose."""

    def __init__(
        self, asked: Iterable[tuple[str, Setup]], variants: Sequence[Variant], prompt: str | None, model: str | None
    ) -> None:
        self._variants = variants
        self._prompt = prompt
        self._model = model
        texts_by_problem = defaultdict(set)
        for problem, setup in asked:
            if not setup.folders:
                texts_by_problem[problem].add(setup.prompt_text)
        # Prompts that differ only from problem to problem are one prompt, with a date or an example filled in.
        self._has_rivals = any(len(texts) > 1 for texts in texts_by_problem.values())

    def key_of(self, setup: Setup) -> VariantKey:
        if setup.folders:
            key = self._filed(setup, setup.folders)
        else:
            key = VariantKey(self._prompt_name(setup.prompt_text), self._model_name(setup.model), setup.effort)
        return VariantKey(self._prompt or key.prompt, self._model or key.model, key.effort)

    def _filed(self, setup: Setup, folders: tuple[str, ...]) -> VariantKey:
        """A folder's name is the variant's own, unless that was no valid file name."""
        for variant in self._variants:
            if _folders_of(variant.key) == folders:
                return variant.key
        model, prompt, effort = folders
        sent_model, _, sent_effort = _folders_of(VariantKey(prompt, setup.model, setup.effort))
        if model == sent_model:
            model = setup.model
        if effort == sent_effort:
            return VariantKey(prompt, model, setup.effort)
        return VariantKey(prompt, model, None if effort == "_" else effort)

    def _prompt_name(self, text: str) -> str:
        names = {variant.prompt for variant in self._variants if variant.prompt_text.strip() == text}
        if len(names) == 1:
            return names.pop()
        if self._has_rivals:
            return f"prompt-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:6]}"
        # The suite's one prompt has been edited since. That change is what a baseline is for.
        names = {variant.prompt for variant in self._variants}
        return names.pop() if len(names) == 1 else DEFAULT

    def _model_name(self, sent: str) -> str:
        labels = {variant.model for variant in self._variants if variant.table.name == sent}
        return labels.pop() if len(labels) == 1 else sent


def _folders_of(key: VariantKey) -> tuple[str, ...]:
    return tuple(cassette_name(key.model, key.prompt, key.effort, "d", "p", 1).split("/")[:3])
