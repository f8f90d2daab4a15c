"""The base of both trainers: gradient accumulation, divergence checks, logs and checkpoints."""

import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from transformers import (
    PreTrainedTokenizerBase,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainerControl,
)

from cruxtune.adapters.accelerate import unwrap_optimizer
from cruxtune.adapters.transformers import TrainerHooks
from cruxtune.adapters.trl import NoTelemetry, keeping_trained_dtype
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import CruxtuneError
from cruxtune.core.ranks import Ranks
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.eval_hooks.training.collectives import from_all_ranks
from cruxtune.eval_hooks.training.stopwatch import spent_on
from cruxtune.inference.quantization import record_quantization
from cruxtune.train.checkpoint.checkpoints import Progress
from cruxtune.train.checkpoint.model_files import save_description, save_tokenizer
from cruxtune.train.checkpoint.state import TrainedState
from cruxtune.train.checkpoint.writer import CheckpointWriter
from cruxtune.train.data.batches import Step
from cruxtune.train.data.flex_attention import can_flex
from cruxtune.train.data.schedule import decay_start
from cruxtune.train.data.tree_attention import packing_obstacle, tree_attention
from cruxtune.train.distributed.stopping import SaveAndStop
from cruxtune.train.trainers.compiled import CompiledLayers, can_compile
from cruxtune.train.trainers.step_clock import StepClock

log = logging.getLogger(__name__)


