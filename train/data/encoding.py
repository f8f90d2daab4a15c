"""Render and tokenize samples, and any replay, into an Arrow file, counting what is dropped."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from transformers import PreTrainedTokenizerBase

from cruxtune.core.config.data import DIFFICULTIES
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.core.files import line_starts, make_folder, read_jsonl
from cruxtune.core.mixture import SOURCE
from cruxtune.core.types import Sample
from cruxtune.formats.lookup import trained_format
from cruxtune.inference.models import load_tokenizer
from cruxtune.io.samples import sample_from_row
from cruxtune.sandbox.pool import Sandbox, available_cores
from cruxtune.train.checkpoint.checkpoints import flush_to_disk
from cruxtune.train.data.packing import Encoded
from cruxtune.train.data.replay import encode_replay
from cruxtune.train.data.workers import in_workers

log = logging.getLogger(__name__)

SAMPLES_AT_ONCE = 2048
CHUNKS_PER_WORKER = 4
"""With fewer, a process of their own is not worth starting."""

SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "sample": pa.int64(),
        "function": pa.int64(),
        "input_ids": pa.list_(pa.int32()),
        "prompt_length": pa.int32(),
        "difficulty": pa.int64(),
        "source": pa.string(),
        "masked": pa.list_(pa.int32()),
    }
)
"""`sample` and `function` number the samples and the distinct codes in the order of the file.

