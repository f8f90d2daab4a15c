"""Supervised fine-tuning: TRL's `SFTTrainer`, on micro-batches of packed prefix trees."""

from collections.abc import Iterator
from typing import Any

from datasets import Dataset
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR
from transformers import PreTrainedTokenizerBase, TrainerCallback, default_data_collator
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from cruxtune.core.config.tree import Config
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.sandbox.pool import available_cores
from cruxtune.train.checkpoint.checkpoints import Progress
from cruxtune.train.data.batches import Step, split_step, summed_loss
from cruxtune.train.data.dataset import read_batch, schedule_batches
from cruxtune.train.data.schedule import rate_factor
from cruxtune.train.data.workers import in_workers
from cruxtune.train.trainers.arguments import run_arguments
from cruxtune.train.trainers.base import RunTrainer
from cruxtune.train.trainers.muon import with_muon

LOADERS = 6


def training_arguments(config: Config, folder: RunFolder) -> SFTConfig:
    return run_arguments(
        SFTConfig,
        config,
        folder,
        max_steps=config.train.max_steps,
        learning_rate=config.train.learning_rate,
        dataset_kwargs={"skip_prepare_dataset": True},
    )


class PackedTrainer(RunTrainer, SFTTrainer):
    AGAINST_DIVERGING = "Lower train.learning_rate or raise train.warmup_steps"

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
            tokenizer,
            config=config,
            folder=folder,
            start=start,
            callbacks=callbacks,
            first_step=0,
            longest=config.train.max_length,
            compile_layers=config.train.compile,
            # Unused, but TRL's own would give the tokenizer a pad token.
            data_collator=default_data_collator,
            train_dataset=examples,
        )

    def get_train_dataloader(self) -> Iterator[dict[str, Step]]:  # type: ignore[override]
        train, examples = self._config.train, self.train_dataset
        schedule = schedule_batches(examples, self._config)
        packed, flex = self._packed, self._flex

        def lay_out(step: int) -> dict[str, Step]:
            batch = read_batch(examples, schedule.batch(step))
            return {"step": split_step(batch, train, self._ranks, packed=packed, flex=flex)}

        # Compiled layers on a GPU get through a step sooner than one core lays it out.
        workers = min(LOADERS, available_cores() - 1) if flex else 0
        yield from in_workers(lay_out, range(self._start.step, train.max_steps), workers)

    def create_optimizer(self, model: Any = None) -> Optimizer:
        is_new = self.optimizer is None
        optimizer: Optimizer = super().create_optimizer(model)
        if is_new and self._config.train.optimizer == "muon":
            self.optimizer = optimizer = with_muon(optimizer, self.model, self._config.train)
        return optimizer

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> LambdaLR:
        if not isinstance(self.lr_scheduler, LambdaLR):
            train, start = self._config.train, self._start.step
            optimizer = optimizer or self.optimizer
            self.lr_scheduler = LambdaLR(optimizer, lambda done: rate_factor(train, start + done))
        return self.lr_scheduler

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        step: Step = inputs["step"]
        own_loss, self._last_loss = self._accumulate(model, step, step.labels)
        self._record(unlogged_losses=(self._last_loss,))
        return own_loss

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Tensor:
        """Ranks average their gradients; scaled so, each label of the step weighs the same."""
        share: float = self._ranks.world_size / num_items_in_batch
        return summed_loss(model, inputs) * share
