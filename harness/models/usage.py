"""Reading what a call used. A count that is absent, or is no count, is unknown."""

from typing import Any

from harness.transcript import Turn

_TOO_MANY = 10**10


def read_usage(usage: Any, sent: str, sent_details: str, received: str, received_details: str) -> Turn:
    """A turn with only its counts. The other arguments are the names that the protocol gives the fields."""
    turn = Turn()
    if type(usage) is not dict:
        return turn
    turn.input_tokens = count_of(usage.get(sent))
    turn.output_tokens = count_of(usage.get(received))
    if type(details := usage.get(sent_details)) is dict:
        turn.cached_tokens = count_of(details.get("cached_tokens"))
        if "cache_write_tokens" in details:
            _read_cache_writes(turn, details)
    if type(details := usage.get(received_details)) is dict:
        turn.reasoning_tokens = count_of(details.get("reasoning_tokens"))
    if turn.input_tokens is not None and turn.output_tokens is not None:
        hidden = (count_of(usage.get("total_tokens")) or 0) - turn.input_tokens - turn.output_tokens
        if hidden > 0:  # Gemini and xAI bill thinking as output, and leave it out of that count
            turn.output_tokens += hidden
            turn.reasoning_tokens = turn.reasoning_tokens or hidden
    turn.cost_usd = stated_bill(usage)
    return turn


def unbilled() -> Turn:
    """The turn of a call that the server answered with an error."""
    return Turn(input_tokens=0, cached_tokens=0, output_tokens=0, reasoning_tokens=0, cost_usd=0.0)


def count_of(value: Any) -> int | None:
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < _TOO_MANY else None


def _read_cache_writes(turn: Turn, details: dict[str, Any]) -> None:
    turn.cache_write_tokens = count_of(details["cache_write_tokens"])
    if type(by_lifetime := details.get("cache_write_tokens_details")) is dict:
        turn.long_cache_write_tokens = count_of(by_lifetime.get("ttl_12h_tokens"))


def stated_bill(usage: dict[str, Any]) -> float | None:
    bill = _dollars(usage.get("cost"))
    if bill is None or usage.get("is_byok") is not True:
        return bill
    # With the user's own provider key, OpenRouter's `cost` is only its fee.
    details = usage.get("cost_details")
    upstream = _dollars(details.get("upstream_inference_cost")) if type(details) is dict else None
    return None if upstream is None else bill + upstream


def _dollars(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < _TOO_MANY else None
