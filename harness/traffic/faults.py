"""What an API error means: wait and try again, or stop, and how much to stop."""

import email.utils
import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

Scope = Literal["call", "variant", "model", "server"]

_EFFORT_WORDS = re.compile(r"reasoning[._ ]effort|not support (?:thinking|reasoning)|parameter: '?reasoning'?", re.I)
_NO_MODEL_WORDS = re.compile(r"model\b.*(?:not found|does not exist|deprecated|retired|shut down)", re.I)
_EFFORT_PARAMS = {"reasoning", "reasoning.effort", "reasoning_effort"}
_EMPTY_ACCOUNT = {"insufficient_quota", "billing_hard_limit_reached", "billing_not_active"}
_THROTTLED = {"rate_limit_exceeded", "slow_down"}


@dataclass(frozen=True)
class Fault:
    """A failed attempt. `scope` is what it stops: at once, or if `transient` when retries run out."""

    words: str
    scope: Scope = "call"
    advice: str = ""
    outcome: str = "api_error"
    transient: bool = False
    throttled: bool = False
    retry_after: float = 0


def from_status(status: int, text: str, headers: Mapping[str, str], effort: str | None) -> Fault:
    error = _error_object(text)
    message = str(error.get("message") or " ".join(text.split())[:200] or "no message")
    words = f"HTTP {status}: {message}"
    codes, param = {str(error.get("code")), str(error.get("type"))}, str(error.get("param"))
    if status == 402 or codes & _EMPTY_ACCOUNT:
        return Fault(words, "server", "Add credit to the account, then run `harness record` again.")
    if status == 401:
        return Fault(words, "server", "Check the API key, then run `harness record` again.")
    if status in (408, 409, 429) or status >= 500:
        wait, transient = _retry_after(headers), headers.get("x-should-retry") != "false"
        return Fault(words, transient=transient, throttled=status == 429, retry_after=wait)
    # The words are read only where the server names no parameter, as Ollama does not.
    if "model_not_found" in codes or (param in ("None", "model") and _NO_MODEL_WORDS.search(message)):
        return Fault(words, "model", "Correct the model's name, or move to its replacement.")
    if effort and (param in _EFFORT_PARAMS or (param == "None" and _EFFORT_WORDS.search(message))):
        return Fault(words, "variant", outcome="unsupported")
    if codes & {"unsupported_parameter", "unsupported_value", "unknown_parameter", "invalid_function_parameters"}:
        return Fault(words, "variant", "Correct the model's `params` or the tool's schema.")
    if "previous_response_not_found" in codes:
        return Fault(words, advice="The server has forgotten the recorded turns: use `harness record --fresh`.")
    if status == 403:
        return Fault(words, "model", "Check that the key may use this model.")
    if status < 400 or (status in (404, 405) and not error.get("param")):
        return Fault(words, "model", "Check `base_url`: it usually ends in /v1.")
    return Fault(words)


def from_failed_body(words: str, body: Mapping[str, Any]) -> Fault:
    """A status of 200 whose body is no finished response."""
    error = body.get("error")
    code = (error.get("code") or error.get("type")) if isinstance(error, dict) else None
    if code in _EMPTY_ACCOUNT:
        return from_status(402, json.dumps(body), {}, None)
    unfinished = body.get("status") in ("cancelled", "queued", "in_progress")
    transient = not unfinished and (code in (None, "server_error", *_THROTTLED) or isinstance(code, int))
    return Fault(words, transient=transient, throttled=code in _THROTTLED)


def _error_object(text: str) -> dict[str, Any]:
    with suppress(ValueError, AttributeError):
        body = json.loads(text)
        error = body.get("error", body)
        return error if isinstance(error, dict) else {"message": error}
    return {}


def _retry_after(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0
