"""Read the rows of a user's file, numbered as an editor shows them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError
from cruxtune.core.types import Rejection


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    fields: dict[str, Any]


def read_rows(source: str | Path) -> Iterator[Row | Rejection]:
    """Stream `source`. A broken line comes as a `Rejection` and costs no other row."""
    path = Path(source)
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    with path.open(encoding="utf-8-sig") as file:
        for line, text in enumerate(file, start=1):
            if text.strip():
                try:
                    yield Row(line, json.loads(text))
                except ValueError as error:
                    yield Rejection(line, "unreadable", str(error), {"text": text})
