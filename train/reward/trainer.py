"""GRPO: TRL's trainer, with rollouts from evaluation's generator, on packed prefix trees.

TRL turns rewards into advantages, and those into the loss. Each batch of rollouts serves one
update, with no reference model. So an answer whose advantage is zero adds nothing to the gradient,
and is left out.
"""

import copy
import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from statistics import fmean
from typing import Any

from datasets import Dataset
from torch import Tensor
from transformers import TrainerCallback
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer

from cruxtune.adapters.trl import GRPOSteps, given_rewards
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import StopRequestedError
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.eval_hooks.training.collectives import from_all_ranks
from cruxtune.train.checkpoint.checkpoints import Progress
from cruxtune.train.data.batches import label_log_probs, split_step
from cruxtune.train.data.packing import Encoded
from cruxtune.train.distributed.stopping import SaveAndStop
from cruxtune.train.reward.questions import Questions, RewardQuestion
from cruxtune.train.reward.rollouts import Group, Rollouts
from cruxtune.train.trainers.arguments import run_arguments
from cruxtune.train.trainers.base import RunTrainer

log = logging.getLogger(__name__)

IDLE_STEPS = 5
"""This many steps in a row with nothing to learn from get a warning."""


def reward_arguments(config: Config, folder: RunFolder) -> GRPOConfig:
    reward = config.reward
    return run_arguments(
        GRPOConfig,
        config,
        folder,
        max_steps=config.last_step,
        learning_rate=reward.learning_rate,
        lr_scheduler_type="constant",
        num_generations=reward.samples,
        temperature=reward.temperature,
        beta=0.0,
        loss_type="dapo",
        scale_rewards="group",
        disable_dropout=True,
        rows=reward.samples,  # TRL wants to hear that it gets whole groups.
    )


class RewardTrainer(RunTrainer, GRPOSteps, GRPOTrainer):
    AGAINST_DIVERGING = "Lower reward.learning_rate"

    def __init__(
        self,
        model: Any,
        arguments: GRPOConfig,
        questions: Questions,
        rollouts: Rollouts,
        stopper: SaveAndStop,
        *,
        folder: RunFolder,
        start: Progress,
        callbacks: list[TrainerCallback],
    ) -> None:
        config, tokenizer = rollouts.config, rollouts.tokenizer
        # TRL makes the end-of-text token the pad token, which checkpoints would then hand on.
        padded = [model.config.get_text_config(), model.generation_config]
        pads = [getattr(settings, "pad_token_id", None) for settings in padded]
        super().__init__(
            model,
            arguments,
            copy.deepcopy(tokenizer),
            config=config,
            folder=folder,
            start=replace(start, unlogged_losses=()),  # Fine-tuning has logged them.
            callbacks=callbacks,
            first_step=config.train.max_steps,
            longest=config.train.max_length + questions.pool[0].max_new_tokens,
            reward_funcs=given_rewards,
            train_dataset=Dataset.from_dict({"prompt": [questions.pool[0].prompt]}),  # Unused.
        )
        for settings, pad in zip(padded, pads, strict=True):
            settings.pad_token_id = pad
        self.replace_tokenizer(tokenizer)
        self._questions, self._rollouts, self._stopper = questions, rollouts, stopper
        self._idle_steps = 0

    def get_train_dataloader(self) -> Iterator[dict[str, Any]]:  # type: ignore[override]
        for step in range(self._start.step, self._config.last_step):
            placed = list(enumerate(self._questions.batch(step - self._first_step)))
            yield {"questions": placed[self._ranks.rank :: self._ranks.world_size]}

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        own = self._draw(inputs["questions"])
        everyones = from_all_ranks(list(zip(own, self._advantages(own), strict=False)))
        groups = sorted(chain(*everyones), key=lambda pair: pair[0].place)
        examples = [
            Encoded(group.id, group.place, group.prompt + tokens, len(group.prompt), advantage)
            for group, advantages in groups
            for tokens, advantage in zip(group.completions, advantages, strict=True)
            if advantage
        ]
        generated = sum(len(tokens) for group, _ in groups for tokens in group.completions)
        self._record(
            unlogged_rewards=(fmean(value for group, _ in groups for value in group.rewards),),
            tokens_prompted=sum(len(group.prompt) for group, _ in groups),
            tokens_generated=generated,
        )
        self._warn_if_idle(idle=not examples)
        step = split_step(examples, self._config.train, self._ranks, packed=self._packed)
        own_loss, _ = self._accumulate(model, step, generated)
        self.discard_metrics()  # TRL's own would count the fillers.
        return own_loss

    def _draw(self, questions: Sequence[tuple[int, RewardQuestion]]) -> list[Group]:
        """A stop saves the step before this one, and the restart draws the same answers again."""
        done, should_stop = self.state.global_step, self._stopper.requested
        with suppress(StopRequestedError):
            return self._rollouts.draw(self.model, self.optimizer, done, questions, should_stop)
        self.write_checkpoint()
        raise self._stopper.cause(done)

    def _advantages(self, groups: Sequence[Group]) -> list[list[float]]:
        """TRL wants as many answers from every rank, so a short share gets a filler at its end."""
        size = self._config.reward.samples
        share = math.ceil(self._config.reward.prompts / self._ranks.world_size)
        fillers = [Group(-1, "", [0], [[]] * size, [0.0] * size)] * (share - len(groups))
        whole = [*groups, *fillers]
        advantages = self.group_advantages(
            [group.prompt for group in whole for _ in range(size)],
            # There are no tokens either where the prompt fills the model's context.
            [tokens or [0] for group in whole for tokens in group.completions],
            [value for group in whole for value in group.rewards],
        )
        return advantages.view(-1, size).tolist()

    def _warn_if_idle(self, *, idle: bool) -> None:
        self._idle_steps = self._idle_steps + 1 if idle else 0
        if self._idle_steps == IDLE_STEPS:
            log.warning(
                "Since step %s, no question has had both a right and a wrong answer, so the "
                "reward has taught nothing. Look at `reward` in %s: near 0, fine-tune for longer; "
                "near 1, give harder functions.",
                f"{self.state.global_step + 1 - self._idle_steps:,}",
                self._folder.metrics,
            )

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Tensor:
        log_probs = label_log_probs(model, inputs, self._config.reward.temperature)
        labels = inputs["targets"][2]
        return self.policy_loss(model, labels, log_probs, inputs["advantages"], num_items_in_batch)
