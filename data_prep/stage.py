"""The data stage: samples from whichever sources the config names."""

import logging
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.data import DataConfig, SourceConfig, is_weight
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json
from cruxtune.core.run_folder.layout import DATA_RESULTS, REJECTED, SUMMARY, TEXTS, source_folder
from cruxtune.core.run_folder.stages import has_ended, run_stage
from cruxtune.data_prep.sources.mixture import join_sources
from cruxtune.data_prep.sources.shards import Shards, write_synthesised
from cruxtune.data_prep.sources.texts import write_texts
from cruxtune.io.rows import hash_source

log = logging.getLogger(__name__)


def build_data(
    config: SourceConfig, out: Path, *, benchmark: Benchmark | None, workers: int | None
) -> dict[str, Any]:
    """Write `samples.jsonl` and `summary.json` under `out`, and return the summary.

    It carries on from what an interrupted call left there. `benchmark` only gives the data card
    a column to compare with.
    """
    if isinstance(config, DataConfig) and config.mix:
        _build_sources(config, out, benchmark, workers)
        return join_sources(config.mix, out, benchmark)
    if config.file and config.source == "text":
        return write_texts(config.file, out, config.columns)
    if config.file:
        from cruxtune.data_prep.sources.importing import write_imported

        filters = config.filters.resolve("runnable")
        return write_imported(
            config.file,
            out,
            filters=filters,
            columns=config.columns,
            correct_outputs=config.correct_outputs,
            benchmark=benchmark,
            workers=workers,
        )
    if config.source == "recipe":
        from cruxtune.data_prep.sources.recipe import write_with_model

        return write_with_model(
            config.recipe,
            out,
            functions=config.functions,
            inputs=config.inputs,
            seed=config.seed,
            filters=config.filters.resolve("paper"),
            benchmark=benchmark,
            workers=workers,
        )
    return write_synthesised(Shards(config, out, workers), benchmark)


def _build_sources(
    config: DataConfig, out: Path, benchmark: Benchmark | None, workers: int | None
) -> None:
    """Each in a folder of its own. Files come first, since they are what can be wrong."""
    generated = [name for name, entry in config.mix.items() if not entry.file]
    for name in sorted(config.mix, key=lambda name: name in generated):
        entry, own = config.mix[name], source_folder(out, name)
        build = partial(build_data, entry, own, benchmark=benchmark, workers=workers)
        files = (TEXTS, SUMMARY) if entry.source == "text" else DATA_RESULTS
        try:
            run_stage(own, data_settings(entry), build, files=files)
        except InputError as error:
            # With nothing left in `out`, the corrected command may have it.
            is_first_try = not any(source_folder(out, other).exists() for other in generated)
            if entry.file and is_first_try and not has_ended(own):
                shutil.rmtree(own.parent)
            raise InputError(f"data.mix.{name}: {error}") from None


def build_shards(
    config: SourceConfig, out: Path, *, part: int, parts: int, workers: int | None
) -> None:
    """Do one task's share of a job array, numbered from 0. `build_data` then merges the shares.

    Any number of tasks may write in `out` at once. Only synthesis and the recipe with a local
    model are split; for the other sources this does nothing.
    """
    if has_ended(out):
        return
    if isinstance(config, DataConfig) and config.mix:
        for name, entry in config.mix.items():
            build_shards(entry, source_folder(out, name), part=part, parts=parts, workers=workers)
    elif config.source == "synthesis":
        shards = Shards(config, out, workers)
        shards.write(shards.planned[part::parts])
    elif config.needs_local_model:
        from cruxtune.data_prep.sources.recipe import write_share

        asked = config.model_dump(include={"functions", "inputs", "seed"})
        write_share(config.recipe, out, **asked, part=part, parts=parts)


def log_rejections(out: Path) -> None:
    """Say what became of imported rows, before any time is spent on those that are left."""
    summary = read_json(out / SUMMARY)
    for name in summary.get("sources", ()):
        if (source_folder(out, name) / SUMMARY).exists():
            log_rejections(source_folder(out, name))
    if summary["source"] not in ("import", "text"):
        return
    if summary["rejected"]:
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in summary["reasons"].items())
        counts = f"{summary['rejected']:,} of {summary['rows']:,}"
        log.warning("Rejected %s imported rows: %s. See %s.", counts, reasons, out / REJECTED)
    if summary.get("corrected"):
        counts = f"{summary['corrected']:,} of {summary['samples']:,}"
        log.warning("Corrected the output of %s imported rows. See %s.", counts, out / SUMMARY)


def data_settings(config: SourceConfig) -> dict[str, Any]:
    """All that the samples depend on. An imported file counts by its content, not its path."""
    essentials = config.essentials().items()
    settings = {key: value for key, value in essentials if key != "weight" and not is_weight(key)}
    for name, entry in config.mix.items() if isinstance(config, DataConfig) else ():
        if entry.file:
            settings[f"mix.{name}.file"] = hash_source(entry.file)
    if config.file:
        settings["file"] = hash_source(config.file)
    return settings
