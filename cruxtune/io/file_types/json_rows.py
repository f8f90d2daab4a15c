"""Rows in JSON Lines or in a JSON document, told apart by their content."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from cruxtune.core.errors import InputError
from cruxtune.core.types import Rejection
from cruxtune.io.file_types.json_tables import Table, find_table
from cruxtune.io.file_types.records import (
    MAX_ROW_CHARS,
    Record,
    Verdicts,
    broken,
    is_too_deep,
    json_record,
    too_deep,
)
from cruxtune.io.file_types.text import decoded, line_copier, open_text, read_lines, write_like

MAX_DOCUMENT_CHARS = 500_000_000
"""A document is held in memory, where JSON Lines are streamed."""

_DECODER = json.JSONDecoder(strict=False)
_FILLER = re.compile(r"(?:[\s,\ufeff\x1a]|(?://|#|```).*)*+")
"""What people leave between rows: commas, comments, Markdown fences and marks of joined files."""
_LAST_COMMA = re.compile(r",\s*\}")
_DOCUMENT_START = re.compile(r"\[\s*\{|\{[ \t]*\n")
_NEXT_OBJECT = r'(\}\s*,\s*|\n)(?=\{\s*")'
_HALF_A_PAIR = re.compile("[\ud800-\udc7f\udd00-\udfff]")
"""Surrogates that only a JSON escape gives. The others stand for bytes that await `decoded`."""


def looks_like_json(path: Path) -> bool:
    return _head(path).startswith(("{", "["))


def read_json_rows(path: Path, *, named_lines: bool) -> Iterator[Record]:
    """`named_lines` is whether the file's name promises JSON Lines, which settles doubts."""
    return _read_json_lines(path) if _holds_lines(path, named_lines) else _read_document(path)


def copy_json_rows(path: Path, target: Path, verdicts: Verdicts, *, named_lines: bool) -> None:
    """Lines are copied byte for byte. A document is written anew, with the same structure."""
    if _holds_lines(path, named_lines):
        _copy_lines(path, target, verdicts)
        return
    kept = {place: row for place, (_, row) in enumerate(verdicts) if row is not None}
    with open_text(path) as file:
        text = file.read()
    start = _skip_filler(text, 0)
    if table := _wrapped_rows(text, start):
        values = [table.rebuild(kept)]
    else:
        values = [list(kept.values())] if text.startswith("[", start) else list(kept.values())
    indent = 2 if "\n" in text.strip() else None
    with write_like(path, target, "utf-8", "backslashreplace") as copy:
        for value in values:
            copy.write(json.dumps(value, ensure_ascii=text.isascii(), indent=indent) + "\n")


def _copy_lines(path: Path, target: Path, verdicts: Verdicts) -> None:
    with line_copier(path, target) as (lines, copy):
        for line, group in groupby(verdicts, itemgetter(0)):
            text = next((text for number, text in lines if number == line), "")
            rows = [row for _, row in group]
            if None in rows:  # A line may hold several.
                text = "".join(f"{json.dumps(row)}\n" for row in rows if row is not None)
            copy.write(text)


def _holds_lines(path: Path, named_lines: bool) -> bool:
    head = _head(path)
    first, _, rest = head.partition("\n")
    if named_lines and not _DOCUMENT_START.match(head):
        return True
    return _is_whole(first) and bool(rest.strip())


def _head(path: Path) -> str:
    with open_text(path) as file:
        text = file.read(2 * MAX_ROW_CHARS)
    return text[_skip_filler(text, 0) :]


def _skip_filler(text: str, position: int) -> int:
    return _FILLER.match(text, position).end()  # type: ignore[union-attr]


def _decode(text: str, position: int = 0) -> tuple[Any, int]:
    """The value at `position` and where it ends. An object may have a comma after its last item."""
    try:
        return _DECODER.raw_decode(text, position)
    except json.JSONDecodeError as error:
        # Python 3.13 points at the comma, and earlier versions at the brace.
        comma = text.rfind(",", position, error.pos + 1)
        if comma < 0 or not (ending := _LAST_COMMA.match(text, comma)):
            raise
        with suppress(ValueError):
            return _DECODER.decode(text[position:comma] + "}"), ending.end()
        raise


def _is_whole(text: str) -> bool:
    try:
        return not text[_decode(text)[1] :].strip()
    except (ValueError, RecursionError):
        return False


