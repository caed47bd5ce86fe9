"""One episode's result. Its fields are those of a line of results.jsonl."""

import json
import re
from dataclasses import dataclass, field, fields
from functools import cache, lru_cache
from operator import attrgetter
from typing import Annotated, Any, Self

from pydantic import AllowInfNan, Field, StrictInt, TypeAdapter, ValidationError
from pydantic.types import Strict

from harness.migrations import upgrade_result
from harness.names import EpisodeKey, ProblemKey, VariantKey
from harness.outcomes import Outcome
from harness.transcript import Call

FORMAT_VERSION = 2  # of a run: its summary and each of its lines name it, since a results.jsonl may travel alone
LATER_RELEASE = "a later release of the harness wrote this run. Upgrade to open it."

# Other tools write results too. What they may write in place of our own types is said here.
Label = Annotated[str, Field(coerce_numbers_to_str=True)]
Number = StrictInt | Annotated[float, Strict(), AllowInfNan(False)]
Answer = str | Number | list[Any] | dict[str, Any]


@dataclass(slots=True)
class StepTrace:
    """One of the steps within a call. `line` is its line in a program."""

    text: str
    line: StrictInt | None
    status: str | None


@dataclass(slots=True)
class CallTrace:
    """A call's part in the solution, and where each argument came from. A call of one step has no `steps`."""

    status: str | None
    sources: dict[str, str | None]
    steps: list[StepTrace] | None = None


@dataclass(slots=True)
class QuestionGrade:
    """One question of a conversation. `last_turn` is the model call that gave its reply.

    One that was never asked has no `reply`, and one that has no answer to compare with has no `correct`.
    """

    question: str
    expected: Answer | None = None
    tolerance: Number | None = None
    choices: list[str] | None = None
    declines: bool = False
    reply: str | None = None
    last_turn: StrictInt | None = None
    outcome: str | None = None
    correct: bool | None = None
    extracted: str | None = None
    grade_reason: str | None = None
    unsure: bool = False
    graded_by: str | None = None


@dataclass(slots=True, kw_only=True)
class Result:
    """A value that cannot be known is None. docs/scores.md explains each field."""

    dataset: Label
    problem: Label
    prompt: str
    model: str
    effort: str | None = None
    repeat: StrictInt = 1
    served_model: str | None = None

    question: str | None = None
    expected: Answer | None = None
    tags: list[Label] | None = None
    difficulty: Number | str | None = None
    group: Label | None = None
    tolerance: Number | None = None
    choices: list[Label] | None = None
    declines: bool | None = None
    required: bool | None = None
    split: Label | None = None
    has_solution: bool | None = None
    has_expected_tools: bool | None = None

    outcome: str | None = None  # an Outcome, unless another tool wrote it
    correct: bool | None = None
    extracted: Label | None = None
    grade_reason: str | None = None
    unsure: bool | None = None
    graded_by: str | None = None
    reply: str | None = None
    conversation: list[QuestionGrade] | None = None
    failed_turn: StrictInt | None = None

    cause: str | None = None
    cause_call: StrictInt | None = None
    cause_step: StrictInt | None = None
    cause_detail: str | None = None
    cause_reference: str | None = None
    explanation: str | None = None

    turns: Number | None = None
    min_turns: Number | None = None
    parallel_turns: Number | None = None
    calls: Number | None = None
    failed_calls: Number | None = None
    wasted_calls: Number | None = None
    repeated_calls: Number | None = None
    unused_calls: Number | None = None
    tool_step_share: Number | None = None
    steps_without_tools: list[str] | None = None
    answer_from_tool: bool | None = None

    sequence: str | None = None
    match_exact: bool | None = None
    match_in_order: bool | None = None
    match_any_order: bool | None = None
    match_subset: bool | None = None
    match_superset: bool | None = None
    precision: Number | None = None
    recall: Number | None = None
    first_difference: str | None = None

    input_tokens: Number | None = None
    cached_tokens: Number | None = None
    output_tokens: Number | None = None
    reasoning_tokens: Number | None = None
    last_turn_tokens: Number | None = None
    cost_usd: Number | None = None
    latency_s: Number | None = None
    judge_calls: dict[str, Number | None] | None = None
    judge_cost_usd: Number | None = None

    tool_calls: list[Call] | None = None
    trace: list[CallTrace] | None = None
    turn_texts: dict[str, str] | None = None

    fault: str | None = None
    error: str | None = None
    api_retries: StrictInt | None = None
    retried_errors: list[str] | None = None
    scorer_errors: dict[str, str] | None = None
    warnings: list[str] | None = None

    # These are no fields of the line. The user's scores stand in it under their own names.
    own_scores: dict[str, Any] = field(default_factory=dict)
    line: str = field(default="", repr=False)
    sent_prompt: str | None = field(default=None, repr=False)  # where the agent has its own
    recorded_at: str | None = field(default=None, repr=False)  # of its last call

    @property
    def variant(self) -> VariantKey:
        return VariantKey(self.prompt, self.model, self.effort)

    @property
    def problem_key(self) -> ProblemKey:
        return ProblemKey(self.dataset, self.problem)

    @property
    def key(self) -> EpisodeKey:
        return EpisodeKey(self.problem_key, self.variant, self.repeat)

    @property
    def replies(self) -> tuple[str, ...]:
        """To each question that was asked."""
        if self.conversation:
            return tuple(question.reply for question in self.conversation if question.reply is not None)
        return () if self.reply is None else (self.reply,)

    @property
    def sure_cause(self) -> str | None:
        """The cause to count. Where the grade is unsure, the reply may be right."""
        return None if self.unsure else self.cause

    @property
    def is_unscored(self) -> bool:
        """Whether a fault kept it from being scored."""
        return self.correct is None and self.outcome != Outcome.SPARED

    @property
    def is_spared(self) -> bool:
        return self.correct is None and self.outcome == Outcome.SPARED

    def score(self, name: str) -> Any:
        """A field, or one of the user's scores."""
        return getattr(self, name) if name in _FIELD_NAMES else self.own_scores.get(name)

    def as_dict(self) -> dict[str, Any]:
        """The line of results.jsonl, as plain data."""
        return dict(json.loads(self.line or self._encoded()))

    def read_calls(self) -> list[Call]:
        """The tool calls, also of a sealed result."""
        if self.tool_calls is not None or not self.line:
            return self.tool_calls or []
        stored = json.loads(self.line).get("tool_calls") or []
        return [Call(call["turn"], call["name"], call["arguments"], call.get("result")) for call in stored]

    def seal(self, line: str | None = None) -> Self:
        """Fix the line, and let go of the transcript, which takes far less memory as text. `whole` brings it back."""
        self.line = line or self._encoded()
        self.tool_calls = self.trace = self.turn_texts = self.steps_without_tools = None
        return self

    def whole(self) -> "Result":
        """A copy that has its transcript, and may be changed and sealed again."""
        result = parse_result(self.line or self._encoded())
        result.line, result.sent_prompt, result.recorded_at = "", self.sent_prompt, self.recorded_at
        return result

    def _encoded(self) -> str:
        return _encode(
            dict(zip(FIELDS, _values_of(self), strict=True), format_version=FORMAT_VERSION) | self.own_scores
        )


