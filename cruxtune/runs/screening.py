"""Decontaminate the text that a run trains on: replay, or a teacher's reasoning."""

import logging
from collections.abc import Sequence
from pathlib import Path

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.decontam import DecontamConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.files import count_rows
from cruxtune.core.run_folder.layout import KEPT, REMOVED, RunFolder
from cruxtune.decontam.stage import remove_matches
from cruxtune.io.samples import read_samples

log = logging.getLogger(__name__)


def screen_texts(
    rows: Path,
    config: Config,
    folder: RunFolder,
    targets: Sequence[Benchmark],
    outs: tuple[Path, Path],
) -> Path:
    """Return a file of the rows that hold no function of `targets` and no heldout one.

    `outs` get those two scans. As for samples, `decontam.level` plays no part in the second.
    """
    functions = {sample.code: sample for sample in read_samples(folder.heldout_samples)}
    heldout = Benchmark("heldout", tuple(functions.values()))
    # A text has no input of its own by which to tell a pair from its function.
    applied = "function" if config.decontam.level == "pair" else config.decontam.level
    for benchmarks, level, out in ((targets, applied, outs[0]), ([heldout], "minhash", outs[1])):
        if count_rows(rows)[0]:
            settings = DecontamConfig(level=level, threshold=config.decontam.threshold)
            found = remove_matches(rows, benchmarks, settings, out, workers=config.workers)
            if removed := found["removed"]:
                log.info("Removed %s row(s) of text. See %s.", f"{removed:,}", out / REMOVED)
            rows = out / KEPT
    return rows
