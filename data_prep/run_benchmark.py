"""Settle what a run is tested on: the benchmark named, the one it began with, or a stand-in."""

import logging
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.data import DataConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.layout import SAMPLES, RunFolder
from cruxtune.core.types import STAND_IN
from cruxtune.data_prep.stage import build_data
from cruxtune.io.benchmarks import (
    BenchmarkUnreachableError,
    benchmark_source,
    load_benchmark,
    load_run_benchmark,
)
from cruxtune.io.samples import read_samples

log = logging.getLogger(__name__)

STAND_IN_ITEMS = 200


def choose_benchmark(
    config: Config, folder: RunFolder, begun: dict[str, Any] | None
) -> tuple[Config, Benchmark]:
    """The benchmark, and `config` with where it came from. `begun` is a run's provenance."""
    source = _named_source(config)
    if begun is None:
        source, benchmark = _fetch(source, config)
    elif source is None or (source == begun["benchmark"]["source"] and not Path(source).exists()):
        source, benchmark = begun["benchmark"]["source"], load_run_benchmark(folder)
    else:
        benchmark = load_benchmark(source)
    if begun and benchmark.hash != begun["benchmark"]["hash"]:
        raise InputError(
            f"{folder.root} was made with another benchmark "
            f"({begun['benchmark']['source'] or 'a generated stand-in'}), whose items differ from "
            f"those of {source or folder.benchmark}. Choose another --out."
        )
    return config.model_copy(update={"benchmark": source}), benchmark


def holds_benchmark(folder: RunFolder) -> bool:
    """Whether the run's own copy is whole. A launch writes it afresh."""
    try:
        load_run_benchmark(folder)
    except InputError:
        return False
    return True


def named_benchmark(config: Config) -> Benchmark | None:
    """The benchmark if the user named one, in the config or the environment."""
    source = _named_source(config)
    return load_benchmark(source) if source else None


def with_named_benchmark(config: Config) -> Config:
    """`config` with the benchmark that the environment names, if it names none itself."""
    return config.model_copy(update={"benchmark": _named_source(config)})


def _named_source(config: Config) -> str | None:
    source = config.benchmark or os.environ.get("CRUXTUNE_BENCHMARK") or None
    return str(Path(source).absolute()) if source and Path(source).exists() else source


def _fetch(source: str | None, config: Config) -> tuple[str | None, Benchmark]:
    try:
        return benchmark_source(source), load_benchmark(source)
    except BenchmarkUnreachableError:
        if source or not config.allow_stand_in:
            raise
    log.warning(
        "CRUXEval cannot be fetched from the hub, so this run is tested on a generated stand-in. "
        "Its test scores are not CRUXEval's. For those, give a copy with --benchmark FILE."
    )
    data = DataConfig(functions=STAND_IN_ITEMS, inputs=1, seed=config.data.seed ^ 0x5EED)
    with tempfile.TemporaryDirectory() as scratch:
        build_data(data, Path(scratch), benchmark=None, workers=config.workers)
        samples = read_samples(Path(scratch) / SAMPLES)
        items = tuple(replace(s, id=f"stand_in_{index}") for index, s in enumerate(samples))
    return None, Benchmark(STAND_IN, items)
