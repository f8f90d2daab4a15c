"""A run's examples, prepared once and mapped by every rank, and the batches that they make."""

import logging
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from datasets import Dataset

from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.files import count_rows, read_json, write_json, write_jsonl
from cruxtune.core.mixture import even_subset
from cruxtune.core.progress import progress
from cruxtune.core.run_folder.checksums import has_changed, record_checksums
from cruxtune.core.run_folder.fine_tuning_samples import fine_tuning_samples
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.token_budget import fine_tuning_steps, with_steps
from cruxtune.core.types import Sample
from cruxtune.formats.lookup import trained_format
from cruxtune.io.samples import read_samples
from cruxtune.train.data.encoding import report_dropped, write_examples
from cruxtune.train.data.mixed_schedule import MixedSchedule
from cruxtune.train.data.packing import Encoded, separate_trees, shared_trees
from cruxtune.train.data.schedule import BatchSchedule, Indices
from cruxtune.train.data.sources import describe_sources, source_members

log = logging.getLogger(__name__)

_COUNTS = ("samples", "examples", "overlong", "tokens", "supervised_tokens")


def prepare_examples(config: Config, folder: RunFolder) -> None:
    """Write `examples.arrow`, `seen.jsonl` and `summary.json`, unless an earlier start did."""
    was_prepared = folder.train_summary.exists()
    if was_prepared:
        if _examples_are_whole(folder) and folder.seen_samples.exists():
            if fine_tuning_steps(config, folder) is None:  # The run was given more tokens.
                counted = _count_steps(config, folder)
                write_json(folder.train_summary, read_json(folder.train_summary) | counted)
            return
        lost = folder.examples if folder.seen_samples.exists() else folder.seen_samples
        log.warning("%s is missing, cut short or changed. Making it again.", lost)
    source = fine_tuning_samples(config, folder)
    with source.open("rb") as lines:
        total = sum(1 for _ in lines)
    if not total:
        raise InputError(f"{source} is empty. Give the run more functions.")
    replay = folder.replay if config.data.mix else None
    total += count_rows(replay)[0] if replay else 0
    with progress("Encoding samples", total) as advance:
        counts = write_examples(source, config, folder.examples, advance, replay)
    report_dropped(counts, config.train)
    summary: dict[str, object] = {name: counts[name] for name in _COUNTS}
    if counts["dropped_leaks"]:
        summary["dropped_leaks"] = counts["dropped_leaks"]
    summary |= trained_format(config.train).summary(counts)
    if config.data.mix:
        summary["sources"] = describe_sources(load_examples(folder), counts, config, folder)
    if counted := _count_steps(config, folder):
        config = with_steps(config, counted["steps"])
        summary |= counted
    if not (was_prepared and folder.seen_samples.exists()):
        write_jsonl(folder.seen_samples, map(Sample.to_row, _seen_samples(config, folder)))
    record_checksums(folder.train, (folder.examples.name, folder.seen_samples.name))
    write_json(folder.train_summary, summary)


def _examples_are_whole(folder: RunFolder) -> bool:
    """An Arrow stream that is cut between two batches still opens, so its rows are counted."""
    try:
        rows = len(load_examples(folder))
    except (OSError, pa.ArrowException):
        return False
    return rows == read_json(folder.train_summary)["examples"] and not has_changed(folder.examples)


def _count_steps(config: Config, folder: RunFolder) -> dict[str, int]:
    """What the summary says of `train.max_tokens`, if that is set."""
    if not config.train.max_tokens:
        return {}
    steps, tokens = _spend_tokens(load_examples(folder), config, config.train.max_tokens)
    log.info("train.max_tokens comes to %s steps, of %s tokens.", f"{steps:,}", f"{tokens:,}")
    return {"steps": steps, "trained_tokens": tokens}


def _spend_tokens(examples: Dataset, config: Config, budget: int) -> tuple[int, int]:
    """The most steps that read at most `budget` tokens, and the tokens that they read.

    Micro-batches are left out of it, since a run may change them and must stay as long.
    """
    train, schedule = config.train, schedule_batches(examples, config)
    steps = spent = 0
    with progress("Counting tokens", budget) as advance:
        while True:
            batch = read_batch(examples, schedule.batch(steps))
            shared = train.shared_prefix
            trees = shared_trees(batch, train.max_length) if shared else separate_trees(batch)
            if spent + (tokens := sum(map(len, trees))) > budget:
                break
            steps, spent = steps + 1, spent + tokens
            advance(tokens)
    if not steps:
        raise InputError(
            f"train.max_tokens is {budget:,}, but the first step takes {tokens:,}. Raise it or "
            "lower train.batch_size, with another --out."
        )
    return steps, spent


def load_examples(folder: RunFolder) -> Dataset:
    return Dataset.from_file(str(folder.examples))


def read_batch(examples: Dataset, indices: Indices) -> list[Encoded]:
    rows = examples[indices.tolist()]
    # The first release wrote no `masked`.
    masks = rows.get("masked", [None] * len(indices))
    columns = zip(
        rows["id"], rows["function"], rows["input_ids"], rows["prompt_length"], strict=True
    )
    return [Encoded(*row, masked=mask or ()) for row, mask in zip(columns, masks, strict=True)]


def schedule_batches(examples: Dataset, config: Config) -> BatchSchedule | MixedSchedule:
    """A sample's formats always stay together, so that one seen in either is seen in both."""
    train = config.train
    groups = examples.data["function" if train.shared_prefix else "sample"].to_numpy()
    schedule: Callable[..., BatchSchedule | MixedSchedule] = BatchSchedule
    if config.data.mix:
        groups = np.where(groups < 0, -1 - examples.data["function"].to_numpy(), groups)
        schedule = partial(MixedSchedule, source_members(examples, config), config.data.weights)
    return schedule(
        groups,
        train.batch_size,
        config.seed,
        difficulties=examples.data["difficulty"].to_numpy() if train.curriculum else None,
        curriculum=train.curriculum,
    )


def _seen_samples(config: Config, folder: RunFolder) -> Iterator[Sample]:
    """The `train` split: a draw from the samples seen by the first evaluation after step 0."""
    examples = load_examples(folder)
    # A run that was made longer may have been evaluated sooner, where it first ended.
    evaluated = folder.eval_steps().keys() - {0}
    first_evaluation = min(config.eval.every, config.train.max_steps, *evaluated)
    seen = schedule_batches(examples, config).seen_by(first_evaluation)
    trained = examples.data["sample"].to_numpy()[seen]
    numbers, formats = np.unique(trained[trained >= 0], return_counts=True)
    # The last batch may end between a sample's formats, and one format may have been overlong.
    in_all_formats = numbers[formats == formats.max(initial=0)]
    drawn = np.random.RandomState(config.seed).permutation(in_all_formats)
    wanted, mixed = config.eval.train_items, bool(config.data.mix)
    chosen = set((drawn if mixed else drawn[:wanted]).tolist())
    in_order = read_samples(fine_tuning_samples(config, folder))
    samples = (sample for number, sample in enumerate(in_order) if number in chosen)
    return iter(even_subset(samples, wanted, config.seed)) if mixed else samples
