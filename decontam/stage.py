"""Split a file of samples by their similarity to benchmarks."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.decontam import LEVELS, LOWEST_THRESHOLD, DecontamConfig
from cruxtune.core.errors import InputError, suggest
from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import KEPT, REJECTED, REMOVED, SUMMARY
from cruxtune.core.run_folder.stages import run_stage
from cruxtune.decontam.duplicates import find_duplicates
from cruxtune.decontam.matches import deciding_matches, list_items
from cruxtune.decontam.partition import Duplicates, Judge, write_partition
from cruxtune.decontam.scan import Scan, scan
from cruxtune.decontam.spool import Spool
from cruxtune.decontam.store import MatchStore
from cruxtune.decontam.summary import choose_examples, summarise
from cruxtune.io.benchmarks import load_benchmark
from cruxtune.io.rows import hash_source
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)

_DEFAULTS = DecontamConfig()


def decontaminate(
    file: str | Path,
    out: str | Path,
    *,
    level: str = _DEFAULTS.level,
    threshold: float = _DEFAULTS.threshold,
    deduplicate: bool = _DEFAULTS.deduplicate,
    benchmarks: Sequence[str | Path] = (),
    workers: int | None = None,
) -> dict[str, Any]:
    """Write the rows of `file` to `kept.jsonl` and `removed.jsonl` in `out`; return the summary.

    A row needs only `code`. `benchmarks` are files or hub ids; with none, `CRUXTUNE_BENCHMARK` or
    else CRUXEval is taken. A folder made with other settings is refused, but a new folder beside
    it takes its stored matches, so that another level or threshold costs no second scan.
    """
    config, out = _config(level, threshold, deduplicate), Path(out)
    if Path(file).is_file() and Path(file).resolve() in _outputs(out):
        raise InputError(f"{file} would be overwritten. Choose another --out.")
    samples_hash = hash_source(file)
    sources = [benchmarks] if isinstance(benchmarks, str | Path) else benchmarks
    loaded = [load_benchmark(source, code_only=True) for source in sources or [""]]
    settings = {"file": samples_hash, "benchmarks": [b.hash for b in loaded], **config.essentials()}
    run_stage(
        out,
        settings,
        lambda: remove_matches(
            file, loaded, config, out, workers=workers, samples_hash=samples_hash
        ),
        files=(KEPT, REMOVED, REJECTED, SUMMARY),
    )
    summary: dict[str, Any] = read_json(out / SUMMARY)
    return summary


def remove_matches(
    samples: str | Path,
    benchmarks: Sequence[Benchmark],
    config: DecontamConfig,
    out: Path,
    *,
    workers: int | None = None,
    samples_hash: str | None = None,
) -> dict[str, Any]:
    """The stage itself, which resumes from the matches that are stored in `out` or beside it."""
    items, samples_hash = list_items(benchmarks), samples_hash or hash_source(samples)
    store = MatchStore(out, samples_hash, benchmarks)
    with Spool(samples, samples_hash, out) as spool, Sandbox(workers) as sandbox:
        found = scan(spool, items, store, sandbox, run=config.level == "behaviour")
        duplicates = _duplicates(spool, found, config, sandbox) if config.deduplicate else {}
        examples = choose_examples(found, config.threshold)
        shown = {match.function for matches in examples.values() for match in matches}
        tally = write_partition(spool, found, Judge(found, items, config), duplicates, shown, out)
    summary = summarise(found, items, config, tally, examples, duplicates)
    write_json(out / SUMMARY, summary)
    if tally.rejected:
        log.warning("%d row(s) could not be read; see %s.", tally.rejected, out / REJECTED)
    return summary


def _config(level: str, threshold: float, deduplicate: bool) -> DecontamConfig:
    if level not in LEVELS:
        raise InputError(f"There is no level '{level}'. {suggest(level, LEVELS)}")
    try:
        return DecontamConfig(level=level, threshold=threshold, deduplicate=deduplicate)
    except ValidationError:
        raise InputError(
            f"The threshold is {threshold}. Give one from {LOWEST_THRESHOLD} to 1."
        ) from None


def _outputs(out: Path) -> list[Path]:
    return [(out / name).resolve() for name in (KEPT, REMOVED, REJECTED)]


def _duplicates(spool: Spool, found: Scan, config: DecontamConfig, sandbox: Sandbox) -> Duplicates:
    """Only functions that the level keeps take part, so one of each set of duplicates stays."""
    deciding = deciding_matches(found.matches, config.threshold)
    # At `pair` a benchmark function may lose every row, though its match is one level higher.
    reach = LEVELS.index("function" if config.level == "pair" else config.level)
    gone = set(deciding["function"][deciding["level"] <= reach].tolist())
    candidates = (pair for pair in enumerate(spool.codes()) if pair[0] not in gone)
    dropped = find_duplicates(candidates, found.ranks.tolist(), config.threshold, sandbox)
    staying = {function for function, _ in dropped.values()}
    ids: dict[int, str] = {}
    for function, sample in spool.samples():
        if function in staying:
            ids[function] = min(sample.id, ids.get(function, sample.id))
    return {function: (ids[stays], score) for function, (stays, score) in dropped.items()}
