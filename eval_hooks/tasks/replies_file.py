"""`replies.jsonl`: all that a model said, kept item by item so that an evaluation can resume."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cruxtune.core.files import write_jsonl
from cruxtune.formats.question import Reply


def read_replies(path: Path) -> dict[str, list[Reply]]:
    """The items recorded so far. One whose line a kill tore is left out, and so asked again."""
    replies = {}
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            row = json.loads(line)
            replies[row["id"]] = [Reply(**reply) for reply in row["replies"]]
        except (ValueError, KeyError, TypeError):
            continue
    return replies


def append_replies(path: Path, item: str, replies: Sequence[Reply]) -> None:
    with path.open("a", encoding="utf-8") as file:
        # The line break comes first, to part this line from a torn one.
        file.write("\n" + json.dumps(_row(item, replies)))


def write_replies(path: Path, replies: Mapping[str, Sequence[Reply]]) -> None:
    write_jsonl(path, (_row(item, drawn) for item, drawn in replies.items()))


def _row(item: str, replies: Sequence[Reply]) -> dict[str, Any]:
    stated = [{k: v for k, v in asdict(reply).items() if v is not None} for reply in replies]
    return {"id": item, "replies": stated}