def _read_json_lines(path: Path) -> Iterator[Record]:
    for item in read_lines(path):
        if isinstance(item, Rejection):
            yield item
            continue
        line, text = item
        if fields := plain_row(text):
            yield line, fields, text
            continue
        position = 0 if text[0] == "{" else _skip_filler(text, 0)
        # Joining files that lack a final newline puts two rows on one line.
        while position < len(text):
            try:
                value, end = _decode(text, position)
            except (ValueError, RecursionError) as error:
                yield _invalid(line, error, text[position:])
                break
            yield json_record(line, value, text)
            if not isinstance(value, dict) or text[end:] == "\n":
                break
            position = _skip_filler(text, end)


def plain_row(text: str) -> dict[str, Any] | None:
    """The fields of a line that needs no repair, and is within every limit."""
    if text[0] != "{" or text[-2:] != "}\n" or not text.isascii() or len(text) > MAX_ROW_CHARS:
        return None
    try:
        fields: dict[str, Any] = from_json(text, cache_strings="keys")
    except ValueError:
        return None
    return None if is_too_deep(fields, text) else fields


def _invalid(line: int, error: Exception, text: str) -> Rejection:
    if isinstance(error, RecursionError):
        return too_deep(line, text)
    if isinstance(error, json.JSONDecodeError):
        near = error.doc[max(0, error.pos - 20) : error.pos + 20].strip()
        cause = f"{error.msg.removesuffix(' at').removesuffix(' starting')}, near {near!r}"
        return broken(line, f"the row is not valid JSON ({cause})", text)
    return broken(line, f"the row is not valid JSON ({error})", text)


def _read_document(path: Path) -> Iterator[Record]:
    with open_text(path) as file:
        text = file.read(MAX_DOCUMENT_CHARS + 1)
    if len(text) > MAX_DOCUMENT_CHARS:
        raise InputError(
            f"{path} is a JSON document of more than {MAX_DOCUMENT_CHARS:,} characters. "
            "Save it as JSON Lines, which may have any size."
        )
    start = _skip_filler(text, 0)
    if table := _wrapped_rows(text, start):
        for number, row in enumerate(table.rows, start=1):
            dumped = json.dumps(row, ensure_ascii=False)
            dumped = _HALF_A_PAIR.sub(lambda half: json.dumps(half[0])[1:-1], dumped)
            yield _document_record(path, number, dumped, row)
    else:
        yield from _read_items(path, text, start)


def _read_items(path: Path, text: str, position: int) -> Iterator[Record]:
    """The items of an array, or objects one after another. A broken one costs no other."""
    one_line = text.find("\n", position, len(text.rstrip())) < 0
    line, counted = 0 if one_line else 1, 0
    is_open = is_damaged = False
    while (position := _skip_filler(text, position)) < len(text):
        if text[position] == ("]" if is_open else "["):
            position, is_open = position + 1, not is_open
            continue
        line += 1 if one_line else text.count("\n", counted, position)
        counted = position
        try:
            value, end = _decode(text, position)
        except (ValueError, RecursionError) as error:
            end = _next_item(text, position)
            yield _invalid(line, error, text[position:end])
            is_damaged = True
        else:
            yield _document_record(path, line, text[position:end], value)
        position = end
    if is_open and not is_damaged:
        yield broken(text.count("\n") + 1, "the file ends before its closing bracket", "")


def _next_item(text: str, position: int) -> int:
    """Where the item after a broken one starts: at the same indentation, or after `},`."""
    indent = text[text.rfind("\n", 0, position) + 1 : position]
    pattern = _NEXT_OBJECT if indent.strip() else rf"\n{indent}(?=\{{)"
    found = re.compile(pattern).search(text, position + 1)
    return found.end() if found else len(text)


def _document_record(path: Path, line: int, text: str, value: object) -> Record:
    clean = decoded(path, line, text)
    if isinstance(clean, Rejection):
        return clean
    return json_record(line, value if clean == text else _decode(clean)[0], clean)


def _wrapped_rows(text: str, start: int) -> Table | None:
    if not text.startswith("{", start):
        return None
    try:
        document, end = _decode(text, start)
    except (ValueError, RecursionError):
        return None
    table = find_table(document) if _skip_filler(text, end) == len(text) else None
    return table if table and table.rows else None
