"""The environment of a user's code: it holds no real key, and leads to the proxy."""

import os
import re
from collections.abc import Iterable

from harness.models import PROTOCOLS

NO_PROXY_YET = "http://127.0.0.1:0/v1"
# How the paths of model APIs end: OpenAI's, Anthropic's, Gemini's and Vertex's, Bedrock's, Ollama's and Cohere's.
MODEL_PATH = re.compile(
    r"(/responses|/completions?|/embeddings|/v1/messages|/v\d/(chat|embed|rerank|moderations)|/api/(chat|generate|embed)"
    r"|:\w*([gG]enerateContent|[eE]mbedContents?|[pP]redict)|/model/.+/(converse|invoke)[\w-]*)/?$"
)
_DUMMY_KEY = "harness-dummy-key"
_KEYS = {protocol.key_variable for protocol in PROTOCOLS.values()} | {"AZURE_OPENAI_API_KEY"}
_REMOVED = {name for protocol in PROTOCOLS.values() for name in protocol.account_variables} | {
    *("OPENAI_ADMIN_KEY", "OPENAI_CUSTOM_HEADERS", "AZURE_OPENAI_AD_TOKEN", "ANTHROPIC_AUTH_TOKEN")
}
# All are set, or a .env file that the user's code loads could fill in one that leads round the proxy.
_ADDRESSES = {protocol.url_variable for protocol in PROTOCOLS.values()} | {
    "AZURE_OPENAI_ENDPOINT",
    "OPENAI_API_BASE",  # LlamaIndex reads no other, and LangChain prefers it
    "ANTHROPIC_API_URL",  # LangChain's
}
_DEFAULTS = {
    "OPENAI_API_VERSION": "2025-04-01-preview",  # AzureOpenAI() needs one, and the proxy ignores it
    "OPENAI_API_TYPE": "openai",  # given both kinds of key, `openai.responses.create` would refuse to choose
}


def hide_keys(key_variables: Iterable[str]) -> None:
    """`key_variables` hold the keys of the suite's models."""
    for name in _REMOVED:
        os.environ.pop(name, None)
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    os.environ.update(dict.fromkeys([*_KEYS, *key_variables], _DUMMY_KEY))
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{direct},127.0.0.1" if direct else "127.0.0.1"


def point_clients_at(url: str) -> None:
    os.environ.update(dict.fromkeys(_ADDRESSES, url))