class RunTrainer(TrainerHooks, NoTelemetry, Trainer):
    """Goes before one of TRL's trainers among a class's bases.

    It carries on from `start`, whose checkpoint must be in `folder` unless its step is 0. Adam
    begins anew after `first_step`, and no sequence has more than `longest` tokens.
    """

    AGAINST_DIVERGING: ClassVar[str]

    def __init__(
        self,
        model: Any,
        arguments: Any,
        tokenizer: PreTrainedTokenizerBase,
        *,
        config: Config,
        folder: RunFolder,
        start: Progress,
        callbacks: list[TrainerCallback],
        first_step: int,
        longest: int,
        compile_layers: bool = False,
        **trl_options: Any,
    ) -> None:
        self._clock = StepClock(model)
        with keeping_trained_dtype(model):
            super().__init__(
                model=model,
                args=arguments,
                processing_class=tokenizer,
                callbacks=[_Checkpointing(self), self._clock, *callbacks],
                **trl_options,
            )
        self.remove_callback(PrinterCallback)
        self._config, self._folder, self._first_step = config, folder, first_step
        self._start = self._progress = start
        self._ranks = Ranks(
            arguments.process_index, arguments.local_process_index, arguments.world_size
        )
        self.writer = CheckpointWriter(config, folder, self._ranks, start.step, self._describe)
        self._stoppers = [callback for callback in callbacks if isinstance(callback, SaveAndStop)]
        self._last_loss: float | None = None
        obstacle = packing_obstacle(model, longest)
        self._packed = obstacle is None
        if obstacle:
            log.warning("Training on padded rows, with no shared prefixes, since %s.", obstacle)
        compiles = compile_layers and self._packed and can_compile(arguments.device)
        self._flex = compiles and can_flex(model, arguments.device)
        self._compiled = CompiledLayers(model, dynamic=not self._flex) if compiles else None

    def train(self, *arguments: Any, **options: Any) -> Any:
        with self.writer:
            return super().train(*arguments, **options)

    def restore(self) -> None:
        step = self.state.global_step = self._start.step
        trained = self._trained_state()
        trained.start_adam(step - self._first_step)
        if step:
            path = self._folder.checkpoint(step)
            trained.restore(path, moments=step > self._first_step)

    def get_batch_samples(self, *arguments: Any, **options: Any) -> Any:
        """The trainer would take a step before it saw that a callback had ended the training."""
        if self.control.should_training_stop:
            return [], None
        return super().get_batch_samples(*arguments, **options)

    def _trained_state(self) -> TrainedState:
        return TrainedState(self.model, unwrap_optimizer(self.optimizer))

    def _accumulate(self, model: Any, step: Step, labels: int) -> tuple[Tensor, float]:
        """Take the gradient of each micro-batch. Return this rank's loss, and the step's."""
        # Dropout then depends on the step alone: not on a restart, nor on what evaluation drew.
        entropy = [self._config.seed, self.state.global_step, self._ranks.rank]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        by_batch = torch.stack(list(self._losses(model, step, labels)))
        loss = float(self.accelerator.reduce(by_batch.sum(), "mean"))
        if not math.isfinite(loss):
            pairs = zip(step.micro_batches, by_batch.isfinite().tolist(), strict=True)
            raise self._not_finite("loss", [id for b, ok in pairs if not ok for id in b.ids])
        self._record(tokens_trained=step.tokens)
        self._clock.count(step)
        return by_batch.sum(), loss

    def _losses(self, model: Any, step: Step, labels: int) -> Iterator[Tensor]:
        for batch in step.micro_batches:
            self.accelerator.sync_gradients = batch is step.micro_batches[-1]
            with ExitStack() as stack:
                if self._packed:
                    stack.enter_context(tree_attention(self.model, flex=self._flex))
                if self._compiled:
                    stack.enter_context(self._compiled.in_use())
                if not (self.accelerator.sync_gradients or self.is_deepspeed_enabled):
                    stack.enter_context(self.accelerator.no_sync(model))
                loss = super().training_step(model, batch.inputs, labels)
            yield loss

    def _record(self, **more: int | tuple[float]) -> None:
        """Add to fields of the progress that the next checkpoint keeps."""
        sums = {name: getattr(self._progress, name) + value for name, value in more.items()}
        self._progress = replace(self._progress, **sums)

    def check_grad_norm(self, norm: Any) -> None:
        # DeepSpeed would skip the update in silence, and may report the norm of the one before.
        if self.accelerator.optimizer_step_was_skipped or not math.isfinite(norm):
            raise self._not_finite("gradient", [])

    def _not_finite(self, what: str, ids: list[str]) -> CruxtuneError:
        """`ids` are of the samples in this rank's spoilt micro-batches. Every rank must call it."""
        self.writer.wait()
        step = self.state.global_step + 1
        message = f"The {what} is not finite at step {step:,}"
        if suspects := sorted({id for of_rank in from_all_ranks(ids) for id in of_rank}):
            message += f", in micro-batches that hold the samples {', '.join(suspects[:5])}"
        if len(suspects) > 5:
            message += f" and {len(suspects) - 5:,} more"
        if step == 1:
            return CruxtuneError(
                f"{message}. No update had been made, so the cause lies in "
                f"{self._config.model.name}: check its weights, or try train.precision=fp32."
            )
        scheduler: Any = self.lr_scheduler
        last = "" if self._last_loss is None else f" from a loss of {self._last_loss:.4g}"
        return CruxtuneError(
            f"{message}. Training diverged{last} at a learning rate of "
            f"{scheduler.get_last_lr()[0]:.3g}. {self.AGAINST_DIVERGING}, with another --out. "
            "This step was not saved."
        )

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            # The trainer's own mean forgets the steps before a restart.
            del logs["loss"]
            done = self._progress
            series = {"loss": done.unlogged_losses, "reward": done.unlogged_rewards}
            logs |= {name: fmean(values) for name, values in series.items() if values}
            logs["tokens_trained"] = done.tokens_trained
            if done.unlogged_rewards:
                logs["tokens_prompted"] = done.tokens_prompted
                logs["tokens_generated"] = done.tokens_generated
            logs["num_tokens"] = done.tokens - self._start.tokens
            # The last step is logged off the schedule too. A longer run's next row must cover it.
            if self.state.global_step % self._config.train.log_every == 0:
                self._progress = replace(done, unlogged_losses=(), unlogged_rewards=())
        super().log(logs, start_time)

    def write_checkpoint(self) -> None:
        """Return once training can resume from this step. Every rank must call it."""
        self._save_step(resumable=True, background=False)

    def is_at_decay(self) -> bool:
        """Whether the rate of `wsd` falls from here on. A longer run goes on from this step."""
        return self.state.global_step == decay_start(self._config.train)

    def on_checkpoint_due(self) -> None:
        train = self._config.train
        if self.control.should_training_stop or any(one.stopping for one in self._stoppers):
            self.write_checkpoint()
            return
        # Off the schedule, a step is saved only as the best so far or for `watch`.
        on_schedule = self.state.global_step % train.checkpoint_every == 0 or self.is_at_decay()
        resumable = on_schedule or not train.weights_only_checkpoints
        self._save_step(resumable=resumable, background=train.background_checkpoints)

    @spent_on("saving")
    def _save_step(self, *, resumable: bool, background: bool) -> None:
        reached = replace(self._progress, step=self.state.global_step, bf16=self.args.bf16)
        self.writer.save(self._trained_state(), reached, resumable=resumable, background=background)

    def _describe(self, staged: Path) -> None:
        assert isinstance(self.processing_class, PreTrainedTokenizerBase)
        save_description(self.model, self._config.model, staged, bf16=self.args.bf16)
        save_tokenizer(self.processing_class, staged)
        if self._config.train.is_quantized:
            record_quantization(staged, torch.bfloat16 if self.args.bf16 else torch.float32)


class _Checkpointing(TrainerCallback):
    """The optimiser exists only once training begins. This runs before the other callbacks."""

    def __init__(self, trainer: RunTrainer) -> None:
        self._trainer = trainer

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        self._trainer.restore()

    def on_step_end(self, args: Any, state: Any, control: TrainerControl, **_: Any) -> None:
        self._trainer.writer.poll()
        control.should_save |= self._trainer.is_at_decay()
