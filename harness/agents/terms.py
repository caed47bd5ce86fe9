"""What a variant asks of each request that a user's agent sends."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harness.errors import EpisodeError
from harness.models import CHAT, Body, Protocol, requested_effort


@dataclass(frozen=True)
class Terms:
    """`max_turns` is for each question. `drops_null_effort` takes out an effort field that holds nothing."""

    model: str
    effort: str | None
    api: str
    params: Mapping[str, Any]
    max_turns: int
    drops_null_effort: bool
    keeps_own_effort: bool

    def breach(self, protocol: Protocol, request: Body) -> EpisodeError | None:
        """Why the request does not belong under the variant's name, if it does not."""
        if self.api == "chat" and protocol is not CHAT:
            fault = f'the agent called {protocol.path}, and its model has `api = "chat"`'
            return EpisodeError("agent_error", fault, "Make the agent use Chat Completions, or change the suite.")
        if request.get("model") != self.model:
            return _sent_another("model", request.get("model"), self.model)
        if requested_effort(request) != self.effort and not self.keeps_own_effort:
            return _sent_another("effort", requested_effort(request), self.effort)
        return None

    def completed(self, request: Body) -> Body:
        """The request as the server gets it."""
        if self.drops_null_effort and requested_effort(request) is None:
            request = _without_effort(request)
        merged = {**request, **self.params}
        if "reasoning" in self.params:
            merged["reasoning"] = (request.get("reasoning") or {}) | self.params["reasoning"]
        return merged


def _without_effort(request: Body) -> Body:
    kept = {name: value for name, value in request.items() if name not in ("reasoning", "reasoning_effort")}
    reasoning = {name: value for name, value in (request.get("reasoning") or {}).items() if name != "effort"}
    return kept | {"reasoning": reasoning} if reasoning else kept


def _sent_another(what: str, sent: Any, wanted: str | None) -> EpisodeError:
    def named(value: Any) -> str:
        return f"the {what} `{value}`" if value else f"no {what}"

    fault = f"the agent sent {named(sent)}, and its variant has {named(wanted)}"
    advice = f"Make the agent send the {what} that it is given, or change the suite."
    return EpisodeError("agent_error", fault, advice)
