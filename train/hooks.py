"""Tie the evaluation hooks to a run: its items, its callback and the checkpoints they need."""

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from cruxtune.core.config.tree import Config
from cruxtune.core.mixture import even_subset
from cruxtune.core.run_folder.contamination import of_run
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.token_budget import settle_steps
from cruxtune.core.types import Sample
from cruxtune.eval_hooks.tasks.code_writing.tracked import asked_problems, load_tracked
from cruxtune.eval_hooks.training.benchmarks import read_copies
from cruxtune.eval_hooks.training.best_step import (
    best_step,
    evaluated_steps,
    evaluation_unfinished,
    out_of_patience,
)
from cruxtune.eval_hooks.training.items import Items, choose_items
from cruxtune.io.benchmarks import load_run_benchmark
from cruxtune.io.samples import read_samples
from cruxtune.train.data.schedule import decay_start

if TYPE_CHECKING:
    from transformers import TrainerCallback

    from cruxtune.eval_hooks.training.step_evaluator import StepEvaluator


def run_items(config: Config, folder: RunFolder) -> Items:
    """The same items in the trainer and in the watcher, and after every restart."""
    wanted = config.eval
    heldout: Iterable[Sample] = read_samples(folder.heldout_samples) if wanted.heldout_items else ()
    if config.data.mix:
        heldout = even_subset(heldout, wanted.heldout_items, wanted.subset_seed)
    return choose_items(
        read_samples(folder.seen_samples) if wanted.train_items else (),
        heldout,
        None if wanted.test_items == 0 and not wanted.benchmarks else load_run_benchmark(folder),
        wanted,
        leaked=config.split.leak_rate > 0 or config.plant.share > 0 or bool(of_run(folder)),
        others=read_copies(wanted, folder),
        code=asked_problems(load_tracked(wanted.code, folder), wanted, config.train),
    )


def run_evaluator(
    config: Config, folder: RunFolder, items: Items, should_stop: Callable[[], bool] = lambda: False
) -> "StepEvaluator":
    from cruxtune.eval_hooks.training.step_evaluator import StepEvaluator
    from cruxtune.train.heldout_loss import LossMeter

    meter = LossMeter(config, folder, items.splits.get("heldout", ()), should_stop)
    settings = config.eval, config.seed, config.workers, config.train
    return StepEvaluator(folder, items, *settings, should_stop, more_metrics=meter.measure)


def run_callbacks(
    config: Config, folder: RunFolder, should_stop: Callable[[], bool]
) -> list["TrainerCallback"]:
    # These import torch, which the rest of this module does without.
    from cruxtune.eval_hooks.training.callback import TrackingCallback
    from cruxtune.eval_hooks.training.wandb_mirror import WandbMirror

    items = run_items(config, folder)
    evaluator = run_evaluator(config, folder, items, should_stop)
    mirror = WandbMirror(config.wandb, folder, items, settings=config.model_dump(mode="json"))
    return [TrackingCallback(evaluator, mirror)]


def unevaluated_steps(config: Config, folder: RunFolder) -> set[int]:
    """The steps on the schedule that have no results yet, reached by training or not."""
    return set(settle_steps(config, folder).evaluation_steps) - evaluated_steps(folder)


def protected_steps(config: Config, folder: RunFolder, resumable: float = math.inf) -> set[int]:
    """The steps whose checkpoints rotation must spare.

    A kill would take back the scores after the step `resumable`, so the best up to it stays too. So
    does the best up to each step that a longer run would go back to.
    """
    # In this order, a step that the watcher finds to be the best between the two reads is kept.
    waiting = unevaluated_steps(config, folder)
    train = settle_steps(config, folder).train
    limits = {math.inf, resumable, decay_start(train) or math.inf}
    if config.reward.steps:
        waiting.add(train.max_steps)  # The model that the reward is compared with.
        limits.add(train.max_steps)
    bests = (best_step(folder, until=limit) for limit in limits)
    return waiting | {step for step in bests if step is not None}


def owes_evaluation(config: Config, folder: RunFolder, step: int) -> bool:
    """Whether the trainer was stopped while it evaluated `step`, and so has that still to do."""
    return config.eval.mode == "inline" and evaluation_unfinished(folder, step)


def stopped_early(config: Config, folder: RunFolder, step: int) -> bool:
    """Whether a run that has reached `step` is over, though short of `train.max_steps`."""
    return out_of_patience(folder, step, config.eval.patience)
