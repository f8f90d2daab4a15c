"""`replies.jsonl`: all that a model said, kept item by item so that an evaluation can resume."""

import json
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError
from cruxtune.core.files import write_json, write_jsonl
from cruxtune.core.progress import progress
from cruxtune.eval_hooks.tasks.replies import Reply

log = logging.getLogger(__name__)

JOURNAL = "replies.jsonl"


def collect_replies(
    folder: Path,
    items: Sequence[str],
    ask: Callable[[list[str]], Iterable[tuple[str, list[Reply]]]],
    label: str,
) -> dict[str, list[Reply]]:
    """The replies to `items`. `ask` is called only if some are not yet in `folder`, with those."""
    journal = folder / JOURNAL
    replies = read_replies(journal)
    if left := [item for item in items if item not in replies]:
        if replies:
            log.info("Resuming %s with %d items to go.", label, len(left))
        stream = ask(left)
        with progress(label, len(items), done=len(replies)) as advance:
            for item, drawn in stream:
                replies[item] = drawn
                append_replies(journal, item, drawn)
                advance(1)
    if all(drawn[0].ending == "prompt_too_long" for drawn in replies.values()):
        journal.unlink()
        raise InputError(
            "No prompt fits in the model's context. Choose a shorter --prompt or, for an "
            "endpoint, a lower --max-new-tokens."
        )
    return {item: replies[item] for item in items}


def keep_replies(folder: Path, replies: Mapping[str, Sequence[Reply]]) -> dict[str, list[str]]:
    """Write all that the model said and the generations in it, and return those."""
    generations = {item: [reply.answer for reply in drawn] for item, drawn in replies.items()}
    write_replies(folder / JOURNAL, replies)
    write_json(folder / "generations.json", generations)
    return generations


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
    return {"id": item, "replies": [asdict(reply) for reply in replies]}
