"""The train stage as each rank runs it: fine-tuning, then GRPO if the config asks for a reward."""

import gc
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from transformers import TrainerCallback, TrainerState

from cruxtune.adapters.transformers import unset_deepspeed
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import CruxtuneError
from cruxtune.core.progress import progress
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.eval_hooks.reward import rank_sandbox
from cruxtune.eval_hooks.training.collectives import from_first_rank
from cruxtune.inference.models import load_tokenizer
from cruxtune.inference.quantization import import_bitsandbytes
from cruxtune.train.checkpoint import checkpoints
from cruxtune.train.checkpoint.checkpoints import Progress
from cruxtune.train.data.dataset import load_examples
from cruxtune.train.distributed.devices import uses_bf16
from cruxtune.train.distributed.stopping import SaveAndStop, pause_if_asked
from cruxtune.train.distributed.zero import start_deepspeed, stop_deepspeed
from cruxtune.train.hooks import owes_evaluation, run_callbacks, stopped_early
from cruxtune.train.model import load_trainable
from cruxtune.train.preparation import prepare_training
from cruxtune.train.reward.questions import Questions, choose_questions
from cruxtune.train.reward.rollouts import Rollouts
from cruxtune.train.trainers.base import RunTrainer
from cruxtune.train.trainers.sft import PackedTrainer, training_arguments

log = logging.getLogger(__name__)

_Maker = Callable[[Config, RunFolder, Progress, ExitStack], RunTrainer]


def train_rank(config: Config, folder: RunFolder) -> None:
    """Train, or carry on from the newest checkpoint. Ranks must have joined their group."""
    config = from_first_rank(lambda: _prepare(config, folder))
    start = from_first_rank(lambda: _newest(config, folder))
    if start is None:
        return
    from_first_rank(partial(checkpoints.discard_after, folder, start.step))
    bf16 = uses_bf16(config)
    if start.step:
        log.info("Resuming from step %s.", f"{start.step:,}")
        if start.bf16 != bf16:
            now, before = ("bf16", "fp32") if bf16 else ("fp32", "bf16")
            log.warning(
                "train.precision=auto is %s here; the earlier steps ran in %s.", now, before
            )
    # Chosen first, so that a reward with nothing to ask is refused before any training.
    questions = choose_questions(config, folder) if config.reward.steps else None
    if start.step < config.train.max_steps or not questions:
        _train(_fine_tuner, config, folder, start)
        start = from_first_rank(lambda: _newest(config, folder))
        if start:
            pause_if_asked(folder, start.step)
            gc.collect()  # The first model must be gone before the second is loaded.
            torch.cuda.empty_cache()
    if start and questions:
        _train(partial(_rewarder, questions), config, folder, start)


def _prepare(config: Config, folder: RunFolder) -> Config:
    checkpoints.clear_leftovers(folder)
    return prepare_training(config, folder)


def _newest(config: Config, folder: RunFolder) -> Progress | None:
    """Where to start from, or None if training is over."""
    found = checkpoints.resumable_checkpoints(folder)
    start = checkpoints.read_progress(found[max(found)]) if found else Progress()
    over = start.step >= config.last_step or stopped_early(config, folder, start.step)
    return None if over and not owes_evaluation(config, folder, start.step) else start


def _train(make: _Maker, config: Config, folder: RunFolder, start: Progress) -> None:
    with _libraries_quiet(), ExitStack() as stack:
        if config.train.zero_stage:
            start_deepspeed()
            stack.callback(unset_deepspeed)
        trainer = make(config, folder, start, stack)
        try:
            trainer.train()
        except torch.OutOfMemoryError:
            raise CruxtuneError(
                "The GPU ran out of memory. Lower train.micro_batch_tokens or eval.batch_size, or "
                "set train.gradient_checkpointing, train.zero_stage or train.offload. The run "
                "carries on with any of those changed, and `cruxtune plan` shows what fits."
            ) from None
        if config.train.zero_stage:
            stop_deepspeed(trainer.accelerator)


def _fine_tuner(config: Config, folder: RunFolder, start: Progress, stack: ExitStack) -> RunTrainer:
    arguments = training_arguments(config, folder)
    callbacks, _ = _callbacks("Training", config, folder, stack)
    return PackedTrainer(
        load_trainable(config, bf16=uses_bf16(config)),
        arguments,
        load_tokenizer(config.model),
        load_examples(folder),
        config=config,
        folder=folder,
        start=start,
        callbacks=callbacks,
    )


def _rewarder(
    questions: Questions, config: Config, folder: RunFolder, start: Progress, stack: ExitStack
) -> RunTrainer:
    """It starts from a checkpoint even straight after fine-tuning, and so the same every time."""
    import_bitsandbytes()
    from cruxtune.train.reward.trainer import RewardTrainer, reward_arguments

    arguments = reward_arguments(config, folder)
    callbacks, stopper = _callbacks("Training with the reward", config, folder, stack)
    sandbox = stack.enter_context(rank_sandbox(config.workers))
    return RewardTrainer(
        load_trainable(config, bf16=uses_bf16(config)),
        arguments,
        questions,
        Rollouts(config, load_tokenizer(config.model), sandbox),
        stopper,
        folder=folder,
        start=start,
        callbacks=callbacks,
    )


def _callbacks(
    label: str, config: Config, folder: RunFolder, stack: ExitStack
) -> tuple[list[TrainerCallback], SaveAndStop]:
    stopper = stack.enter_context(SaveAndStop(folder))
    return [*run_callbacks(config, folder, stopper.requested), _Bar(label, stack), stopper], stopper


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

    def __init__(self, label: str, stack: ExitStack) -> None:
        self._label, self._stack = label, stack

    def on_train_begin(self, args: Any, state: TrainerState, *_: Any, **__: Any) -> None:
        bar = progress(self._label, state.max_steps, done=state.global_step)
        self._advance = self._stack.enter_context(bar)

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._advance(1)
