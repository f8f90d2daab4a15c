"""Evaluate a run's checkpoints as they appear, in a process apart from training."""

import gc
import logging
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cruxtune.core.config.load import load_config
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.integrity import check_results
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric, read_metrics, record_metrics
from cruxtune.core.run_folder.provenance import read_provenance
from cruxtune.core.run_folder.stages import exclusive, has_ended
from cruxtune.core.run_folder.starting_model import starting_model
from cruxtune.core.run_folder.token_budget import settle_steps
from cruxtune.train.checkpoint.checkpoints import list_checkpoints, rotate
from cruxtune.train.hooks import protected_steps, run_evaluator, run_items, unevaluated_steps

if TYPE_CHECKING:
    from cruxtune.eval_hooks.training.step_evaluator import StepEvaluator

log = logging.getLogger(__name__)

POLL_SECONDS = 5.0


def watch(run: str | Path, *, once: bool = False) -> list[int]:
    """Do the evaluations that a run with `eval.mode=watch` leaves, and return their steps.

    This ends when training has ended and every step is evaluated. While training is paused or
    dead it keeps waiting, unless `once` says to do only what is ready now.
    """
    folder = RunFolder(Path(run))
    read_provenance(folder)
    config = load_config(folder.config)
    if config.eval.mode == "inline" and not has_ended(folder.train):
        raise InputError(
            f"{run} evaluates as it trains. To leave that to `watch`, start or resume it with "
            "eval.mode=watch."
        )
    check_results(folder, ignored=(folder.samples,))
    with exclusive(folder.eval):
        steps = _evaluate(config, folder, _steps_as_they_come(config, folder, once=once))
        if has_ended(folder.train):
            train = settle_steps(config, folder).train
            rotate(folder, train, protected_steps(config, folder))
    return steps


def _steps_as_they_come(config: Config, folder: RunFolder, *, once: bool) -> Iterator[int]:
    """Oldest first. A step that has not been recorded comes again."""
    waiting = False
    while True:
        # Asked before the folder is listed, so that the last checkpoint cannot slip in between.
        last_look = once or has_ended(folder.train)
        if ready := _ready_steps(config, folder):
            waiting = False
            yield min(ready)
        elif last_look:
            return
        else:
            if not waiting:
                log.info("Waiting for the next checkpoint.")
            waiting = True
            time.sleep(POLL_SECONDS)


def _ready_steps(config: Config, folder: RunFolder) -> set[int]:
    """Step 0 needs no checkpoint, only the train split, which is chosen as training begins."""
    if not folder.seen_samples.exists():
        return set()
    return unevaluated_steps(config, folder) & {0, *list_checkpoints(folder)}


def _evaluate(config: Config, folder: RunFolder, steps: Iterator[int]) -> list[int]:
    step = next(steps, None)
    if step is None:
        return []

    from cruxtune.eval_hooks.training.step_evaluator import summarise
    from cruxtune.eval_hooks.training.wandb_mirror import WandbMirror
    from cruxtune.inference.models import load_tokenizer

    items, tokenizer = run_items(config, folder), load_tokenizer(starting_model(config, folder))
    evaluator = run_evaluator(config, folder, items)
    settings = config.model_dump(mode="json")
    done = []
    with closing(WandbMirror(config.wandb, folder, items, settings=settings, role="eval")) as wandb:
        wandb.open(row for row in read_metrics(folder.metrics) if not row.is_of_training)
        while step is not None:
            if metrics := _measure(config, folder, step, evaluator, tokenizer):
                record_metrics(folder.metrics, metrics)
                wandb.send(metrics)
                log.info(summarise(metrics))
                done.append(step)
            step = next(steps, None)
    return done


def _measure(
    config: Config, folder: RunFolder, step: int, evaluator: "StepEvaluator", tokenizer: Any
) -> list[Metric]:
    """Nothing if training has resumed from an earlier step meanwhile, and discarded this one."""
    before = _written_at(folder.checkpoint(step))

    def is_current() -> bool:
        return not step or (before is not None and before == _written_at(folder.checkpoint(step)))

    try:
        metrics = evaluator.evaluate(step, _load(config, folder, step), tokenizer)
    except InputError:
        if is_current():
            raise
        return []
    return metrics if is_current() else []


def _written_at(checkpoint: Path) -> int | None:
    try:
        return min(checkpoint.glob("*.safetensors")).stat().st_mtime_ns
    except (OSError, ValueError):
        return None


def _load(config: Config, folder: RunFolder, step: int) -> Any:
    import torch

    from cruxtune.inference.models import choose_dtype, load_model
    from cruxtune.train.checkpoint.export import load_checkpoint
    from cruxtune.train.distributed.devices import gpus_per_node, uses_bf16, visible_gpus

    # The model before this one must be gone before the free memory is shared out.
    gc.collect()
    torch.cuda.empty_cache()
    if step:
        return load_checkpoint(config, folder.checkpoint(step))
    return load_model(
        starting_model(config, folder),
        dtype=choose_dtype("bf16" if uses_bf16(config) else "fp32"),
        device_map="auto" if visible_gpus() and gpus_per_node(config.cluster) else None,
        quantize=config.train.is_quantized,
    )
