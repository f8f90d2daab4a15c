"""What a mixture adds to a run's decontam stage: its texts, and the counts of each source."""

from collections import Counter
from collections.abc import Sequence

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.tree import Config
from cruxtune.core.files import read_jsonl, write_jsonl
from cruxtune.core.mixture import SOURCE
from cruxtune.core.run_folder.layout import REMOVED, RunFolder
from cruxtune.runs.screening import screen_texts


def decontaminate_replay(config: Config, folder: RunFolder, targets: Sequence[Benchmark]) -> None:
    """Write `replay.jsonl`: the texts that hold no benchmark function and no heldout one."""
    scans = (folder.text_decontam, folder.text_near_heldout)
    kept = screen_texts(folder.texts, config, folder, targets, scans)
    write_jsonl(folder.replay, read_jsonl(kept))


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
