"""Read a file of a source tree, where the whole file is one row."""

import ast
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError
from cruxtune.core.types import Rejection
from cruxtune.io.definitions import MAX_SOURCE_CHARS
from cruxtune.io.file_types.python_rows import read_python_rows, read_source
from cruxtune.io.file_types.records import json_record
from cruxtune.io.file_types.text import open_text
from cruxtune.io.rows import named_format
from cruxtune.programs.expressions import parse_expression

_TOP_LEVEL_CALL = re.compile(r"^(?:assert\b|\w+\(|if __name__)", re.MULTILINE)

Document = tuple[int, dict[str, Any], dict[str, Any]]
"""A row's line, its fields, and what to examine in their place."""


def is_binary(path: Path) -> bool:
    if named_format(path) == "Python":
        return False
    try:
        with open_text(path) as file:
            return "\0" in file.read(8192)
    except InputError:
        return True


def read_document(path: Path, name: str) -> list[Document | Rejection]:
    """One row; or, as `import` reads it, one for each stated call of a Python file's functions."""
    source = read_source(path)
    if isinstance(source, Rejection):
        return [source]
    if named_format(path) != "Python":
        content = _notebook(source) if path.suffix.lower() == ".ipynb" else None
        return [(1, {"id": name, "text": source, "file": name}, content or {"text": source})]
    if len(source) <= MAX_SOURCE_CHARS and _TOP_LEVEL_CALL.search(source):
        calls = [row[:2] for row in read_python_rows(path) if not isinstance(row, Rejection)]
        if any(_states_a_pair(row) for _, row in calls):
            return [(line, row | {"file": name}, row | {"code": source}) for line, row in calls]
    return [(1, {"id": path.stem, "code": source, "file": name}, {"code": source})]


def _states_a_pair(row: dict[str, Any]) -> bool:
    """As opposed to a call such as `main(sys.argv)`."""
    call = parse_expression(row.get("input", ""))
    parts = list(ast.walk(call)) if call else []
    has_literals = len(parts) > 3 and sum(isinstance(part, ast.Name) for part in parts) == 1
    return has_literals or bool(row.get("output"))


def _notebook(source: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        record = json_record(1, json.loads(source), source)
        return None if isinstance(record, Rejection) else record[1]
    return None
