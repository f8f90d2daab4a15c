"""One rank's part in the train stage, from the encoded examples to the last checkpoint."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from transformers import TrainerCallback, TrainerState

from cruxtune.core.config.tree import Config
from cruxtune.core.errors import CruxtuneError
from cruxtune.core.layout import RunFolder
from cruxtune.core.progress import progress
from cruxtune.eval_hooks.collectives import from_first_rank
from cruxtune.inference.models import load_tokenizer
from cruxtune.train import checkpoints
from cruxtune.train.checkpoints import Progress
from cruxtune.train.dataset import load_examples, prepare_examples
from cruxtune.train.devices import uses_bf16
from cruxtune.train.hooks import run_callbacks, stopped_early
from cruxtune.train.model import load_trainable
from cruxtune.train.stopping import SaveAndStop
from cruxtune.train.trainer import PackedTrainer, training_arguments
from cruxtune.train.zero import start_deepspeed

log = logging.getLogger(__name__)


def fit(config: Config, folder: RunFolder) -> None:
    """Train, or carry on from the newest checkpoint. Ranks must have joined their group."""
    start = from_first_rank(lambda: _prepare(config, folder))
    if start is None:
        return
    bf16 = uses_bf16(config)
    if start.step:
        log.info("Resuming from step %s.", f"{start.step:,}")
        if start.bf16 != bf16:
            now, before = ("bf16", "fp32") if bf16 else ("fp32", "bf16")
            log.warning(
                "train.precision=auto is %s here; the earlier steps ran in %s.", now, before
            )

    with _libraries_quiet(), ExitStack() as stack:
        if config.train.zero_stage:
            start_deepspeed()
        arguments = training_arguments(config, folder)
        callbacks = [
            *run_callbacks(config, folder),
            _Bar(stack),
            stack.enter_context(SaveAndStop(folder)),
        ]
        trainer = PackedTrainer(
            load_trainable(config, bf16=bf16),
            arguments,
            load_tokenizer(config.model),
            load_examples(folder),
            config=config,
            folder=folder,
            start=start,
            callbacks=callbacks,
        )
        try:
            trainer.train()
        except torch.OutOfMemoryError:
            raise CruxtuneError(
                "The GPU ran out of memory. Lower train.micro_batch_tokens or eval.batch_size, or "
                "set train.gradient_checkpointing, train.zero_stage or train.offload. The run "
                "carries on with any of those changed, and `cruxtune plan` shows what fits."
            ) from None


def _prepare(config: Config, folder: RunFolder) -> Progress | None:
    """Where to start from, or None if training is over."""
    prepare_examples(config, folder)
    checkpoints.clear_leftovers(folder)
    found = checkpoints.list_checkpoints(folder)
    start = checkpoints.read_progress(found[max(found)]) if found else Progress()
    over = start.step >= config.train.max_steps or stopped_early(config, folder, start.step)
    return None if over else start


@contextmanager
def _libraries_quiet() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("accelerate", "transformers", "trl")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        # They also warn one another of what they are about to rename.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


class _Bar(TrainerCallback):
    """Starts after the evaluation of step 0, which would spoil its estimate of the time left."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack

    def on_train_begin(self, args: Any, state: TrainerState, *_: Any, **__: Any) -> None:
        bar = progress("Training", state.max_steps, done=state.global_step)
        self._advance = self._stack.enter_context(bar)

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._advance(1)
