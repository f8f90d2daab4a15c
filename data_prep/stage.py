"""The data stage: samples from whichever source the config names."""

import logging
from pathlib import Path
from typing import Any

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.data import DataConfig
from cruxtune.core.files import read_json
from cruxtune.core.run_folder.layout import REJECTED, SUMMARY
from cruxtune.core.run_folder.stages import has_ended
from cruxtune.data_prep.sources.shards import Shards, write_synthesised
from cruxtune.io.rows import hash_source

log = logging.getLogger(__name__)


def build_data(
    config: DataConfig, out: Path, *, benchmark: Benchmark | None, workers: int | None
) -> dict[str, Any]:
    """Write `samples.jsonl` and `summary.json` under `out`, and return the summary.

    It carries on from what an interrupted call left there. `benchmark` only gives the data card
    a column to compare with.
    """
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


def build_shards(
    config: DataConfig, out: Path, *, part: int, parts: int, workers: int | None
) -> None:
    """Do one task's share of a job array, numbered from 0. `build_data` then merges the shares.

    Any number of tasks may write in `out` at once. Only synthesis and the recipe with a local
    model are split; for the other sources this does nothing.
    """
    if has_ended(out):
        return
    if config.source == "synthesis":
        shards = Shards(config, out, workers)
        shards.write(shards.planned[part::parts])
    elif config.source == "recipe" and not config.recipe.endpoint:
        from cruxtune.data_prep.sources.recipe import write_share

        asked = config.model_dump(include={"functions", "inputs", "seed"})
        write_share(config.recipe, out, **asked, part=part, parts=parts)


def log_rejections(out: Path) -> None:
    """Say what became of imported rows, before any time is spent on those that are left."""
    summary = read_json(out / SUMMARY)
    if summary["source"] != "import":
        return
    if summary["rejected"]:
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in summary["reasons"].items())
        counts = f"{summary['rejected']:,} of {summary['rows']:,}"
        log.warning("Rejected %s imported rows: %s. See %s.", counts, reasons, out / REJECTED)
    if summary["corrected"]:
        counts = f"{summary['corrected']:,} of {summary['samples']:,}"
        log.warning("Corrected the output of %s imported rows. See %s.", counts, out / SUMMARY)


def data_settings(config: DataConfig) -> dict[str, Any]:
    """All that the samples depend on. An imported file counts by its content, not its path."""
    settings = config.essentials()
    if config.file:
        settings["file"] = hash_source(config.file)
    return settings
