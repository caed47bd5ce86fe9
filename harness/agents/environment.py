"""The environment in which a user's agent runs: it holds no real key, and leads to the harness's endpoint."""

import os
from collections.abc import Iterable

from harness.agents.task import Task

_DUMMY_KEY = "harness-dummy-key"
NOWHERE = "http://127.0.0.1:0/v1"  # until there is an episode
_REMOVED = ("OPENAI_ADMIN_KEY", "OPENAI_CUSTOM_HEADERS", "OPENAI_API_BASE", "AZURE_OPENAI_AD_TOKEN")
_DEFAULTS = {
    "OPENAI_API_VERSION": "2025-04-01-preview",  # AzureOpenAI() needs one, and the endpoint ignores it
    "OPENAI_API_TYPE": "openai",  # given both kinds of key, `openai.responses.create` would refuse to choose
}


def hide_keys(key_variables: Iterable[str]) -> None:
    """`key_variables` hold the keys of the suite's models."""
    for name in _REMOVED:
        os.environ.pop(name, None)
    os.environ.update(_DEFAULTS | dict(os.environ))
    os.environ.update(dict.fromkeys(["OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", *key_variables], _DUMMY_KEY))
    os.environ.update(OPENAI_BASE_URL=NOWHERE, AZURE_OPENAI_ENDPOINT=NOWHERE)
    unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{unproxied},127.0.0.1" if unproxied else "127.0.0.1"


def export(task: Task) -> None:
    """Put the task's variant and address in this process's environment."""
    os.environ.update(HARNESS_MODEL=task.model, HARNESS_PROMPT=task.prompt)
    # Azure's is set even where it was not, or a .env file that the agent loads would lead round the harness.
    os.environ.update(OPENAI_BASE_URL=task.url, AZURE_OPENAI_ENDPOINT=task.url)
    os.environ.pop("HARNESS_EFFORT", None)
    if task.effort is not None:
        os.environ["HARNESS_EFFORT"] = task.effort
