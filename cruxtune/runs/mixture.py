"""What a mixture adds to a run's decontam stage: its texts, and the counts of each source."""

import logging
from collections import Counter
from collections.abc import Sequence

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.decontam import DecontamConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.files import count_rows, read_jsonl, write_jsonl
from cruxtune.core.mixture import SOURCE
from cruxtune.core.run_folder.layout import KEPT, REMOVED, RunFolder
from cruxtune.decontam.stage import remove_matches
from cruxtune.io.samples import read_samples

log = logging.getLogger(__name__)


def decontaminate_replay(config: Config, folder: RunFolder, targets: Sequence[Benchmark]) -> None:
    """Write `replay.jsonl`: the texts that hold no benchmark function and no heldout one.

    As for samples, `decontam.level` plays no part in what is too near to heldout.
    """
    functions = {sample.code: sample for sample in read_samples(folder.heldout_samples)}
    heldout = Benchmark("heldout", tuple(functions.values()))
    # A text has no input of its own by which to tell a pair from its function.
    applied = "function" if config.decontam.level == "pair" else config.decontam.level
    rows = folder.texts
    for benchmarks, level, out in (
        (targets, applied, folder.text_decontam),
        ([heldout], "minhash", folder.text_near_heldout),
    ):
        if count_rows(rows)[0]:
            settings = DecontamConfig(level=level, threshold=config.decontam.threshold)
            found = remove_matches(rows, benchmarks, settings, out, workers=config.workers)
            if removed := found["removed"]:
                log.info("Removed %s row(s) of text. See %s.", f"{removed:,}", out / REMOVED)
            rows = out / KEPT
    write_jsonl(folder.replay, read_jsonl(rows))


def count_sources(config: Config, folder: RunFolder) -> dict[str, dict[str, int]]:
    """For each source, its rows that were `removed`, are `heldout` and are left to `train` on."""
    files = {
        "removed": (folder.removed, folder.text_decontam / REMOVED),
        "heldout": (folder.heldout_samples,),
        "train": (folder.train_samples, folder.replay),
    }
    counts = {
        fate: Counter(row[SOURCE] for path in paths if path.exists() for row in read_jsonl(path))
        for fate, paths in files.items()
    }
    return {name: {fate: counts[fate][name] for fate in files} for name in config.data.mix}
