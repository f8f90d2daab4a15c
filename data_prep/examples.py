"""Write samples as the training examples that other trainers take."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args

from cruxtune.core.errors import InputError, suggest
from cruxtune.core.files import open_atomic, read_json, write_json
from cruxtune.core.prompts import assertion_example
from cruxtune.core.rows import hash_source
from cruxtune.core.samples import read_user_samples
from cruxtune.core.stages import run_stage
from cruxtune.core.types import TASKS, Rejection, Sample, Task

Formats = Literal["output", "input", "both", "mix"]


def export_examples(
    source: str | Path, out: str | Path, *, formats: Formats = "both"
) -> dict[str, Any]:
    """Write `prompt_completion.jsonl` and `chat.jsonl` under `out`, and return the summary.

    `both` makes two examples of each sample, and `mix` one, in each format by turns. The text is
    what cruxtune itself trains on. Outputs are taken as stated: nothing is run.
    """
    if formats not in get_args(Formats):
        raise InputError(f"There is no format '{formats}'. {suggest(formats, get_args(Formats))}")
    out = Path(out)
    next(item for item in read_user_samples(source) if not isinstance(item, Rejection))
    settings = {"source": hash_source(source), "formats": formats}
    files = ("prompt_completion.jsonl", "chat.jsonl", "summary.json")
    run_stage(out, settings, lambda: _write_examples(source, out, formats), files=files)
    summary: dict[str, Any] = read_json(out / "summary.json")
    return summary


def _write_examples(source: str | Path, out: Path, formats: Formats) -> None:
    counts = Counter(dict.fromkeys(("samples", "rejected", *TASKS, "leaked"), 0))
    with (
        open_atomic(out / "prompt_completion.jsonl") as plain,
        open_atomic(out / "chat.jsonl") as chat,
        open_atomic(out / "rejected.jsonl") as rejected,
    ):
        for item in read_user_samples(source):
            if isinstance(item, Rejection):
                rejected.write(json.dumps(item.to_row()) + "\n")
                counts["rejected"] += 1
                continue
            for task in _tasks(formats, counts["samples"]):
                for file, row in zip((plain, chat), _rows(item[1], task), strict=True):
                    file.write(json.dumps(row) + "\n")
                counts[task] += 1
                counts["leaked"] += bool(item[1].extra.get("leak"))
            counts["samples"] += 1
    write_json(out / "summary.json", counts)


def _tasks(formats: Formats, position: int) -> tuple[Task, ...]:
    if formats == "mix":
        return (TASKS[position % len(TASKS)],)
    return TASKS if formats == "both" else (formats,)


def _rows(sample: Sample, task: Task) -> Iterator[dict[str, Any]]:
    example = assertion_example(sample, task)
    # Always a string: `datasets` fixes the columns and their types from a file's first rows.
    labels = {"id": sample.id, "task": task, "leak": str(sample.extra.get("leak") or "")}
    yield {"prompt": example.prompt, "completion": example.answer, **labels}
    messages = [
        {"role": "user", "content": example.prompt},
        {"role": "assistant", "content": example.answer.lstrip()},
    ]
    yield {"messages": messages, **labels}
