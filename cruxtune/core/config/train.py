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
    """How the model is fine-tuned. See docs/training.md."""

    max_steps: PositiveInt = 1000
    """How many optimiser steps to take. The data is reshuffled for each epoch that they need.

    Under the `constant` and `wsd` schedules, raising it makes a finished run longer in place. See
    docs/runs.md.
    """
    max_tokens: PositiveInt | None = None
    """A budget of tokens that takes the place of `train.max_steps`, for runs of equal compute.

    The run takes as many whole steps as put at most this many tokens through the model. A shared
    prefix counts once. `null` sets no budget.
    """
    batch_size: PositiveInt = 256
    """Examples in one optimiser step, over all ranks. A sample gives one example for each task."""
    formats: Tasks = PREDICTION_TASKS
    """The tasks to train on. `eval.tasks` chooses separately which are evaluated.

    As assertions, `input` is written `assert y == f(x)` and `output` is `assert f(x) == y`.
    """
    prompt: FormatName = "assertion"
    """The example format. With `assertion`, the model gives its answer at once.

    With `trace`, it first writes out the execution of the call line by line, and with
    `fine-trace` operation by operation. See docs/traces.md. With `reasoning`, it first reasons in
    words, as `teacher.model` did. See docs/teacher.md.
    """
    trace_tokens: PositiveInt = 256
    """The most tokens in the steps of one trace, counted with the model's own tokenizer.

    Loop iterations are left out to make a trace fit. If it still does not, the sample is dropped
    and counted.
    """
    reasoning_tokens: PositiveInt = 768
    """The most tokens in a teacher's reasoning, counted with the trained model's own tokenizer.

    An example with more is dropped and counted. Evaluation gives a reply this much more room.
    """
    chat: bool = False
    """Train, evaluate and reward through the model's own chat template. See docs/chat.md.

    Each question is a user's message, and the loss falls on the assistant's turn.
    """
    thinking: bool = False
    """With `train.chat`, let a reasoning model think before it replies.

    With `false`, the template is told not to think, and a thought that it opens anyway is closed.
    """
    thinking_tokens: PositiveInt = 2048
    """With `train.thinking`, how many more tokens a reply may take in evaluation and the reward."""
    max_length: Annotated[int, Field(ge=8)] = 1024
    """The most tokens in one example, stop token included.

    Longer examples are dropped and counted, never truncated.
    """
    shared_prefix: bool = True
    """Put all examples of a function in one batch, and compute their common prefix only once.

    This is faster, but a batch then holds fewer distinct functions.
    """
    curriculum: Annotated[float, Field(ge=0, le=1)] = 0.0
    """How strictly the first epoch goes from easy functions to hard ones. 0 shuffles, 1 sorts.

    Functions are ranked by their `difficulty` field if they have one, and then by the length of
    their code. Later epochs are shuffled.
    """

    optimizer: Literal["adamw", "muon"] = "adamw"
    """`muon` updates the weight matrices of the layers with Muon, and the rest with AdamW.

    It suits training from scratch, and needs `train.zero_stage` 0. The reward always uses AdamW.
    """
    muon_learning_rate: PositiveFloat = 0.01
    """Muon's peak learning rate, which follows the same schedule. Its momentum is 0.95."""
    embedding_learning_rate: PositiveFloat | None = None
    """With Muon, AdamW's peak rate for the input embeddings. `null` takes `train.learning_rate`."""
    learning_rate: PositiveFloat = 1e-5
    """The peak learning rate of AdamW, whose betas are 0.9 and 0.999 and whose epsilon is 1e-8.

    LoRA usually needs about ten times the rate of full fine-tuning.
    """
    warmup_steps: NonNegativeInt = 0
    """How many steps the learning rate takes to rise to its peak.

    Step i, counted from 1, runs at i / `warmup_steps` of the peak.
    """
    schedule: Literal["cosine", "linear", "constant", "wsd"] = "cosine"
    """How the learning rate changes after the warm-up.

    With `cosine` or `linear` it would reach zero one step after the last. That flattens any
    accuracy curve, so choose `constant` to look for a plateau. `wsd` (warmup-stable-decay) stays at
    the peak, and falls linearly over the last `train.decay_share` of the steps.
    """
    decay_share: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The share of the steps after the warm-up in which the rate of the `wsd` schedule falls."""
    weight_decay: NonNegativeFloat = 0.0
    """The decoupled weight decay. It is not applied to biases and normalisation layers."""
    max_grad_norm: NonNegativeFloat = 1.0
    """Gradients are clipped to this norm. 0 turns clipping off."""

    lora_rank: NonNegativeInt = 0
    """The rank of a LoRA adapter on every linear layer but the head. 0 trains all the weights.

    A multimodal model's vision and audio layers get no adapter.
    """
    lora_alpha: PositiveFloat = 32.0
    """The adapter's output is scaled by `lora_alpha / lora_rank`."""
    quantization: Literal["none", "nf4"] = "none"
    """With `nf4`, the adapter is trained on a base whose linear layers have 4 bits (QLoRA).

    It needs the extra `qlora`, `train.lora_rank` above 0 and `train.zero_stage` 0.
    """
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """The precision of the forward and backward passes.

    `auto` is bf16 on a GPU that supports it, and otherwise fp32. The trained weights and the
    optimiser's state are always kept in fp32.
    """

    micro_batch_tokens: Annotated[PositiveInt, OPERATIONAL] = 2048
    """The most tokens that a rank puts through the model at once. Lower it to save memory.

    Gradients accumulate over as many micro-batches as a step needs. An example that is longer than
    this goes through alone.
    """
    gradient_checkpointing: Annotated[bool, OPERATIONAL] = False
    """Recompute activations in the backward pass, which saves memory for a third more compute."""
    compile: Annotated[bool, OPERATIONAL] = False
    """Fine-tune with the model's layers compiled by `torch.compile`, which takes about a minute.

    It pays for small models. It needs a C++ compiler and `train.zero_stage` 0. On a GPU every
    micro-batch is then padded to `train.micro_batch_tokens`, so choose that just above a step's
    tokens, or a whole fraction of them.
    """
    zero_stage: Annotated[int, Field(ge=0, le=3), OPERATIONAL] = 0
    """The DeepSpeed ZeRO stage. With 0, DeepSpeed is not used and several ranks use plain DDP.

    1 shards the optimiser's state over the ranks, 2 also the gradients, and 3 also the weights.
    """
    offload: Annotated[Literal["none", "optimizer", "all"], OPERATIONAL] = "none"
    """What DeepSpeed keeps in host memory, to save GPU memory.

    `optimizer` offloads the optimiser's state, and needs `train.zero_stage` 1 or higher. `all` also
    offloads the weights, and needs stage 3.
    """

    checkpoint_every: Annotated[PositiveInt, OPERATIONAL] = 100
    """Steps between checkpoints.

    One is also written at the last step, at a new best step, where the decay of `wsd` starts, and
    when training is stopped.
    """
    keep_checkpoints: Annotated[PositiveInt, OPERATIONAL] = 2
    """How many of the newest checkpoints that a run can resume from to keep.

    The best one, those that await evaluation and those that the reward and the decay of `wsd` start
    from are kept as well. An old one is deleted only once its successor is whole.
    """
    weights_only_checkpoints: Annotated[bool, OPERATIONAL] = False
    """Keep no optimiser state in the checkpoints that `train.keep_checkpoints` does not count.

    A step that is saved only as the best or for `watch` is then written in the training precision.
    A run never resumes from such a checkpoint, but every other command takes it.
    """
    background_checkpoints: Annotated[bool, OPERATIONAL] = True
    """Copy a checkpoint to host memory, and write it while training goes on.

    If the copy would take more than half of any node's free memory, training waits for the write.
    """
    log_every: Annotated[PositiveInt, OPERATIONAL] = 1
    """Steps between records of the loss, the speed and the peak memory.

    The recorded loss is the mean over those steps.
    """

    @property
    def is_quantized(self) -> bool:
        return self.quantization != "none"

    @property
    def is_extendable(self) -> bool:
        """Whether a longer run begins with the same learning rates, and so can be made of this."""
        return self.schedule in ("constant", "wsd")

    @property
    def thinking_switch(self) -> bool | None:
        """What a chat template is told. None leaves it to the template."""
        return self.thinking if self.chat else None

    @property
    def thinking_room(self) -> int:
        return self.thinking_tokens if self.thinking else 0

    @model_validator(mode="after")
    def _thinking_needs_chat(self) -> Self:
        if self.thinking and not self.chat:
            raise ValueError("train.thinking is a switch of the chat template; set train.chat=true")
        return self

    @model_validator(mode="after")
    def _four_bits_need_a_plain_adapter(self) -> Self:
        if self.is_quantized and not self.lora_rank:
            raise ValueError(
                "4-bit weights cannot be trained themselves. Set train.lora_rank to train an "
                "adapter on them, or train.quantization=none"
            )
        if self.is_quantized and (self.zero_stage or self.compile):
            raise ValueError(
                f"train.quantization={self.quantization} works neither with DeepSpeed nor with "
                "compiled layers. Set train.zero_stage=0 and train.compile=false"
            )
        return self

    @model_validator(mode="after")
    def _offload_needs_deepspeed(self) -> Self:
        needed = {"none": 0, "optimizer": 1, "all": 3}[self.offload]
        if self.zero_stage < needed:
            raise ValueError(
                f"train.offload={self.offload} needs train.zero_stage={needed}"
                f"{'' if needed == 3 else ' or more'}, but it is {self.zero_stage}"
            )
        return self

    @model_validator(mode="after")
    def _own_rates_need_muon(self) -> Self:
        usual = type(self).model_fields
        for key in ("muon_learning_rate", "embedding_learning_rate"):
            if self.optimizer != "muon" and getattr(self, key) != usual[key].default:
                raise ValueError(
                    f"train.{key} is read only with train.optimizer=muon; set that too"
                )
        return self

    @model_validator(mode="after")
    def _some_need_whole_weights(self) -> Self:
        if self.zero_stage and (self.optimizer == "muon" or self.compile):
            setting = "train.compile" if self.compile else "train.optimizer=muon"
            raise ValueError(
                f"{setting} does not work with DeepSpeed. Set train.zero_stage=0, with which "
                "several ranks use DDP"
            )
        return self
