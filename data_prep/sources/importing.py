"""Take in a user's functions: read them, run them, and keep those that pass the filters."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.errors import InputError, suggest
from cruxtune.core.files import read_json, write_json
from cruxtune.core.filters import FILTER_SETS, PAPER
from cruxtune.core.run_folder.layout import DATA_RESULTS, REJECTED, SAMPLES, SUMMARY
from cruxtune.core.run_folder.stages import run_stage
from cruxtune.core.types import Rejection
from cruxtune.data_prep.coverage import add_coverage, read_target
from cruxtune.data_prep.execution.verification import verify_rows
from cruxtune.io.benchmarks import named_benchmark
from cruxtune.io.rows import hash_source
from cruxtune.io.samples import read_user_readings, read_user_samples


def import_samples(
    source: str | Path,
    out: str | Path,
    *,
    filters: str = "runnable",
    add: tuple[str, ...] = (),
    skip: tuple[str, ...] = (),
    columns: Mapping[str, str] | None = None,
    benchmark: str | Path | None = None,
    coverage: str | Path | None = None,
    workers: int | None = None,
    correct_outputs: bool = False,
) -> dict[str, Any]:
    """Run the functions in a file, a folder or a hub data set, and return the summary.

    Each row lands in `samples.jsonl` or `rejected.jsonl` under `out`. Outputs are recomputed; a
    row that stated another is kept, with that one as `stated_output`. If most rows do, the source
    is refused as misread, unless `correct_outputs` is set. `filters` is `paper` or `runnable`,
    which `add` and `skip` adjust. `columns` maps a sample's fields to the source's columns. A
    `benchmark`, or CRUXTUNE_BENCHMARK, is only set beside the data in the data card. With
    `coverage`, a file of functions, the card also says which of their operations the data lacks.
    """
    out, columns = Path(out), dict(columns or {})
    _refuse_overwriting(Path(source).expanduser(), out)
    chosen = _choose_filters(filters, add, skip)
    reference = named_benchmark(benchmark)
    target = read_target(coverage) if coverage else None
    # A source with no usable row is refused before `out` is tied to these settings.
    items = read_user_samples(source, columns, need_output=False)
    next(item for item in items if not isinstance(item, Rejection))
    settings = {
        "source": hash_source(source),
        "filters": sorted(chosen),
        "columns": columns,
        "benchmark": reference and reference.hash,
    }
    run_stage(
        out,
        settings,
        lambda: write_imported(
            source,
            out,
            filters=chosen,
            columns=columns,
            benchmark=reference,
            workers=workers,
            correct_outputs=correct_outputs,
        ),
        files=DATA_RESULTS,
    )
    if target:
        add_coverage(out, target)
    summary: dict[str, Any] = read_json(out / SUMMARY)
    return summary


def write_imported(
    source: str | Path,
    out: Path,
    *,
    filters: frozenset[str],
    columns: Mapping[str, str],
    benchmark: Benchmark | None,
    workers: int | None,
    correct_outputs: bool,
) -> dict[str, Any]:
    """The data stage for imported functions."""
    counts = verify_rows(
        read_user_readings(source, columns),
        out,
        filters=filters,
        benchmark=benchmark,
        workers=workers,
        correct_outputs=correct_outputs,
    )
    summary = {"source": "import", **counts}
    write_json(out / SUMMARY, summary)
    return summary


def _refuse_overwriting(source: Path, out: Path) -> None:
    written = [out / name for name in ("", SAMPLES, REJECTED, SUMMARY)]
    if source.exists() and source.resolve() in map(Path.resolve, written):
        raise InputError(f"The results would be written over {source}. Choose another --out.")


def _choose_filters(base: str, add: tuple[str, ...], skip: tuple[str, ...]) -> frozenset[str]:
    if base not in FILTER_SETS:
        raise InputError(f"There is no set of filters '{base}'. {suggest(base, FILTER_SETS)}")
    for name in (*add, *skip):
        if name not in PAPER:
            raise InputError(f"There is no filter '{name}'. {suggest(name, PAPER)}")
    return FILTER_SETS[base].union(add).difference(skip)
