"""Rows in a Python file: its functions are the code, and each call of one is a pair."""

import ast
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path

from cruxtune.core.types import Rejection
from cruxtune.io.file_types.records import MAX_ROW_CHARS, Record, broken, too_long
from cruxtune.io.file_types.text import decoded, open_text
from cruxtune.programs.embedded_tests import is_main_guard
from cruxtune.programs.stated_calls import claims


def read_python_rows(path: Path) -> Iterator[Record]:
    """A row for each `assert f(x) == y`, `print(f(x))` or `f(x)`; without any, one for the code.

    The calls stand at the top level or under `if __name__ == "__main__"`.
    """
    source = read_source(path)
    if isinstance(source, Rejection):
        yield source
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = getattr(error, "lineno", None) or 1
        yield broken(line, f"the code does not parse: {error}", source, "syntax")
        return
    names = {node.name for node in body if isinstance(node, ast.FunctionDef)}
    pairs, left_out = [], set[int]()
    for node in body:
        guarded = node.body if isinstance(node, ast.If) and is_main_guard(node) else None
        found = [(s.lineno, p) for s in guarded or [node] if (p := find_pair(s, names, source))]
        if found or guarded:
            pairs += found
            left_out.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
    lines = enumerate(source.split("\n"), start=1)
    code = "\n".join(text for number, text in lines if number not in left_out).strip()
    for line, pair in pairs or [(1, {})]:
        name = f"{path.stem}:{line}" if len(pairs) > 1 else path.stem
        yield line, {"id": name, "code": code, **pair}


def read_source(path: Path) -> str | Rejection:
    """The whole text of a file."""
    with open_text(path) as file:
        text = file.read(MAX_ROW_CHARS + 1)
    if len(text) > MAX_ROW_CHARS:
        return too_long(1, text)
    if "coding" in text[:200]:  # The file may declare its own encoding.
        with suppress(SyntaxError, UnicodeDecodeError, LookupError):
            return decode_source(path.read_bytes())
    return decoded(path, 1, text)


def find_pair(statement: ast.stmt, names: set[str], source: str) -> dict[str, str | None] | None:
    """The fields of the call that `statement` makes to one of the functions in `names`."""
    for call, result in claims(statement):
        if isinstance(call, ast.Call) and (name := getattr(call.func, "id", None)) in names:
            return {
                "function_name": name,
                "input": ast.get_source_segment(source, call),
                "output": result and ast.get_source_segment(source, result),
            }
    return None
