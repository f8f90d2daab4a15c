"""Write samples as the training examples that other trainers take."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from cruxtune.core.config.model import ModelConfig
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.errors import InputError, suggest
from cruxtune.core.files import open_atomic, read_json, write_json
from cruxtune.core.registry import FormatName
from cruxtune.core.run_folder.layout import REJECTED, SUMMARY
from cruxtune.core.run_folder.stages import run_stage
from cruxtune.core.types import PREDICTION_TASKS, Example, PredictionTask, Rejection, Sample
from cruxtune.formats.lookup import example_format
from cruxtune.formats.protocol import ExampleFormat, Rendered
from cruxtune.io.rows import hash_source
from cruxtune.io.samples import read_user_samples
from cruxtune.sandbox.pool import Sandbox

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

Formats = Literal["output", "input", "both", "mix"]
_Entry = Rejection | tuple[Sample, Rendered]
_UNNAMED_IN_SETTINGS = ("assertion", "trace")
"""Stored folders tell these two apart by the tokenizer alone, and their hashes must stand."""
_ROWS_AT_ONCE = 2048


def export_examples(
    source: str | Path,
    out: str | Path,
    *,
    formats: Formats = "both",
    prompt: FormatName = "assertion",
    tokenizer: str | Path | None = None,
    trace_tokens: int = TrainConfig().trace_tokens,
    workers: int | None = None,
) -> dict[str, Any]:
    """Write `prompt_completion.jsonl` and `chat.jsonl` under `out`, and return the summary.

    `both` makes two examples of each sample, and `mix` one, in each format by turns. The text is
    what cruxtune itself trains on. Assertions take the outputs as stated, and run nothing. Traces
    keep to `trace_tokens`, as counted by the tokenizer of the model that `tokenizer` names.
    """
    if formats not in get_args(Formats):
        raise InputError(f"There is no format '{formats}'. {suggest(formats, get_args(Formats))}")
    if trace_tokens < 1:
        raise InputError(f"trace_tokens is {trace_tokens}; it must be at least 1.")
    chosen = example_format(prompt, TrainConfig(trace_tokens=trace_tokens))
    if chosen.counts_tokens != bool(tokenizer):
        raise InputError(
            f"--prompt {prompt if chosen.counts_tokens else 'trace'} and --tokenizer go together: "
            "a trace's budget is counted in the tokens of the model that you will train. Give both "
            "or neither."
        )
    out = Path(out)
    next(item for item in read_user_samples(source) if not isinstance(item, Rejection))
    settings: dict[str, Any] = {"source": hash_source(source), "formats": formats}
    if prompt not in _UNNAMED_IN_SETTINGS:
        settings["prompt"] = prompt
    if tokenizer:
        settings |= {"tokenizer": str(tokenizer), "trace_tokens": trace_tokens}
    files = ("prompt_completion.jsonl", "chat.jsonl", SUMMARY)
    with Sandbox(workers) as sandbox:
        entries = _render(
            source, chosen, _load_tokenizer(tokenizer) if tokenizer else None, sandbox
        )
        run_stage(out, settings, lambda: _write_examples(entries, out, formats), files=files)
    summary: dict[str, Any] = read_json(out / SUMMARY)
    return summary


def _load_tokenizer(model: str | Path) -> "PreTrainedTokenizerBase":
    from cruxtune.inference.models import load_tokenizer  # It imports torch.

    return load_tokenizer(ModelConfig(name=str(model)))


def _write_examples(entries: Iterable[_Entry], out: Path, formats: Formats) -> None:
    counts = Counter(
        dict.fromkeys(("samples", "rejected", *PREDICTION_TASKS, "leaked", "shortened"), 0)
    )
    with (
        open_atomic(out / "prompt_completion.jsonl") as plain,
        open_atomic(out / "chat.jsonl") as chat,
        open_atomic(out / REJECTED) as rejected,
    ):
        for item in entries:
            if isinstance(item, Rejection):
                rejected.write(json.dumps(item.to_row()) + "\n")
                counts["rejected"] += 1
                continue
            sample, rendered = item
            for task in filter(rendered.examples.__contains__, _tasks(formats, counts["samples"])):
                rows = _rows(sample, task, rendered.examples[task])
                for file, row in zip((plain, chat), rows, strict=True):
                    file.write(json.dumps(row) + "\n")
                counts[task] += 1
                counts["leaked"] += bool(sample.extra.get("leak"))
                counts["shortened"] += rendered.status == "shortened"
            counts["samples"] += 1
    write_json(out / SUMMARY, counts)


def _render(
    source: str | Path,
    chosen: ExampleFormat,
    tokenizer: "PreTrainedTokenizerBase | None",
    sandbox: Sandbox,
) -> Iterator[_Entry]:
    items = iter(read_user_samples(source))
    while chunk := list(islice(items, _ROWS_AT_ONCE)):
        samples = [item[1] for item in chunk if not isinstance(item, Rejection)]
        results = iter(chosen.render(samples, PREDICTION_TASKS, tokenizer, sandbox))
        for item in chunk:
            if isinstance(item, Rejection):
                yield item
            elif (rendered := next(results)).examples:
                yield item[1], rendered
            else:
                detail = chosen.drop_reasons[rendered.status].of_one
                yield Rejection(item[0].line, rendered.status, detail, item[1].to_row())


def _tasks(formats: Formats, position: int) -> tuple[PredictionTask, ...]:
    if formats == "mix":
        return (PREDICTION_TASKS[position % len(PREDICTION_TASKS)],)
    return PREDICTION_TASKS if formats == "both" else (formats,)


def _rows(sample: Sample, task: PredictionTask, example: Example) -> Iterator[dict[str, Any]]:
    # Always a string: `datasets` fixes the columns and their types from a file's first rows.
    labels = {"id": sample.id, "task": task, "leak": str(sample.extra.get("leak") or "")}
    # What a reward needs in order to judge an answer.
    labels |= {name: getattr(sample, name) for name in ("code", "input", "output", "function_name")}
    yield {"prompt": example.prompt, "completion": example.answer, **labels}
    messages = [
        {"role": "user", "content": example.prompt},
        {"role": "assistant", "content": example.answer.lstrip()},
    ]
    yield {"messages": messages, **labels}
