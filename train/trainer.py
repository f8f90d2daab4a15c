"""TRL's trainer, fed whole steps of packed trees and writing checkpoints that any set-up reads."""

import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import fmean
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR
from transformers import (
    PreTrainedTokenizerBase,
    PrinterCallback,
    TrainerCallback,
    default_data_collator,
)
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from cruxtune.core.config.tree import Config
from cruxtune.core.errors import CruxtuneError
from cruxtune.core.layout import RunFolder
from cruxtune.core.ranks import Ranks
from cruxtune.eval_hooks.collectives import from_all_ranks, from_first_rank
from cruxtune.train import checkpoints
from cruxtune.train.attention import packing_obstacle, tree_attention
from cruxtune.train.batches import Step, split_step, summed_loss
from cruxtune.train.checkpoints import Progress
from cruxtune.train.dataset import read_batch, schedule_batches
from cruxtune.train.devices import gpus_per_node, uses_bf16
from cruxtune.train.hooks import protected_steps
from cruxtune.train.model_files import save_description, save_tokenizer
from cruxtune.train.schedule import rate_factor
from cruxtune.train.state import TrainedState
from cruxtune.train.zero import deepspeed_config

log = logging.getLogger(__name__)


def training_arguments(config: Config, folder: RunFolder) -> SFTConfig:
    train, bf16 = config.train, uses_bf16(config)
    arguments = SFTConfig(
        output_dir=str(folder.train),
        seed=config.seed,
        max_steps=train.max_steps,
        optim="adamw_torch_fused",
        learning_rate=train.learning_rate,
        weight_decay=train.weight_decay,
        max_grad_norm=train.max_grad_norm,
        use_cpu=not gpus_per_node(config.cluster),
        bf16=bf16,
        activation_checkpointing=train.gradient_checkpointing,
        deepspeed=deepspeed_config(train, bf16=bf16) if train.zero_stage else None,
        ddp_find_unused_parameters=False,
        ddp_broadcast_buffers=False,
        # The trainer's loop gets one item a step; `training_step` does the accumulating.
        per_device_train_batch_size=1,
        dataset_kwargs={"skip_prepare_dataset": True},
        save_steps=train.checkpoint_every,
        logging_steps=train.log_every,
        logging_nan_inf_filter=False,
        # The trainer writes this into the model's config, where generation would find it.
        use_cache=True,
        report_to="none",
        disable_tqdm=True,
    )
    # A lone process that sees several GPUs would spread itself over them with DataParallel.
    arguments._n_gpu = min(arguments.n_gpu, 1)
    return arguments


