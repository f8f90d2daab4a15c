"""Load a benchmark from a file or the hub."""

import ast
import logging
import os
import warnings
from dataclasses import replace
from pathlib import Path

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.types import Rejection, Sample
from cruxtune.io.file_types.hub_rows import HubUnreachableError
from cruxtune.io.file_types.text import COMPRESSED_SUFFIXES
from cruxtune.io.rows import is_hub_id
from cruxtune.io.samples import UniqueIds, read_samples, read_user_samples

log = logging.getLogger(__name__)

HUB_BENCHMARK = "cruxeval-org/cruxeval"


class BenchmarkUnreachableError(InputError):
    """The hub did not give the benchmark."""


class CodeBenchmarkError(InputError):
    """The file holds problems to write code for, and no calls to predict."""


def benchmark_source(source: str | Path | None = None) -> str:
    """`source`, else `CRUXTUNE_BENCHMARK`, else CRUXEval on the hub."""
    return str(source or os.environ.get("CRUXTUNE_BENCHMARK") or HUB_BENCHMARK)


def load_benchmark(source: str | Path | None = None, *, code_only: bool = False) -> Benchmark:
    """Read every item, or none: a score over what is left of a broken file would mislead.

    Items without an id become `sample_0`, `sample_1`, ... With `code_only`, which is enough for
    decontamination, they need no input or output.
    """
    source = benchmark_source(source)
    ids, samples = UniqueIds(), []
    try:
        for item in read_user_samples(
            source, code_only=code_only, split=usual_split(source), id_prefix="sample"
        ):
            if isinstance(item, Rejection):
                raise _bad_item(source, item)
            row, sample = item
            if not code_only and (fault := _syntax_fault(sample)):
                raise _bad_item(source, row.rejected("syntax", fault))
            name = ids.claim(sample.id)
            samples.append(sample if name == sample.id else replace(sample, id=name))
    except HubUnreachableError as error:
        raise BenchmarkUnreachableError(
            f"{error} Give the benchmark as a file with --benchmark or CRUXTUNE_BENCHMARK."
        ) from None
    if ids.renamed:
        log.warning("%s repeats %d id(s); the repeats end in #2, #3, ...", source, ids.renamed)
    return Benchmark(label_of(source), tuple(samples))


def named_benchmark(source: str | Path | None = None) -> Benchmark | None:
    """The benchmark if the user has named one, for commands that can do without it."""
    source = source or os.environ.get("CRUXTUNE_BENCHMARK")
    return load_benchmark(source, code_only=True) if source else None


def load_run_benchmark(folder: RunFolder) -> Benchmark:
    """The copy of the benchmark that a run keeps."""
    recorded = read_json(folder.provenance)["benchmark"]
    benchmark = Benchmark(recorded["name"], tuple(read_samples(folder.benchmark)))
    if benchmark.hash != recorded.get("hash", benchmark.hash):
        raise InputError(
            f"{folder.benchmark} was cut short or changed: it has {len(benchmark.samples):,} items "
            f"and another hash than the {recorded['items']:,} that the run began with. Restore it, "
            "or repeat the run's command with --benchmark FILE."
        )
    return benchmark


def usual_split(source: str | Path) -> str:
    """The split to take of a data set when none is named. BigCodeBench's are its versions."""
    return "v0.1.4" if str(source).lower().startswith("bigcode/bigcodebench") else "test"


def _bad_item(source: str, item: Rejection) -> InputError:
    if "canonical_solution" in item.fields and item.reason in ("no_input", "no_output"):
        return CodeBenchmarkError(f"{source} is a code-writing benchmark. Use it with --task code.")
    place = Path(source, item.fields["file"]) if Path(source).is_dir() else source
    return InputError(f"{place}, line {item.line}: {item.detail}. Mend or delete that item.")


def _syntax_fault(sample: Sample) -> str | None:
    """Such an item would fail every answer, and lower every score with no word."""
    parts = {"code": sample.code, "input": sample.call, "output": f"_ == {sample.output}"}
    for field, source in parts.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return f"the {field} is not valid Python ({getattr(error, 'msg', error)})"
    return None


def label_of(source: str) -> str:
    """A benchmark's name in tables and metrics."""
    path = Path(source)
    if is_hub_id(source) or path.is_dir():
        return path.absolute().name
    return Path(path.stem).stem if path.suffix.lower() in COMPRESSED_SUFFIXES else path.stem
