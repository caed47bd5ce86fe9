"""The ways in which an episode ends, and who may grade it."""

from enum import StrEnum


class Outcome(StrEnum):
    ANSWERED = "answered"

    # The model's doing, so they count as wrong.
    NO_ANSWER = "no_answer"
    REFUSED = "refused"
    TRUNCATED = "truncated"
    TURN_LIMIT = "turn_limit"

    # Not the model's doing, so they are not scored.
    MISSING = "missing"
    STALE = "stale"
    API_ERROR = "api_error"
    AGENT_ERROR = "agent_error"
    UNSUPPORTED = "unsupported"
    SKIPPED = "skipped"
    GRADER_ERROR = "grader_error"

    # Not played, since the decision was made without it. That is no fault.
    SPARED = "spared"


class GradedBy(StrEnum):
    RULES = "rules"
    GRADER = "grader"
    OVERRIDE = "override"
