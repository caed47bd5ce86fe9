"""The text that the model sees, from a question that comes in pieces."""

import re
from dataclasses import dataclass
from typing import Any

from harness.datasets.cells import BadValue, decoded, text_of

NOT_A_DATASET = "Use `harness score` to grade logged conversations, or `harness add` to make a problem of one"

_MOST_TABLE_CELLS = 1_000_000
_USER_ROLES = ("user", "human")
_ASSISTANT_ROLES = ("assistant", "gpt")


@dataclass(frozen=True, slots=True)
class Chat:
    """What a list of messages asks, the reply that follows it, and whether anything comes before."""

    question: str
    reply: str | None
    has_more: bool


def read_chat(value: Any) -> Chat | None:
    """None if the value is no list of messages. The last user's message is the question."""
    if isinstance(value, str) and not re.match(r"""\[\s*\{\s*["'](?:role|content|from|type)["']""", value):
        return None
    messages = decoded(value)
    if not (isinstance(messages, list) and all(isinstance(item, dict) for item in messages)):
        return None
    messages = [item for item in messages if _role(item)]  # Responses items for tools and reasoning have no role
    if not messages:
        return None
    from_user = [index for index, message in enumerate(messages) if _role(message) in _USER_ROLES]
    asked = from_user[-1] if from_user else 0  # a few evals ask in the system message
    replies = [message for message in messages[asked + 1 :] if _role(message) in _ASSISTANT_ROLES]
    return Chat(_content(messages[asked]), _reply_text(replies[-1]) if replies else None, has_more=asked > 0)


def is_message(value: Any) -> bool:
    roles = ("system", "developer", *_USER_ROLES, *_ASSISTANT_ROLES)
    return isinstance(value, dict) and _role(value) in roles and ("content" in value or "value" in value)


def _reply_text(message: dict[str, Any]) -> str:
    try:
        return _content(message)
    except BadValue:  # it holds tool calls, and is never sent
        return ""


def _role(message: dict[str, Any]) -> Any:
    return message.get("role") or message.get("from")


def _content(message: dict[str, Any]) -> str:
    content = message.get("content", message.get("value"))
    if not isinstance(content, list):
        return text_of(content)
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
        raise BadValue("a message holds an image or a file, and only text can be sent")
    return "\n".join(part["text"] for part in content).strip()


def with_material(question: str, fields: dict[str, Any]) -> str:
    """The passage and the table, then the question. What the question holds already is not said twice."""
    table = table_text(fields.get("table"))
    if table and table not in question and "table_title" in fields:
        table = f"{text_of(fields['table_title'])}\n{table}"
    pieces = [passage_text(fields.get("passage")), table, passage_text(fields.get("after_table"))]
    return "\n\n".join([*(piece for piece in pieces if piece and piece not in question), question])


def is_a_name(value: Any) -> bool:
    """A `table` of `7`, or a `passage` of `p-12.txt`, names the thing and does not hold it."""
    if isinstance(decoded(value), list | dict):
        return False
    return bool(re.fullmatch(r"[\w./#-]*|https?://\S+", text_of(value), re.ASCII))


def passage_text(value: Any) -> str:
    value = decoded(value)
    if isinstance(value, list):
        return "\n".join(filter(None, map(passage_text, value)))
    if isinstance(value, dict):
        if "text" in value:
            return passage_text(value["text"])
        return "\n".join(f"{name}: {passage_text(member)}" for name, member in value.items())
    return text_of(value)


def table_text(value: Any) -> str:
    """Text stays as it is. Rows, columns or objects become lines of cells with `|` between them."""
    value = decoded(value)
    if not isinstance(value, list | dict):
        return text_of(value)
    return "\n".join(" | ".join(map(_cell_text, row)) for row in _table_rows(value))


def _table_rows(table: list[Any] | dict[str, Any]) -> list[list[Any]]:
    if isinstance(table, dict):
        return _rows_of_object(table)
    if table and all(isinstance(row, dict) for row in table):
        header = list(dict.fromkeys(name for row in table for name in row))
        if len(header) * len(table) > _MOST_TABLE_CELLS:
            raise BadValue(f"the table has more than {_MOST_TABLE_CELLS:,} cells")
        return [header, *([row.get(name) for name in header] for row in table)]
    return [row if isinstance(row, list) else [row] for row in table]


def _rows_of_object(table: dict[str, Any]) -> list[list[Any]]:
    for body in ("rows", "data", "table"):
        if isinstance(table.get(body), list) and all(isinstance(row, list | dict) for row in table[body]):
            titles = [[table[name]] for name in ("title", "caption") if table.get(name)]
            headers = [table[name] for name in ("header", "headers", "columns") if isinstance(table.get(name), list)]
            return [*titles, *headers, *_table_rows(table[body])]
    columns = list(table.values())
    if all(isinstance(column, list) for column in columns) and len(set(map(len, columns))) == 1:
        return [list(table), *map(list, zip(*columns, strict=True))]
    return [[name, value] for name, value in table.items()]


def _cell_text(cell: Any) -> str:
    if isinstance(cell, list):
        return ", ".join(map(_cell_text, cell))
    if isinstance(cell, dict):
        return ", ".join(f"{name}: {_cell_text(member)}" for name, member in cell.items())
    return text_of(cell)
