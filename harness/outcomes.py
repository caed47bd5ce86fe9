"""The ways in which an episode ends, why it was wrong, and who may grade it."""

from enum import StrEnum


class Outcome(StrEnum):
    ANSWERED = "answered"

    # The model's doing, so they count as wrong.
    NO_ANSWER = "no_answer"
    REFUSED = "refused"
    TRUNCATED = "truncated"
    TURN_LIMIT = "turn_limit"
    CRASHED = "crashed"  # the agent raised on the model's response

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


class Cause(StrEnum):
    CUT_OFF = "cut_off"
    CRASHED = "crashed"
    NO_TOOLS = "no_tools"
    LOOPED = "looped"
    RAN_PAST = "ran_past"
    MISCOPIED = "miscopied"
    BAD_CALL = "bad_call"
    TOOL_WRONG = "tool_wrong"
    WRONG_OPERAND = "wrong_operand"
    WRONG_STEP = "wrong_step"
    ROUNDED_EARLY = "rounded_early"
    STOPPED_EARLY = "stopped_early"
    NOT_DECLINED = "not_declined"
    OTHER = "other"


class GradedBy(StrEnum):
    RULES = "rules"
    JUDGE = "judge"
    GRADER = "grader"
    OVERRIDE = "override"
