"""The suite's [agent] table."""

import re
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from harness.suite.tables import Name, Reference, Table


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
