"""The benchmarks of `eval.benchmarks`: reading them, and a run's own copies of them."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.errors import InputError
from cruxtune.core.files import write_json, write_jsonl
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.provenance import read_provenance
from cruxtune.core.types import Sample
from cruxtune.io.benchmarks import BenchmarkUnreachableError, CodeBenchmarkError, load_benchmark
from cruxtune.io.samples import read_samples


def load_benchmarks(config: EvalConfig, begun: RunFolder | None = None) -> list[Benchmark]:
    """Each in full, under its name in the config.

    A run that has `begun` needs no network, and reads its own copy of a file that is gone.
    """
    if begun is None:
        return [_load(name, source) for name, source in config.benchmarks.items()]
    found = []
    for name, source in config.benchmarks.items():
        copy = begun.named_benchmark(name)
        has_source = os.path.exists(source)  # noqa: PTH110 (Path's own raises on a long name)
        if copy.exists() and not has_source:
            found.append(_read_copy(begun, name))
        else:
            found.append(_unchanged(_load(name, source), begun, source))
    return found


def read_copies(config: EvalConfig, folder: RunFolder) -> list[Benchmark]:
    return [_read_copy(folder, name) for name in config.benchmarks]


def keep_copies(benchmarks: Sequence[Benchmark], config: EvalConfig, folder: RunFolder) -> None:
    """Write the run's copies, and describe them in its provenance."""
    if not benchmarks:
        return
    for benchmark in benchmarks:
        write_jsonl(folder.named_benchmark(benchmark.name), map(Sample.to_row, benchmark.samples))
    described = {
        one.name: {
            "source": config.benchmarks[one.name],
            "items": len(one.samples),
            "hash": one.hash,
        }
        for one in benchmarks
    }
    write_json(folder.provenance, read_provenance(folder) | {"benchmarks": described})


def holds_copies(config: EvalConfig, folder: RunFolder) -> bool:
    """Whether the run's copies are whole. A launch writes them afresh."""
    try:
        read_copies(config, folder)
    except InputError:
        return False
    return True


def _load(name: str, source: str) -> Benchmark:
    key = f"eval.benchmarks.{name}"
    try:
        return replace(load_benchmark(source), name=name)
    except CodeBenchmarkError:
        raise InputError(
            f"{key}: {source} is a code-writing benchmark. Put it in eval.code.benchmarks."
        ) from None
    except BenchmarkUnreachableError as error:
        raise InputError(f"{key}: {error.__context__} Give it as a file.") from None
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def _read_copy(folder: RunFolder, name: str) -> Benchmark:
    copy = folder.named_benchmark(name)
    if not copy.exists():
        raise InputError(f"{copy} is missing. Restore it, or repeat the run's command.")
    return _unchanged(Benchmark(name, tuple(read_samples(copy))), folder, copy)


def _unchanged(benchmark: Benchmark, folder: RunFolder, source: str | Path) -> Benchmark:
    recorded = read_provenance(folder).get("benchmarks", {}).get(benchmark.name)
    if recorded and recorded["hash"] != benchmark.hash:
        raise InputError(
            f"The {len(benchmark.samples):,} items in {source} are not the {recorded['items']:,} "
            f"that eval.benchmarks.{benchmark.name} had when {folder.root} began. Restore the "
            "file, or choose another --out."
        )
    return benchmark
