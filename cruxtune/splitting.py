"""Turn the samples that decontamination kept into a run's train and heldout splits."""

from collections.abc import Iterator
from itertools import chain

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.files import write_json, write_jsonl
from cruxtune.core.layout import RunFolder
from cruxtune.core.samples import read_samples
from cruxtune.core.types import Sample
from cruxtune.data_prep.leak import leak_samples
from cruxtune.data_prep.splits import choose_heldout
from cruxtune.decontam.duplicates import resembling


def write_splits(config: Config, folder: RunFolder, benchmark: Benchmark, kept: int) -> None:
    """Hold functions out, drop their near-duplicates from training, then mix in any leak."""
    heldout = choose_heldout(folder.kept, config.split)
    heldout_code = {sample.code for sample in heldout}

    def others() -> Iterator[Sample]:
        return (sample for sample in read_samples(folder.kept) if sample.code not in heldout_code)

    too_close = resembling(others(), heldout, config.decontam, workers=config.workers)
    clean = kept - len(heldout) - len(too_close)
    if clean == 0:
        raise InputError(
            f"Nothing is left to train on: see {folder.decontam}/summary.json. Give more "
            "functions or a weaker decontam.level, with another --out."
        )
    leaked = leak_samples(benchmark, clean, config.split, workers=config.workers)
    training = chain((sample for sample in others() if sample.id not in too_close), leaked)
    write_jsonl(folder.train_samples, map(Sample.to_row, training))
    write_jsonl(folder.heldout_samples, map(Sample.to_row, heldout))
    write_json(
        folder.split_summary,
        {
            "train": clean + len(leaked),
            "leaked": len(leaked),
            "heldout": len(heldout),
            "near_heldout": sorted(too_close),
        },
    )
