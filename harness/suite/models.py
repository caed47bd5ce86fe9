"""The suite's [[models]] tables."""

import re
from typing import Any

from pydantic import JsonValue, field_validator

from harness.suite.tables import Amount, Name, Table

_SET_BY_HARNESS = ("model", "input", "messages", "instructions", "tools", "stream", "background", "reasoning_effort")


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
