"""The epochs of a mixture's sources, and the length of its replay, before the data is made."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from math import ceil
from typing import Any

from cruxtune.core.config.data import SourceConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.mixture import equal_parts
from cruxtune.io.rows import Row, hash_source, is_hub_id
from cruxtune.io.texts import read_texts
from cruxtune.train.planning.epochs import MANY_EPOCHS, SAMPLES_READ, asked_items, data_size

CHARACTERS_PER_TOKEN = 3.5
"""Between English and code, for the usual tokenizers."""


def source_epochs(config: Config) -> dict[str, float | None]:
    """At least, since filters and decontamination remove rows. None if a file cannot be read."""
    train, examples = config.train, _sample_examples(config)
    for name, entry in config.data.mix.items():
        if entry.source == "text" and (lengths := _first_examples(entry, train.max_length)):
            rows = sum(map(len, lengths)) / len(lengths)
            examples[name] = rows * _count_rows(entry)
    taken = train.max_steps * train.batch_size
    return {
        name: taken * share / examples[name] if name in examples else None
        for name, share in config.data.shares.items()
        if share
    }


def replay_tokens(config: Config) -> dict[str, float]:
    """The mean length of an example in each source of text. Half the limit, if it is not known."""
    limit, means = config.train.max_length, {}
    for name, entry in config.data.mix.items():
        if entry.source == "text":
            lengths = [length for row in _first_examples(entry, limit) for length in row]
            means[name] = sum(lengths) / len(lengths) if lengths else limit / 2
    return means


def mixture_warnings(config: Config) -> Iterator[str]:
    for name, epochs in source_epochs(config).items():
        if epochs and epochs > MANY_EPOCHS:
            yield (
                f"Training takes about {epochs:,.0f} epochs over data.mix.{name}, so the model "
                "will memorise it. Give it more rows, or lower its weight."
            )


def mixture_assumptions(config: Config) -> Iterator[str]:
    each = (
        f"{name} {'unknown, since its file cannot be read here' if n is None else f'{n:.3g}'}"
        for name, n in source_epochs(config).items()
    )
    for name, tokens in replay_tokens(config).items():
        yield f"That mean includes the examples of {name}, at {tokens:,.0f} tokens each."
    yield f"The epochs are the most that a source takes: {'; '.join(each)}."


def _sample_examples(config: Config) -> dict[str, float]:
    sources = ((name, entry) for name, entry in config.data.mix.items() if entry.source != "text")
    sizes = {name: size for name, entry in sources if (size := data_size(entry))}
    split = config.split
    fifths = {name: int(size.functions // 5) for name, size in sizes.items()}
    heldout = equal_parts(split.heldout_functions, fifths)
    left = {name: size.functions - heldout[name] for name, size in sizes.items()}
    total = max(round(sum(left.values())), 1)
    drawn = min(split.functions_to_train(total) / total, 1)
    tasks = len(config.train.formats)
    samples = {n: drawn * left[n] * size.samples / size.functions for n, size in sizes.items()}
    if items := asked_items(config):
        parts = equal_parts(items, {name: ceil(count) for name, count in samples.items()})
        samples = {name: max(count, 1) for name, count in parts.items()}
    return {name: count * tasks for name, count in samples.items()}


def _first_examples(entry: SourceConfig, limit: int) -> list[list[float]]:
    """For each of the file's first rows, the tokens in each example that it gives."""
    if not entry.file or is_hub_id(entry.file):
        return []
    try:
        rows = (row for row in read_texts(entry.file, entry.columns) if isinstance(row, Row))
        return [_lengths(row.fields, limit) for row in islice(rows, SAMPLES_READ)]
    except InputError:
        return []  # A run can be planned on a machine that does not have its data.


def _lengths(row: Mapping[str, Any], limit: int) -> list[float]:
    if "messages" in row:
        characters = sum(len(message["content"]) for message in row["messages"])
        return [min(characters / CHARACTERS_PER_TOKEN, limit)]
    tokens = len(row["text"]) / CHARACTERS_PER_TOKEN
    return [tokens / ceil(tokens / limit)] * ceil(tokens / limit)


def _count_rows(entry: SourceConfig) -> int:
    file = str(entry.file)
    return _counted(file, tuple(entry.columns.items()), hash_source(file))


@lru_cache(maxsize=8)
def _counted(file: str, columns: tuple[tuple[str, str], ...], _hash: str) -> int:
    """Cached by content, since all runs of a study ask."""
    return sum(isinstance(row, Row) for row in read_texts(file, dict(columns)))