_NOT_IN_THE_LINE = ("own_scores", "line", "sent_prompt", "recorded_at")
FIELDS = tuple(each.name for each in fields(Result) if each.name not in _NOT_IN_THE_LINE)
TRANSCRIPT_FIELDS = ("tool_calls", "trace", "turn_texts", "steps_without_tools")
_FIELD_NAMES = frozenset(FIELDS)
RESERVED_NAMES = _FIELD_NAMES | {"format_version"}  # no score of a user's may have one
_values_of = attrgetter(*FIELDS)


def _plain(part: Call | CallTrace | StepTrace | QuestionGrade) -> dict[str, Any]:
    values = {name: getattr(part, name) for name in part.__slots__}
    if isinstance(part, CallTrace) and part.steps is None:
        del values["steps"]
    return values


_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=_plain).encode


class BadResult(ValueError):
    """The message names the field and its fault."""


def parse_result(line: str) -> Result:
    """Results from other tools need only the identity and `correct`. Keys that are not ours are own scores."""
    try:
        given = json.loads(line)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise BadResult("this line is not a JSON object")
    upgraded = upgrade_result(given, RESERVED_NAMES)
    if upgraded is not given:
        given, line = upgraded, _encode(upgraded)
    if given.get("format_version", FORMAT_VERSION) not in range(FORMAT_VERSION + 1):
        raise BadResult(LATER_RELEASE)
    ours = {name: value for name, value in given.items() if name in _FIELD_NAMES}
    try:
        result = _reader().validate_python(ours)
    except ValidationError as error:
        raise BadResult(_first_fault(error, given)) from None
    if "correct" not in given:
        raise BadResult("`correct` is missing")
    if given["correct"] not in (True, False, None):
        raise BadResult(f"`correct` must be true, false or null, not {given['correct']!r}")
    result.own_scores = {name: value for name, value in given.items() if name not in RESERVED_NAMES}
    result.line = line
    if not result.outcome:
        result.outcome = Outcome.SKIPPED if result.correct is None else Outcome.ANSWERED
    return result


@cache
def _reader() -> TypeAdapter[Result]:
    return TypeAdapter(Result)


def _first_fault(error: ValidationError, given: dict[str, Any]) -> str:
    name = str(error.errors()[0]["loc"][0])
    if given.get(name) is None:
        return f"`{name}` is missing"
    return f"`{name}` cannot be {json.dumps(given[name])[:80]}"


def place_of(result: Result) -> tuple[Any, ...]:
    """The order of results.jsonl. It comes from names alone, so that shards merge into the same file."""
    return (result.dataset, _natural(result.problem), result.model, result.prompt, result.effort or "", result.repeat)


@lru_cache(maxsize=64)
def _natural(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name
