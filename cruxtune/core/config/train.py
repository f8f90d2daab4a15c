"""How the model is fine-tuned."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from cruxtune.core.config.section import OPERATIONAL, Section, Tasks
from cruxtune.core.registry import FormatName
from cruxtune.core.types import PREDICTION_TASKS


class TrainConfig(Section):
    max_steps: PositiveInt = 1000
    """Optimiser steps. The data is reshuffled and used again as often as they need."""
    max_tokens: PositiveInt | None = None
    """Takes the place of `max_steps`: as many steps as put this many tokens through the model."""
    batch_size: PositiveInt = 256
    """Examples in one step, over all ranks. An example is one sample in one format."""
    formats: Tasks = PREDICTION_TASKS
    """The tasks to train on. Evaluation is not limited to them."""
    prompt: FormatName = "assertion"
    """Whether an example gives its answer at once, or after the trace of the call."""
    trace_tokens: PositiveInt = 256
    """Tokens in a trace's steps. Loops are shortened to fit; a sample that cannot is dropped."""
    max_length: Annotated[int, Field(ge=8)] = 1024
    """Tokens in one example, stop token included. Longer ones are dropped and counted."""
    shared_prefix: bool = True
    """Put a function's examples in one batch, and compute the text that they share once."""

    learning_rate: PositiveFloat = 1e-5
    """AdamW's peak rate. LoRA wants about ten times that of full fine-tuning."""
    warmup_steps: NonNegativeInt = 0
    """Steps over which the rate rises to its peak."""
    schedule: Literal["cosine", "linear", "constant"] = "cosine"
    """How the rate falls towards zero at `max_steps`."""
    weight_decay: NonNegativeFloat = 0.0
    """AdamW's decay, which spares biases and norms."""
    max_grad_norm: NonNegativeFloat = 1.0
    """Gradients are scaled down to this norm; 0 leaves them alone."""

    lora_rank: NonNegativeInt = 0
    """The rank of an adapter on every linear layer but the head; 0 trains all the weights."""
    lora_alpha: PositiveFloat = 32.0
    """The adapter's output is scaled by `lora_alpha / lora_rank`."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """Of the forward and backward passes; `auto` is bf16 on a GPU that has it, else fp32.

    Trained weights and the optimiser's state are fp32 either way.
    """

    micro_batch_tokens: Annotated[PositiveInt, OPERATIONAL] = 2048
    """Tokens that a rank puts through the model at once. Lower it to save memory."""
    gradient_checkpointing: Annotated[bool, OPERATIONAL] = False
    """Recompute each layer's activations in the backward pass: less memory, a third more work."""
    zero_stage: Annotated[int, Field(ge=0, le=3), OPERATIONAL] = 0
    """What DeepSpeed shards: 1 optimiser state, 2 gradients too, 3 weights too; 0 leaves it out."""
    offload: Annotated[Literal["none", "optimizer", "all"], OPERATIONAL] = "none"
    """What lives in host memory: the optimiser's state, or under ZeRO-3 the weights too."""

    checkpoint_every: Annotated[PositiveInt, OPERATIONAL] = 100
    """Steps between checkpoints. The last step, a new best and Ctrl-C also write one."""
    keep_checkpoints: Annotated[PositiveInt, OPERATIONAL] = 2
    """How many of the newest to keep, besides the best and those that await evaluation."""
    log_every: Annotated[PositiveInt, OPERATIONAL] = 1
    """Steps between records of the loss, the speed and the peak memory."""

    @model_validator(mode="after")
    def _offload_needs_deepspeed(self) -> Self:
        needed = {"none": 0, "optimizer": 1, "all": 3}[self.offload]
        if self.zero_stage < needed:
            raise ValueError(
                f"train.offload={self.offload} needs train.zero_stage={needed}"
                f"{'' if needed == 3 else ' or more'}, but it is {self.zero_stage}"
            )
        return self
