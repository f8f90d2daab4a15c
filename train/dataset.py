"""Encode a run's training samples once, into an Arrow file that every rank maps."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, fields
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from datasets import Dataset
from transformers import PreTrainedTokenizerBase

from cruxtune.core.config.train import TrainConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.files import make_folder, write_json, write_jsonl
from cruxtune.core.layout import RunFolder
from cruxtune.core.progress import progress
from cruxtune.core.prompts import assertion_example
from cruxtune.core.samples import read_samples
from cruxtune.core.types import Sample, Task
from cruxtune.inference.models import load_tokenizer
from cruxtune.inference.tokens import decode_continuation, encode_examples
from cruxtune.train.checkpoints import flush_to_disk
from cruxtune.train.packing import Encoded
from cruxtune.train.schedule import BatchSchedule, Indices

log = logging.getLogger(__name__)

SAMPLES_AT_ONCE = 2048

SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "sample": pa.int64(),
        "function": pa.int64(),
        "input_ids": pa.list_(pa.int32()),
        "prompt_length": pa.int32(),
    }
)
"""`sample` and `function` number the samples and the distinct codes in the order of the file."""


@dataclass(frozen=True)
class Summary:
    samples: int
    examples: int
    overlong: int
    """Examples dropped for having more than `train.max_length` tokens."""
    tokens: int
    supervised_tokens: int


@dataclass(frozen=True)
class MarkedExample:
    """An example token by token, as text. The loss falls on `supervised`."""

    id: str
    task: Task
    prompt: tuple[str, ...]
    supervised: tuple[str, ...]
    overlong: bool


def prepare_examples(config: Config, folder: RunFolder) -> None:
    """Write `examples.arrow`, `seen.jsonl` and `summary.json`, unless an earlier start did."""
    if (folder.train / "summary.json").exists() and _examples_path(folder).exists():
        return
    tokenizer = load_tokenizer(config.model)
    samples = read_samples(folder.train_samples)
    with folder.train_samples.open("rb") as lines:
        total = sum(1 for _ in lines)
    with progress("Encoding samples", total) as advance:
        summary = write_examples(samples, tokenizer, config.train, _examples_path(folder), advance)
    if not summary.samples:
        raise InputError(f"{folder.train_samples} is empty. Give the run more functions.")
    if not summary.examples:
        raise InputError(
            f"All {summary.overlong:,} examples are longer than train.max_length="
            f"{config.train.max_length} tokens. Raise it, with another --out."
        )
    if summary.overlong:
        log.warning(
            "Dropped %s of %s examples for being longer than train.max_length=%s tokens.",
            f"{summary.overlong:,}",
            f"{summary.overlong + summary.examples:,}",
            config.train.max_length,
        )
    write_jsonl(folder.train / "seen.jsonl", map(Sample.to_row, _seen_samples(config, folder)))
    write_json(folder.train / "summary.json", asdict(summary))


def write_examples(
    samples: Iterable[Sample],
    tokenizer: PreTrainedTokenizerBase,
    train: TrainConfig,
    path: Path,
    advance: Callable[[int], object] = lambda count: None,
) -> Summary:
    counts: Counter[str] = Counter()
    functions: dict[str, int] = {}
    numbered = enumerate(samples)
    partial = make_folder(path.parent) / f".{path.name}.partial"
    with pa.OSFile(str(partial), "wb") as file, pa.ipc.new_stream(file, SCHEMA) as writer:
        while chunk := list(islice(numbered, SAMPLES_AT_ONCE)):
            pairs = [(number, sample, task) for number, sample in chunk for task in train.formats]
            encoded = encode_examples(tokenizer, [assertion_example(s, t) for _, s, t in pairs])
            rows = [
                {
                    "id": sample.id,
                    "sample": number,
                    "function": functions.setdefault(sample.code, len(functions)),
                    "input_ids": prompt + answer,
                    "prompt_length": len(prompt),
                }
                for (number, sample, _), (prompt, answer) in zip(pairs, encoded, strict=True)
                if len(prompt) + len(answer) <= train.max_length
            ]
            batch = pa.RecordBatch.from_pylist(rows, SCHEMA)
            writer.write_batch(batch)
            tokens = len(batch["input_ids"].flatten())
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
    return Summary(**{field.name: counts[field.name] for field in fields(Summary)})


def _examples_path(folder: RunFolder) -> Path:
    return folder.train / "examples.arrow"


def load_examples(folder: RunFolder) -> Dataset:
    return Dataset.from_file(str(_examples_path(folder)))


def read_batch(examples: Dataset, indices: Indices) -> list[Encoded]:
    rows = examples[indices.tolist()]
    return list(
        map(Encoded, rows["id"], rows["function"], rows["input_ids"], rows["prompt_length"])
    )


def schedule_batches(examples: Dataset, config: Config) -> BatchSchedule:
    """A sample's formats always stay together, so that one seen in either is seen in both."""
    groups = examples.data["function" if config.train.shared_prefix else "sample"].to_numpy()
    return BatchSchedule(groups, config.train.batch_size, config.seed)


def _seen_samples(config: Config, folder: RunFolder) -> Iterator[Sample]:
    """The `train` split: a draw from the samples seen by the first evaluation after step 0."""
    examples = load_examples(folder)
    first_evaluation = min(config.eval.every, config.train.max_steps)
    seen = schedule_batches(examples, config).seen_by(first_evaluation)
    numbers, formats = np.unique(examples.data["sample"].to_numpy()[seen], return_counts=True)
    # The last batch may end between a sample's formats, and one format may have been overlong.
    in_all_formats = numbers[formats == formats.max()]
    drawn = np.random.RandomState(config.seed).permutation(in_all_formats)
    chosen = set(drawn[: config.eval.train_items].tolist())
    return (s for number, s in enumerate(read_samples(folder.train_samples)) if number in chosen)


def mark_examples(config: Config, samples: Iterable[Sample]) -> list[MarkedExample]:
    """`samples` in each trained format, cut into the tokens that the model is given."""
    tokenizer = load_tokenizer(config.model)

    def texts(tokens: list[int]) -> tuple[str, ...]:
        # Decoded as the text grows, since a token may hold only part of a character.
        pieces, shown = [], ""
        for end in range(1, len(tokens) + 1):
            text = decode_continuation(tokenizer, tokens[:end])
            text = text if end == len(tokens) else text.rstrip("\N{REPLACEMENT CHARACTER}")
            pieces.append(text[len(shown) :])
            shown = text
        return tuple(pieces)

    pairs = [(sample, task) for sample in samples for task in config.train.formats]
    encoded = encode_examples(tokenizer, [assertion_example(*pair) for pair in pairs])
    return [
        MarkedExample(
            sample.id,
            task,
            texts(prompt),
            texts(answer),
            overlong=len(prompt) + len(answer) > config.train.max_length,
        )
        for (sample, task), (prompt, answer) in zip(pairs, encoded, strict=True)
    ]
