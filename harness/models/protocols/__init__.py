"""The two APIs through which models are called."""

from harness.models.protocols.base import Body, Protocol, requested_effort, tool_names
from harness.models.protocols.chat import Chat
from harness.models.protocols.responses import Responses, reply_text

__all__ = [
    "CHAT",
    "PROTOCOLS",
    "RESPONSES",
    "Body",
    "Protocol",
    "protocol_at",
    "reply_text",
    "requested_effort",
    "tool_names",
]

RESPONSES = Responses()
CHAT = Chat()
PROTOCOLS: dict[str, Protocol] = {"responses": RESPONSES, "chat": CHAT}  # by the suite's `api`


def protocol_at(url: str) -> Protocol | None:
    """The protocol that a URL names, whatever its host and prefix."""
    path = url.partition("?")[0].rstrip("/")
    for protocol in PROTOCOLS.values():
        if path.endswith(protocol.path):
            return protocol
    return None
