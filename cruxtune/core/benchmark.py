"""Load a benchmark from a file or the hub."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_value, read_json
from cruxtune.core.layout import RunFolder
from cruxtune.core.rows import read_rows
from cruxtune.core.samples import read_samples, sample_from_row
from cruxtune.core.types import Rejection, Sample

HUB_BENCHMARK = "cruxeval-org/cruxeval"


class BenchmarkUnreachableError(InputError):
    """The hub did not give the benchmark."""


@dataclass(frozen=True)
class Benchmark:
    name: str
    """A short label for tables and metrics: the file's stem or the hub id's last part."""
    samples: tuple[Sample, ...]

    @cached_property
    def hash(self) -> str:
        """A hash of the items, whatever file they came in."""
        return hash_value([[s.id, s.code, s.call, s.output] for s in self.samples])


def benchmark_source(source: str | Path | None = None) -> str:
    """`source`, else `CRUXTUNE_BENCHMARK`, else CRUXEval on the hub."""
    return str(source or os.environ.get("CRUXTUNE_BENCHMARK") or HUB_BENCHMARK)


def load_benchmark(source: str | Path | None = None) -> Benchmark:
    source = benchmark_source(source)
    samples = []
    for row in read_rows(source):
        if isinstance(row, Rejection):
            raise InputError(f"{source}, line {row.line}: {row.detail}.")
        samples.append(sample_from_row(row.fields))
    return Benchmark(Path(source).name.split(".")[0], tuple(samples))


def load_run_benchmark(folder: RunFolder) -> Benchmark:
    """The copy of the benchmark that a run keeps."""
    name = read_json(folder.provenance)["benchmark"]["name"]
    return Benchmark(name, tuple(read_samples(folder.benchmark)))
