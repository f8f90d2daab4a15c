"""Read a user's rows of plain text or of chats."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError, suggest
from cruxtune.core.filters import RejectedError
from cruxtune.core.types import Rejection
from cruxtune.io.columns import find_columns
from cruxtune.io.rows import Row, read_rows

_USUAL_NAMES = {
    "messages": ("messages", "conversations", "conversation"),
    "text": ("text", "content"),
    "id": ("id",),
}
_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}
"""ShareGPT's and others' names for the roles that chat templates know."""


def read_texts(source: str | Path, columns: Mapping[str, str]) -> Iterator[Row | Rejection]:
    """Each row with the fields `id` and either `text` or `messages`, or as a `Rejection`.

    A source with no such row is an error.
    """
    for field in columns.keys() - _USUAL_NAMES.keys():
        raise InputError(f"'{field}' is not a field of a text row. {suggest(field, _USUAL_NAMES)}")
    names = {
        f"{field} {rank}": name
        for field, usual in _USUAL_NAMES.items()
        for rank, name in enumerate([columns[field]] if field in columns else usual)
        # A column of text that the user names is not passed over for a chat beside it.
        if field != "messages" or field in columns or "text" not in columns
    }
    first_fault, found_any = None, False
    for number, row in enumerate(read_rows(source, columns=names)):
        if isinstance(row, Row):
            try:
                row = Row(row.line, _fields(row.fields, names, f"row_{number}"), row.file)
                found_any = True
            except RejectedError as error:
                row = row.rejected(error.reason, error.detail)
        if isinstance(row, Rejection):
            first_fault = first_fault or row
        yield row
    if not found_any:
        why = f" Line {first_fault.line}: {first_fault.detail}." if first_fault else ""
        raise InputError(
            f"{source} has no row of `text` or `messages`.{why} If its column has another name, "
            "give the source `columns: {text: NAME}` or `columns: {messages: NAME}`."
        )


def _fields(row: Mapping[str, Any], names: Mapping[str, str], default_id: str) -> dict[str, Any]:
    columns, found = find_columns(row, names), {}
    for key in reversed([*names]):
        if key in columns and row[columns[key]] not in (None, "", []):
            found[key.split()[0]] = row[columns[key]]
    name = str(found.get("id", default_id))
    if "messages" in found:
        return {"id": name, "messages": _messages(found["messages"])}
    if not isinstance(text := found.get("text"), str) or not text.strip():
        raise RejectedError("no_text", f"no text or messages among {', '.join(map(repr, row))}")
    return {"id": name, "text": text}


def _messages(given: object) -> list[dict[str, str]]:
    if isinstance(given, str):  # As a table's cell holds them.
        try:
            given = json.loads(given)
        except (ValueError, RecursionError):
            raise RejectedError("bad_messages", "the messages are not JSON") from None
    if not isinstance(given, list) or not all(isinstance(one, dict) for one in given):
        raise RejectedError("bad_messages", "the messages are not a list of objects")
    messages = list(map(_message, given))
    if not any(one["role"] == "assistant" and one["content"].strip() for one in messages):
        raise RejectedError("no_reply", "no message is the assistant's, so none would be trained")
    return messages


def _message(given: Mapping[str, Any]) -> dict[str, str]:
    role, content = given.get("role") or given.get("from"), given.get("content", given.get("value"))
    if given.get("tool_calls") or given.get("function_call"):
        raise RejectedError("tool_call", "a message calls a tool")
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        parts = [part.get("text") for part in content]
        content = "".join(parts) if all(isinstance(part, str) for part in parts) else None
    if not (isinstance(role, str) and isinstance(content, str)):
        raise RejectedError("bad_messages", "a message lacks a role, or its content is not text")
    message = {"role": _ROLES.get(role.lower(), role.lower()), "content": content}
    if (thought := given.get("reasoning_content")) and isinstance(thought, str):
        message["reasoning_content"] = thought
    return message
