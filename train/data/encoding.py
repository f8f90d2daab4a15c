"""Render and tokenize samples into an Arrow file, counting those that are dropped."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

import pyarrow as pa

from cruxtune.core.config.data import DIFFICULTIES
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.files import make_folder
from cruxtune.core.types import Sample
from cruxtune.formats.lookup import trained_format
from cruxtune.inference.models import load_tokenizer
from cruxtune.sandbox.pool import Sandbox
from cruxtune.train.checkpoint.checkpoints import flush_to_disk

log = logging.getLogger(__name__)

SAMPLES_AT_ONCE = 2048

SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "sample": pa.int64(),
        "function": pa.int64(),
        "input_ids": pa.list_(pa.int32()),
        "prompt_length": pa.int32(),
        "difficulty": pa.int64(),
    }
)
"""`sample` and `function` number the samples and the distinct codes in the order of the file."""


def write_examples(
    samples: Iterable[Sample], config: Config, path: Path, advance: Callable[[int], object]
) -> Counter[str]:
    train, tokenizer = config.train, load_tokenizer(config.model)
    example_format = trained_format(train)
    counts: Counter[str] = Counter()
    functions: dict[str, int] = {}
    samples = iter(samples)
    partial = make_folder(path.parent) / f".{path.name}.partial"
    with (
        Sandbox(config.workers) as sandbox,
        pa.OSFile(str(partial), "wb") as file,
        pa.ipc.new_stream(file, SCHEMA) as writer,
    ):
        while chunk := list(islice(samples, SAMPLES_AT_ONCE)):
            rendered = example_format.render(chunk, train.formats, tokenizer, sandbox)
            pairs = [(n, e) for n, one in enumerate(rendered) for e in one.examples.values()]
            encoded = example_format.encode(tokenizer, [example for _, example in pairs])
            rows = [
                {
                    "id": chunk[place].id,
                    "sample": counts["samples"] + place,
                    "function": functions.setdefault(chunk[place].code, len(functions)),
                    "input_ids": prompt + answer,
                    "prompt_length": len(prompt),
                    "difficulty": _difficulty(chunk[place]),
                }
                for (place, _), (prompt, answer) in zip(pairs, encoded, strict=True)
                if len(prompt) + len(answer) <= train.max_length
            ]
            batch = pa.RecordBatch.from_pylist(rows, SCHEMA)
            writer.write_batch(batch)
            tokens = len(batch["input_ids"].flatten())
            counts.update(one.status for one in rendered)
            counts.update(
                samples=len(chunk),
                examples=len(rows),
                overlong=len(pairs) - len(rows),
                tokens=tokens,
                supervised_tokens=tokens - int(batch["prompt_length"].to_numpy().sum()),
            )
            advance(len(chunk))
    flush_to_disk(partial)
    partial.replace(path)
    return counts


def _difficulty(sample: Sample) -> int:
    """A number that sorts by the sample's stated difficulty, and then by the length of its code."""
    stated = sample.extra.get("difficulty")
    level = DIFFICULTIES.index(stated if stated in DIFFICULTIES else "medium")
    return (level << 32) + len(sample.code)


def report_dropped(counts: Counter[str], train: TrainConfig) -> None:
    samples, examples = counts["samples"], counts["examples"] + counts["overlong"]
    reasons = trained_format(train).drop_reasons
    causes = {key: f"{samples:,} samples for {reason.of_many}" for key, reason in reasons.items()}
    causes["overlong"] = (
        f"{examples:,} examples for being longer than train.max_length={train.max_length} tokens"
    )
    dropped = [f"Dropped {counts[key]:,} of {what}." for key, what in causes.items() if counts[key]]
    if not counts["examples"]:
        raise InputError(f"{' '.join(dropped)} None is left. Raise the limit, with another --out.")
    for sentence in dropped:
        log.warning(sentence)
