"""What every format yields, and the limits that all of them keep."""

import json
from collections.abc import Iterator
from typing import Any

from cruxtune.core.types import Rejection

MAX_ROW_CHARS = 1_000_000
MAX_DEPTH = 100
"""Lists and objects within one another."""
EXCERPT_CHARS = 2_000
"""How much of a broken row is copied into its rejection."""

Record = tuple[int, dict[str, Any]] | tuple[int, dict[str, Any], str] | Rejection
"""A row's fields with the number of its first line, or of the row where there are no lines.

A row that was a line of faultless JSON in ASCII has that line too.
"""

Verdicts = Iterator[tuple[int, dict[str, Any] | None]]
"""For each record of a file in turn: its line, and its fields if it is to be kept."""

_SCALARS = (str, int, float, bool, type(None))


def broken(line: int, detail: str, text: str, reason: str = "unreadable") -> Rejection:
    return Rejection(line, reason, detail, {"text": text[:EXCERPT_CHARS].rstrip("\n")})


def too_long(line: int, text: str) -> Rejection:
    return broken(line, f"the row has more than {MAX_ROW_CHARS:,} characters", text, "too_large")


def too_deep(line: int, text: str) -> Rejection:
    return broken(line, f"the row is nested more than {MAX_DEPTH} deep", text, "too_deep")


def json_record(line: int, value: object, text: str) -> Record:
    """The record for a JSON value that was read from `text`."""
    if len(text) > MAX_ROW_CHARS:
        return too_long(line, text)
    if is_too_deep(value, text):
        return too_deep(line, text)
    if not isinstance(value, dict):
        return broken(line, "the row is not a JSON object", text)
    return line, value


def typed_record(line: int, fields: dict[str, Any]) -> Record:
    """The record for a row of typed columns, with dates, bytes and the like made text."""
    if all(type(value) in _SCALARS for value in fields.values()):
        texts = [value for value in fields.values() if type(value) is str]
        if sum(map(len, texts)) <= MAX_ROW_CHARS:
            return line, fields
    text = json.dumps(fields, default=_as_text, ensure_ascii=False)
    return json_record(line, json.loads(text), text)


def is_too_deep(value: object, text: str) -> bool:
    """Whether a JSON value that was read from `text` is nested past the limit."""
    has_inner = "[" in text or text.find("{", 1) > 0
    return has_inner and text.count("[") + text.count("{") > MAX_DEPTH and _exceeds_depth(value)


def _as_text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _exceeds_depth(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        contents = (item.values() if isinstance(item, dict) else item for item in level)
        level = [
            child
            for children in contents
            if not isinstance(children, _SCALARS)
            for child in children  # type: ignore[attr-defined]
            if isinstance(child, (dict, list))
        ]
        if not level:
            return False
    return True