An example of replay has the `sample` -1, and a `function` of its own.
"""


@dataclass(frozen=True)
class _Chunk:
    examples: pa.RecordBatch
    """Its `function` column numbers the `codes`."""
    codes: list[str]
    counts: Counter[str]


def write_examples(
    source: Path,
    config: Config,
    path: Path,
    advance: Callable[[int], object],
    replay: Path | None = None,
) -> Counter[str]:
    """Encode the samples in `source`, and then the texts in `replay`, alike for any workers."""
    counts: Counter[str] = Counter()
    functions: dict[str, int] = {}
    partial = make_folder(path.parent) / f".{path.name}.partial"
    with pa.OSFile(str(partial), "wb") as file, pa.ipc.new_stream(file, SCHEMA) as writer:
        for chunk in _encoded_chunks(source, replay, config):
            numbers = [functions.setdefault(code, len(functions)) for code in chunk.codes]
            column = pa.array(numbers, pa.int64()).take(chunk.examples["function"])
            place = SCHEMA.get_field_index("function")
            writer.write_batch(chunk.examples.set_column(place, "function", column))
            counts.update(chunk.counts)
            advance(chunk.counts["samples"] + chunk.counts["texts"])
    flush_to_disk(partial)
    partial.replace(path)
    return counts


def _encoded_chunks(source: Path, replay: Path | None, config: Config) -> Iterator[_Chunk]:
    tokenizer, cores = load_tokenizer(config.model), config.workers or available_cores()
    files = [source, replay] if replay else [source]
    starts = [(file, start) for file in files for start in line_starts(file, SAMPLES_AT_ONCE)]
    useful = min(cores, len(starts) // CHUNKS_PER_WORKER)
    workers = useful if useful > 1 else 0

    def encode(number: int) -> _Chunk | CruxtuneError:
        if workers:
            os.environ["TOKENIZERS_PARALLELISM"] = "false"
        try:
            rows = list(islice(read_jsonl(*starts[number]), SAMPLES_AT_ONCE))
            if starts[number][0] == replay:
                return _encode_texts(rows, config.train, tokenizer)
            samples = list(map(sample_from_row, rows))
            with Sandbox(1 if workers else cores) as sandbox:
                return _encode(samples, number * SAMPLES_AT_ONCE, config.train, tokenizer, sandbox)
        except CruxtuneError as error:
            return error  # Raised in a worker, it would gain a traceback.

    for chunk in in_workers(encode, range(len(starts)), workers):
        if isinstance(chunk, CruxtuneError):
            raise chunk
        yield chunk


def encode_samples(
    samples: Sequence[Sample],
    train: TrainConfig,
    tokenizer: PreTrainedTokenizerBase,
    sandbox: Sandbox,
) -> list[Encoded]:
    """The examples that training would make of a few samples, without those that it would drop."""
    rows = _encode(samples, 0, train, tokenizer, sandbox).examples.to_pylist()
    return [Encoded(r["id"], r["function"], r["input_ids"], r["prompt_length"]) for r in rows]


def _encode(
    samples: Sequence[Sample],
    first: int,
    train: TrainConfig,
    tokenizer: PreTrainedTokenizerBase,
    sandbox: Sandbox,
) -> _Chunk:
    example_format = trained_format(train)
    rendered = example_format.render(samples, train.formats, tokenizer, sandbox)
    pairs = [(n, e) for n, one in enumerate(rendered) for e in one.examples.values()]
    encoded = example_format.encode(tokenizer, [example for _, example in pairs])
    codes: dict[str, int] = {}
    rows = [
        {
            "id": samples[place].id,
            "sample": first + place,
            "function": codes.setdefault(samples[place].code, len(codes)),
            "input_ids": prompt + answer,
            "prompt_length": len(prompt),
            "difficulty": _difficulty(samples[place]),
            "source": str(samples[place].extra.get(SOURCE, "")),
        }
        for (place, _), (prompt, answer) in zip(pairs, encoded, strict=True)
        if len(prompt) + len(answer) <= train.max_length
    ]
    batch = pa.RecordBatch.from_pylist(rows, SCHEMA)
    tokens = len(batch["input_ids"].flatten())
    counts = Counter(status for one in rendered for status in one.dropped or [one.status])
    kept = {row["sample"] for row in rows}
    leaked = {number for number, sample in enumerate(samples, first) if sample.extra.get("leak")}
    counts.update(
        dropped_leaks=len(leaked - kept),
        samples=len(samples),
        examples=len(rows),
        overlong=len(pairs) - len(rows),
        tokens=tokens,
        supervised_tokens=tokens - int(batch["prompt_length"].to_numpy().sum()),
    )
    return _Chunk(batch, list(codes), counts)


def _encode_texts(
    texts: Sequence[dict[str, Any]], train: TrainConfig, tokenizer: PreTrainedTokenizerBase
) -> _Chunk:
    """What became of a source's rows is counted under keys such as `replay/divided`."""
    counts = Counter(texts=len(texts))
    rows: list[dict[str, Any]] = []
    for text, encoded in zip(texts, encode_replay(texts, train, tokenizer), strict=True):
        counts.update(f"{text[SOURCE]}/{outcome}" for outcome in encoded.outcomes)
        for example in encoded.examples:
            tokens, masked = example.input_ids, example.masked
            supervised = len(tokens) - example.prompt_length - len(masked)
            counts.update(examples=1, tokens=len(tokens), supervised_tokens=supervised)
            rows.append(
                {"id": example.id, "sample": -1, "function": len(rows), "difficulty": 0}
                | {"input_ids": tokens, "prompt_length": example.prompt_length}
                | {"source": text[SOURCE], "masked": masked}
            )
    # Ids are unique, and no code opens with a null character.
    codes = [f"\0{row['function']} {row['id']}" for row in rows]
    return _Chunk(pa.RecordBatch.from_pylist(rows, SCHEMA), codes, counts)


def _difficulty(sample: Sample) -> int:
    """A number that sorts by the sample's stated difficulty, and then by the length of its code."""
    stated = sample.extra.get("difficulty")
    level = DIFFICULTIES.index(stated if stated in DIFFICULTIES else "medium")
    return (level << 32) + len(sample.code)


def report_dropped(counts: Counter[str], train: TrainConfig) -> None:
    samples, examples = counts["samples"], counts["examples"] + counts["overlong"]
    example_format, whole = trained_format(train), f"{samples:,} samples"
    reasons = example_format.drop_reasons
    if example_format.drops_examples:
        examples += sum(counts[key] for key in reasons)
        whole = f"{examples:,} examples"
    causes = {key: f"{whole} for {reason.of_many}" for key, reason in reasons.items()}
    causes["overlong"] = (
        f"{examples:,} examples for being longer than train.max_length={train.max_length} tokens"
    )
    dropped = [f"Dropped {counts[key]:,} of {what}." for key, what in causes.items() if counts[key]]
    if not counts["examples"]:
        reuse = " teacher.reuse spares asking again." * (train.prompt == "reasoning")
        raise InputError(
            f"{' '.join(dropped)} None is left. Raise the limit, with another --out.{reuse}"
        )
    for sentence in dropped:
        log.warning(sentence)