class PackedTrainer(SFTTrainer):
    """Carries on from `start`, whose checkpoint must be in `folder` unless its step is 0."""

    def __init__(
        self,
        model: Any,
        arguments: SFTConfig,
        tokenizer: PreTrainedTokenizerBase,
        examples: Dataset,
        *,
        config: Config,
        folder: RunFolder,
        start: Progress,
        callbacks: list[TrainerCallback],
    ) -> None:
        super().__init__(
            model,
            arguments,
            # Unused, but TRL's own would give the tokenizer a pad token.
            data_collator=default_data_collator,
            train_dataset=examples,
            processing_class=tokenizer,
            callbacks=[_Restore(self), *callbacks],
        )
        self.remove_callback(PrinterCallback)
        self._config, self._folder, self._start = config, folder, start
        self._ranks = Ranks(
            arguments.process_index, arguments.local_process_index, arguments.world_size
        )
        self._unlogged_losses = list(start.unlogged_losses)
        self._last_loss: float | None = None
        self._tokens = 0
        obstacle = packing_obstacle(model, config.train.max_length)
        self._packed = obstacle is None
        if obstacle:
            log.warning("Training on padded rows, with no shared prefixes, since %s.", obstacle)

    def restore(self) -> None:
        step = self.state.global_step = self._start.step
        trained = self._trained_state()
        trained.start_adam(step)
        if step:
            trained.restore(checkpoints.checkpoint_path(self._folder, step))

    def _trained_state(self) -> TrainedState:
        wrapped: Any = self.optimizer
        return TrainedState(self.model, wrapped.optimizer)

    def get_train_dataloader(self) -> Iterator[dict[str, Step]]:  # type: ignore[override]
        train = self._config.train
        schedule = schedule_batches(self.train_dataset, self._config)
        for step in range(self._start.step, train.max_steps):
            examples = read_batch(self.train_dataset, schedule.batch(step))
            yield {"step": split_step(examples, train, self._ranks, packed=self._packed)}

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> LambdaLR:
        if not isinstance(self.lr_scheduler, LambdaLR):
            train, start = self._config.train, self._start.step
            optimizer = optimizer or self.optimizer
            self.lr_scheduler = LambdaLR(optimizer, lambda done: rate_factor(train, start + done))
        return self.lr_scheduler

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        step: Step = inputs["step"]
        # Dropout then depends on the step alone: not on a restart, nor on what evaluation drew.
        entropy = [self._config.seed, self.state.global_step, self._ranks.rank]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        losses = []
        for batch in step.micro_batches:
            self.accelerator.sync_gradients = batch is step.micro_batches[-1]
            with ExitStack() as stack:
                if self._packed:
                    stack.enter_context(tree_attention(self.model))
                if not (self.accelerator.sync_gradients or self.is_deepspeed_enabled):
                    stack.enter_context(self.accelerator.no_sync(model))
                part = super().training_step(model, batch.inputs, step.labels)  # type: ignore[no-untyped-call]
            losses.append(part)
        by_batch = torch.stack(losses)
        loss = float(self.accelerator.reduce(by_batch.sum(), "mean"))
        if not math.isfinite(loss):
            pairs = zip(step.micro_batches, by_batch.isfinite().tolist(), strict=True)
            raise self._not_finite("loss", [id for b, ok in pairs if not ok for id in b.ids])
        self._last_loss = loss
        self._unlogged_losses.append(loss)
        self._tokens += step.tokens
        return by_batch.sum()

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Tensor:
        """Ranks average their gradients; scaled so, each label of the step weighs the same."""
        share: float = self._ranks.world_size / num_items_in_batch
        return summed_loss(model, inputs) * share

    def _get_grad_norm(self, model: Any, grad_norm: Any = None) -> float:
        norm = super()._get_grad_norm(model, grad_norm)  # type: ignore[no-untyped-call]
        # DeepSpeed would skip the update in silence, and may report the norm of the one before.
        if self.accelerator.optimizer_step_was_skipped or not math.isfinite(norm):
            raise self._not_finite("gradient", [])
        return float(norm)

    def _not_finite(self, what: str, ids: list[str]) -> CruxtuneError:
        """`ids` are of the samples in this rank's spoilt micro-batches. Every rank must call it."""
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
        last = "" if self._last_loss is None else f" from a loss of {self._last_loss:.4g}"
        return CruxtuneError(
            f"{message}. Training diverged{last} at a learning rate of "
            f"{self._get_learning_rate():.3g}. Lower train.learning_rate or raise "
            "train.warmup_steps, with another --out. This step was not saved."
        )

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            # The trainer's own mean forgets the steps before a restart.
            logs |= {"loss": fmean(self._unlogged_losses), "num_tokens": self._tokens}
            self._unlogged_losses.clear()
        super().log(logs, start_time)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        staged = checkpoints.staging_path(self._folder, self.state.global_step)
        with checkpoints.writing(staged):
            self._trained_state().save(staged, self._ranks)
        self.accelerator.wait_for_everyone()
        from_first_rank(self._publish_checkpoint)

    def _publish_checkpoint(self) -> None:
        config, folder, bf16 = self._config, self._folder, self.args.bf16
        staged = checkpoints.staging_path(folder, self.state.global_step)
        with checkpoints.writing(staged):
            save_description(self.model, config.model, staged, bf16=bf16)
            save_tokenizer(self._tokenizer, staged)
            losses = tuple(self._unlogged_losses)
            checkpoints.publish(folder, Progress(self.state.global_step, losses, bf16))
        checkpoints.rotate(folder, config.train.keep_checkpoints, protected_steps(config, folder))

    def _send_telemetry(self) -> None:
        """TRL would report each run to the hub."""


class _Restore(TrainerCallback):
    """The optimiser exists only once training begins. This runs before the other callbacks."""

    def __init__(self, trainer: PackedTrainer) -> None:
        self._trainer = trainer

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        self._trainer.restore()
