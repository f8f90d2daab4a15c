"""Read the fields of a reply that is a JSON object, or would be but for a model's usual slips."""

import json
import re
from contextlib import suppress
from typing import NamedTuple

from cruxtune.formats.replies.markers import Markers
from cruxtune.programs.expressions import (
    NOT_LITERAL,
    end_of_line,
    literal_value,
    parse_expression,
)

_OPENING = re.compile(
    r"""(?:^|`|(?i:json)>?|(?<=\w\w)[:.!]\** )[ \t]*+(?:\[\s*+)?(?=\{\s*+["'])""", re.MULTILINE
)
_KEYS = Markers(r"""(?:[{,]|(?m:^))[ \t]*+(?P<key>["'][\w -]{1,40}["'])[ \t]*+:\s*+""")
_FIRST_KEY = re.compile(r'\s*+(?:```(?:json)?\s*+)?\{\s*+"\w+"\s*+:')
_CLOSING = re.compile(r"^\}|\}[ \t]*+(?:$|[`#]|\[/|<)", re.MULTILINE)
_AFTER_VALUE = re.compile(r"\s*+(?:,\s*+[\"'}]|\}|```|\Z)")
_DECODER = json.JSONDecoder(strict=False)  # Models leave line breaks in their strings.
_MOST_FIELDS = 64


class Field(NamedTuple):
    key: str
    """As it is written, with its quotes."""
    value: object
    end: int


def json_fields(text: str) -> dict[str, Field]:
    """The outermost fields of the objects in `text`, by their keys in lower snake case.

    Each value is decoded on its own, since a stray quote in the reasoning is common and would
    lose the whole object. Of fields with one key, the last counts.
    """
    if not (opening := "{" in text and _OPENING.search(text)):
        return {}
    fields = {}
    end = tries = 0
    for key in _KEYS.find(text, opening.end()):
        if key.start() >= end and (tries := tries + 1) <= _MOST_FIELDS:
            value, end = _value_at(text, key.end())
            if value is not NOT_LITERAL:
                fields[re.sub("[ -]", "_", key["key"][1:-1].lower())] = Field(
                    key["key"], value, end
                )
    return fields


def end_of_object(text: str, field: Field) -> int:
    closing = _CLOSING.search(text, field.end - 1)
    return closing.start() if closing else len(text)


def opens_object(text: str) -> bool:
    return _FIRST_KEY.match(text) is not None


def is_cut_off_object(text: str) -> bool:
    return opens_object(text) and not _CLOSING.search(text)


def _value_at(text: str, start: int) -> tuple[object, int]:
    """A value and its end: as JSON, else as Python, else as a string with unescaped quotes."""
    with suppress(ValueError, RecursionError):
        value, end = _DECODER.raw_decode(text, start)
        if _AFTER_VALUE.match(text, end):
            return value, end
    line = text[start : end_of_line(text, start)].rstrip()
    rest = text[start:].partition("\n")[0].rstrip()
    for source in (line.removesuffix(","), line.removesuffix("}"), rest.rstrip(",} ")):
        value = literal_value(parse_expression(source.strip()))
        if value is not NOT_LITERAL:
            # Single quotes after a key in double quotes are Python's, and part of the answer.
            keeps_quotes = source.startswith("'") and text[:start].rstrip(": \t\n").endswith('"')
            return source.strip() if keeps_quotes else value, start + len(source)
    source = rest.rstrip(",} ")
    if len(source) > 1 and source[0] == source[-1] == '"':
        return source[1:-1], start + len(source)
    return NOT_LITERAL, start
