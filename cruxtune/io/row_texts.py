"""The texts in a row of any shape, each named by its path, such as `messages[1].content`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from cruxtune.core.errors import InputError, suggest

_INDEX = re.compile(r"\[\d*\]")
_BODY = re.compile(r"[\r\n]*(?:\t|  )\s*\S")


def row_texts(row: Mapping[str, Any], fields: Sequence[str] = ()) -> dict[str, str]:
    """Every text of `row`, or only those at or under one of `fields`."""
    texts: dict[str, str] = {}
    for name, value in row.items():
        _collect(name, value, texts)
    if fields:
        return {p: text for p, text in texts.items() if any(is_within(p, f) for f in fields)}
    return texts


def joined_texts(texts: Mapping[str, str]) -> dict[str, str]:
    """Functions that begin in one field and go on in another, named as `prompt+completion`."""
    # One body is enough for a completion, and keeps the work linear.
    if not (body := next(filter(_BODY.match, texts.values()), None)):
        return {}
    paths, place = list(texts), list(texts.values()).index(body)
    heads = [*reversed(paths[:place]), *paths[place + 1 :]]
    if not (head := next((head for head in heads if "def " in texts[head]), None)):
        return {}
    gap = "" if texts[head].endswith("\n") or body[0] in "\r\n" else "\n"
    return {f"{head}+{paths[place]}": texts[head] + gap + body}


@lru_cache(maxsize=4096)
def is_within(path: str, field: str) -> bool:
    """`messages`, `messages.content` and `messages[].content` all cover `messages[1].content`."""
    field = field.replace("[]", "")
    return any(
        name == field or name.startswith((f"{field}.", f"{field}["))
        for name in (path, _INDEX.sub("", path))
    )


@lru_cache(maxsize=4096)
def general_path(path: str) -> str:
    """The same for all items of a list: `messages[].content`."""
    return _INDEX.sub("[]", path)


def missing_field_error(field: str, present: Iterable[str]) -> InputError:
    return InputError(f"No row has text in the field '{field}'. {suggest(field, present)}")


def _collect(path: str, value: object, texts: dict[str, str]) -> None:
    if isinstance(value, str):
        while path in texts:  # A key `a.b` beside an object `a` that holds `b`.
            path += "'"
        texts[path] = value
    elif isinstance(value, dict):
        for key, item in value.items():
            _collect(f"{path}.{key}", item, texts)
    elif isinstance(value, list | tuple):
        if (ending := _line_ending(value)) is not None:
            _collect(path, ending.join(value), texts)
        else:
            for index, item in enumerate(value):
                if not isinstance(item, int | float):
                    _collect(f"{path}[{index}]", item, texts)
    elif isinstance(value, bytes):
        _collect(path, value.decode(errors="replace"), texts)


def _line_ending(items: Sequence[Any]) -> str | None:
    """What to join the items with, if they are the lines of one text, as in a notebook."""
    if len(items) < 2 or not all(isinstance(item, str) for item in items):
        return None
    if all(item.find("\n") == len(item) - 1 >= 0 for item in items[:-1]):
        return ""
    is_code = any(a.rstrip().endswith(":") and _BODY.match(b) for a, b in pairwise(items))
    return "\n" if is_code and not any("\n" in item for item in items) else None
