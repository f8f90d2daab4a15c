"""Turn rows into samples."""

import ast
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from cruxtune.core.files import read_jsonl
from cruxtune.core.types import Sample

_OWN_FIELDS = frozenset({"id", "code", "input", "output", "function_name"})


def entry_function(code: str) -> str:
    """`f` if the code defines it or does not parse, else its last top-level function."""
    if code.startswith("def f("):
        return "f"
    try:
        body = ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return "f"
    names = [node.name for node in body if isinstance(node, ast.FunctionDef)]
    return "f" if "f" in names or not names else names[-1]


def sample_from_row(row: Mapping[str, Any]) -> Sample:
    return Sample(
        id=row["id"],
        code=row["code"],
        input=row["input"],
        output=row["output"],
        function_name=row.get("function_name") or entry_function(row["code"]),
        extra={key: value for key, value in row.items() if key not in _OWN_FIELDS},
    )


def read_samples(path: Path) -> Iterator[Sample]:
    """Stream a file of samples that cruxtune wrote."""
    return map(sample_from_row, read_jsonl(path))
