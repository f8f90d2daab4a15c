"""The paper's leak experiment: train, on purpose, on benchmark functions with new inputs."""

import logging
from collections import defaultdict
from dataclasses import replace
from itertools import chain, cycle, islice, zip_longest
from math import ceil
from random import Random

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.split import SplitConfig
from cruxtune.core.errors import InputError
from cruxtune.core.filters import RUNNABLE
from cruxtune.core.types import Sample
from cruxtune.data_prep.execution.driver import LONGEST
from cruxtune.data_prep.execution.executor import Executor
from cruxtune.programs.inputs import argument_value, vary_inputs
from cruxtune.programs.syntax import parse_arguments

log = logging.getLogger(__name__)

SECONDS = 0.1
"""Varied inputs often make a `while` endless, and these functions end in microseconds or never."""
TRIES_PER_PAIR = 3


def leak_samples(
    benchmark: Benchmark, clean_count: int, config: SplitConfig, *, workers: int | None = None
) -> list[Sample]:
    """Samples that, added to `clean_count` others, make up `config.leak_rate` of the whole.

    They are spread evenly over the benchmark's functions, and repeat once those have no more new
    pairs. None has a benchmark item's input. Each names its item in the field `leak`.
    """
    if not config.leak_rate:
        return []
    count = max(1, round(clean_count * config.leak_rate / (1 - config.leak_rate)))
    items = list(benchmark.samples)
    Random(config.seed).shuffle(items)
    wanted = min(config.leak_inputs, ceil(count / len(items)) + 1)
    by_item = new_pairs(benchmark, items[: TRIES_PER_PAIR * count], wanted, config.seed, workers)
    pairs = [sample for sample in chain.from_iterable(zip_longest(*by_item)) if sample]
    if not pairs:
        raise InputError(
            f"No new input runs on any function of {benchmark.name}. Set split.leak_rate=0."
        )
    log.warning(
        "Leaking %s into training: %d samples, %d of them distinct.",
        *(benchmark.name, count, min(count, len(pairs))),
    )
    chosen = enumerate(islice(cycle(pairs), count))
    return [replace(sample, id=f"leak_{number}") for number, sample in chosen]


def new_pairs(
    benchmark: Benchmark, items: list[Sample], wanted: int, seed: int, workers: int | None
) -> list[list[Sample]]:
    """Up to `wanted` pairs with untested inputs for each item that has any, under its id."""
    if not wanted:
        return []
    # A benchmark may hold several items of one function.
    tested = defaultdict(list)
    for item in benchmark.samples:
        tested[item.code].append(_meaning(item.input))
    candidates = [
        replace(item, input=arguments, extra={"leak": item.id})
        for item in items
        for arguments in vary_inputs(item, TRIES_PER_PAIR * wanted, seed)
        if _meaning(arguments) not in tested[item.code]
    ]
    with Executor(RUNNABLE, workers, seconds=SECONDS) as executor:
        verdicts = executor.run(candidates)
    by_item = defaultdict(list)
    for sample, verdict in zip(candidates, verdicts, strict=True):
        if verdict.reason is None and len(verdict.output) <= LONGEST:
            by_item[sample.id].append(replace(sample, output=verdict.output))
    return [samples[:wanted] for samples in by_item.values()]


def _meaning(arguments: str) -> object:
    """Equal for inputs that differ only in spelling, or in the order of a dict."""
    if (call := parse_arguments(arguments)) is None:
        return arguments
    return [
        argument_value(node) for node in (*call.args, *(keyword.value for keyword in call.keywords))
    ]
