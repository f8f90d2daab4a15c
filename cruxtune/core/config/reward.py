"""Reinforcement learning with an execution reward, after fine-tuning."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from cruxtune.core.config.section import Section


class RewardConfig(Section):
    """Reinforcement learning (GRPO) with an execution reward, after fine-tuning.

    The format, the adapter, precision, weight decay, clipping, ZeRO, micro-batches and checkpoints
    are as in `train`. See docs/reward.md.
    """

    steps: NonNegativeInt = 0
    """How many GRPO steps follow the last step of fine-tuning. 0 leaves the reward out."""
    prompts: PositiveInt = 64
    """Questions in one step, over all ranks. A question is one sample in one of `train.formats`."""
    samples: Annotated[int, Field(ge=2, le=1000)] = 8
    """How many answers are sampled for each question. GRPO compares them with one another."""
    temperature: Annotated[float, Field(ge=0.01, le=2)] = 1.0
    """The sampling temperature of those answers. There is no top-p and no top-k."""
    learning_rate: PositiveFloat = 1e-6
    """AdamW's learning rate during the reward's steps. It is constant.

    LoRA usually needs about ten times the rate of full fine-tuning.
    """
