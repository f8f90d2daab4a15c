"""A run's decontam stage: from its samples, and any planted ones, to train and heldout splits."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from cruxtune.core.benchmark import Benchmark, subset
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.files import open_atomic, read_json, write_json, write_jsonl
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.types import Sample
from cruxtune.data_prep.leaks.leak import leak_samples
from cruxtune.data_prep.leaks.planting import plant_copies
from cruxtune.data_prep.splits import (
    choose_heldout,
    choose_mixed_heldout,
    draw_functions,
    draw_samples,
)
from cruxtune.decontam.duplicates import resembling
from cruxtune.decontam.stage import remove_matches
from cruxtune.eval_hooks.tasks.code_writing import tracked
from cruxtune.eval_hooks.training.benchmarks import read_copies
from cruxtune.io.benchmarks import load_run_benchmark
from cruxtune.io.samples import read_samples
from cruxtune.runs.mixture import count_sources, decontaminate_replay


def decontaminate_and_split(config: Config, folder: RunFolder, benchmark: Benchmark) -> None:
    planted = _plant(config, folder, benchmark)
    candidates = _join_planted(folder) if planted else folder.samples
    targets = decontam_targets(config, folder)
    # What else an imported row holds is never trained on.
    remove_matches(
        candidates,
        targets,
        config.decontam,
        folder.decontam,
        fields=["code"],
        workers=config.workers,
    )
    _write_splits(config, folder, benchmark, candidates, planted)
    if planted:
        candidates.unlink()
    if config.data.mix:
        decontaminate_replay(config, folder, targets)
        sources = count_sources(config, folder)
        write_json(folder.split_summary, read_json(folder.split_summary) | {"sources": sources})


def decontam_targets(config: Config, folder: RunFolder) -> list[Benchmark]:
    """Every benchmark that the run tracks, in full, with that of the test split first."""
    test, code = load_run_benchmark(folder), tracked.decontam_targets(config.eval.code, folder)
    # The stage's summary tells them apart by name.
    taken = {benchmark.name for benchmark in (test, *code)}
    named = (
        replace(one, name=f"eval.benchmarks.{one.name}") if one.name in taken else one
        for one in read_copies(config.eval, folder)
    )
    return [test, *code, *named]


def eval_settings(config: Config) -> dict[str, Any]:
    """The keys of `eval` that change this stage: its targets, and the items that are planted."""
    wanted = config.eval
    settings: dict[str, Any] = {}
    if wanted.code.benchmarks:
        settings["eval.code.benchmarks"] = list(wanted.code.benchmarks)
    if wanted.benchmarks:
        settings["eval.benchmarks"] = wanted.benchmarks
    if config.plant.share:
        settings |= {"eval.test_items": wanted.test_items, "eval.subset_seed": wanted.subset_seed}
    return settings


def _plant(config: Config, folder: RunFolder, benchmark: Benchmark) -> list[Sample]:
    if not config.plant.share:
        return []
    tested = subset(benchmark.samples, config.eval.test_items or None, config.eval.subset_seed)
    copies = plant_copies(benchmark, tested, config.plant, workers=config.workers)
    write_jsonl(folder.planted, map(Sample.to_row, copies))
    return copies


def _join_planted(folder: RunFolder) -> Path:
    """The run's samples and the planted ones in one file, to be decontaminated together."""
    joined = folder.candidates
    with open_atomic(joined) as file:
        for part in (folder.samples, folder.planted):
            with part.open(encoding="utf-8", newline="") as rows:
                shutil.copyfileobj(rows, file)
    return joined


def _write_splits(
    config: Config, folder: RunFolder, benchmark: Benchmark, candidates: Path, planted: list[Sample]
) -> None:
    """Hold functions out, drop their near-duplicates from training, then mix in any leak."""
    split = config.split
    if config.data.mix:
        heldout = choose_mixed_heldout(folder.kept, split)
    else:
        heldout = choose_heldout(folder.kept, split, barred={sample.code for sample in planted})
    heldout_code = {sample.code for sample in heldout}

    def others(path: Path) -> Iterator[Sample]:
        return (sample for sample in read_samples(path) if sample.code not in heldout_code)

    source = candidates if split.control else folder.kept
    too_close = resembling(others(source), heldout, config.decontam, workers=config.workers)

    def usable(path: Path) -> Iterator[Sample]:
        return (sample for sample in others(path) if sample.id not in too_close)

    chosen = {sample.id for sample in usable(folder.kept)}
    if not chosen:
        raise InputError(
            f"Nothing is left to train on: see {folder.decontam_summary}. Give more "
            "functions or a weaker decontam.level, with another --out."
        )
    if split.train_functions or split.train_share:
        chosen = draw_functions(usable(source), split)
    elif split.control:
        # `pair` removes single samples and the other levels whole functions. So do their controls.
        whole = config.decontam.level != "pair"
        chosen = draw_samples(usable(source), len(chosen), split.seed, whole_functions=whole)
    leaked = leak_samples(benchmark, len(chosen), split, workers=config.workers)
    training = chain((sample for sample in usable(source) if sample.id in chosen), leaked)
    write_jsonl(folder.train_samples, map(Sample.to_row, training))
    write_jsonl(folder.heldout_samples, map(Sample.to_row, heldout))
    write_json(
        folder.split_summary,
        {
            "train": len(chosen) + len(leaked),
            "leaked": len(leaked),
            "planted": sum(sample.id in chosen for sample in planted),
            "heldout": len(heldout),
            "near_heldout": sorted(too_close),
        },
    )
