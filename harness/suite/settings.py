"""The keys of the suite file."""

import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, field_validator, model_validator

from harness.errors import suggest
from harness.problems.columns import USUAL_NAMES

DEFAULT_PROMPT = "You solve math problems. Use the tools for every calculation."  # cassettes match on it
_SET_BY_HARNESS = ("model", "input", "messages", "instructions", "tools", "stream", "background", "reasoning_effort")

Name = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Reference = Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")]


class Table(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                misplaced = cls is not Settings and key in Settings.model_fields
                hint = "It belongs above the first [table]." if misplaced else suggest(key, cls.model_fields)
                raise UnknownKey(key, f"unknown key `{key}`. {hint}")
        return data


class UnknownKey(ValueError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def _short_for(key: str) -> BeforeValidator:
    """Lets a bare string stand for a table with that one key."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


class DatasetTable(Table):
    path: Name
    name: Name | None = None
    limit: Count | None = None
    columns: dict[str, Name] = {}

    @field_validator("columns")
    @classmethod
    def _known_fields(cls, columns: dict[str, str]) -> dict[str, str]:
        for field in columns.keys() - USUAL_NAMES.keys():
            raise ValueError(f"a problem has no field `{field}`. {suggest(field, USUAL_NAMES)}")
        return columns


class PromptTable(Table):
    text: str | None = None
    file: Name | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.text is None) == (self.file is None):
            raise ValueError('a prompt is a text, or { file = "..." }')
        return self


class PriceTable(Table):
    input: Amount
    cached_input: Amount | None = None
    output: Amount


class ModelTable(Table):
    name: Name
    label: Name | None = None
    base_url: str | None = None
    api_key_env: Name | None = None
    efforts: list[Name] | None = None
    params: dict[str, JsonValue] = {}
    price: PriceTable | None = None

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        if not re.fullmatch(r"https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/[^\s?#]*)?", url):
            raise ValueError("must be an address such as http://127.0.0.1:11434/v1, with no password or query")
        return url

    @field_validator("api_key_env")
    @classmethod
    def _variable_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise ValueError("must be the name of an environment variable, not the key itself")
        return name

    @field_validator("params")
    @classmethod
    def _nothing_of_ours(cls, params: dict[str, Any]) -> dict[str, Any]:
        for key in params.keys() & _SET_BY_HARNESS:
            raise ValueError(f"`{key}` is set by the harness, and cannot be a param")
        reasoning = params.get("reasoning", {})
        if not isinstance(reasoning, dict) or "effort" in reasoning:
            raise ValueError("set the effort with `efforts`, so that results are named by it")
        return params


class AgentTable(Table):
    tools: Reference | None = None
    schemas: Name | None = None
    function: Reference | None = None
    command: Annotated[list[str], Field(min_length=1)] | None = None
    timeout: Annotated[float, Field(gt=0)] = 120
    ignore_fields: list[Name] = []
    ignore_patterns: list[Name] = []

    @property
    def is_users(self) -> bool:
        return bool(self.tools or self.function or self.command)

    @field_validator("ignore_patterns")
    @classmethod
    def _compilable(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"`{pattern}` is not a regular expression: {error}") from None
        return patterns

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if sum(map(bool, (self.tools, self.function, self.command))) > 1:
            raise ValueError("give only one of `tools`, `function` and `command`")
        if self.schemas and not self.tools:
            raise ValueError("`schemas` goes with `tools`")
        return self


class GateTable(Table):
    margin: Annotated[float, Field(ge=0, lt=1)] | None = None
    min_accuracy: Annotated[float, Field(ge=0, le=1)] | None = None
    max_mean_turns: Amount | None = None
    max_mean_cost_usd: Amount | None = None
    strict: bool = False


class Settings(Table):
    datasets: Annotated[list[Annotated[DatasetTable, _short_for("path")]], Field(min_length=1)]
    models: Annotated[list[Annotated[ModelTable, _short_for("name")]], Field(min_length=1)]
    prompts: dict[Name, Annotated[PromptTable, _short_for("text")]] = {}
    efforts: list[Name] = []
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    max_turns: Count | None = None
    cassettes: Name = "cassettes"
    scorers: list[Reference] = []
    concurrency: Count = 8
    retries: Annotated[int, Field(ge=0)] = 8
    request_timeout: Annotated[float, Field(gt=0)] = 600
    agent: AgentTable = Field(default_factory=AgentTable)
    gate: GateTable = Field(default_factory=GateTable)
