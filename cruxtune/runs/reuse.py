"""Spare a run of a study the work that another has already done."""

import logging
import shutil
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from pathlib import Path

from cruxtune.analysis.plateau.history import samples_file
from cruxtune.analysis.recovery import losses, restore_scores
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_file, write_text
from cruxtune.core.registry import SAMPLE_TASKS
from cruxtune.core.run_folder import contamination
from cruxtune.core.run_folder.integrity import check_results
from cruxtune.core.run_folder.layout import CONTAMINATION, DONE, SETTINGS, EvalFolder, RunFolder
from cruxtune.core.run_folder.metrics import read_metrics, record_metrics
from cruxtune.core.run_folder.stages import Settings, claim, has_begun, is_done, mark_done
from cruxtune.core.types import Split
from cruxtune.eval_hooks.scoring.scored_file import read_scored
from cruxtune.train.hooks import run_items

log = logging.getLogger(__name__)

_SHARED_SPLITS: tuple[Split, ...] = ("heldout", "test")


def reuse_training(
    config: Config, own: RunFolder, settings: Settings, others: Iterable[RunFolder]
) -> None:
    """Take over the finished train stage of a run with these very `settings`, if there is one.

    Two levels of decontamination often leave the same samples, and training again would repeat it.
    """
    if has_begun(own.train):
        return
    twins = (other for other in others if is_done(other.train, settings) and _is_whole(other))
    if (twin := next(twins, None)) is None:
        return
    log.info("Its data and settings are those of %s, whose training it takes.", twin.root.name)
    records = shutil.ignore_patterns(SETTINGS, DONE, CONTAMINATION, ".*")
    shutil.copytree(twin.train, own.train, ignore=records, dirs_exist_ok=True)
    for step, place in twin.eval_steps().items():
        shutil.copytree(place, own.eval_step(step), dirs_exist_ok=True)

    # Only one of the two may have had copies planted, and its checkpoints and scores say so.
    for checkpoint in own.checkpoint_folders().values():
        contamination.mark(checkpoint, contamination.of_run(own))
    labels = run_items(config, own).labels
    for step, split, task in product(own.eval_steps(), labels, config.eval.tasks):
        if (file := own.scored(step, split, task)).exists():
            replace(read_scored(file), label=labels[split]).write(file)
    record_metrics(
        own.metrics,
        (
            replace(row, label=labels[row.split]) if row.split in labels and row.label else row
            for row in read_metrics(twin.metrics)
        ),
    )
    claim(own.train, settings)
    mark_done(own.train, settings)


def reuse_first_answers(config: Config, own: RunFolder, alike: Iterable[RunFolder]) -> None:
    """Runs that differ only in their data have one model at step 0, which need answer only once.

    The record of its weights comes along, so the answers are dropped if those differ after all.
    """
    if has_begun(own.train):
        return
    for other in alike:
        theirs, ours = other.evaluated_weights(0), own.evaluated_weights(0)
        if not theirs.exists() or (ours.exists() and not _same(theirs, ours)):
            continue
        files = [theirs]
        for split, task in product((*_SHARED_SPLITS, *config.eval.benchmarks), SAMPLE_TASKS):
            if _same(samples_file(other, split), samples_file(own, split)):
                answers = EvalFolder(other.evaluation(0, split, task))
                files += (answers.replies, answers.generations)
        for file in filter(Path.exists, files):
            if not (copy := own.root / file.relative_to(other.root)).exists():
                write_text(copy, file.read_text(encoding="utf-8"))


def _is_whole(run: RunFolder) -> bool:
    try:
        check_results(run)
        restore_scores(run)
        return not losses(run)
    except InputError:
        return False


def _same(a: Path, b: Path) -> bool:
    return a.exists() and hash_file(a) == hash_file(b)
