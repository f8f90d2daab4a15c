"""Estimate the memory that a run needs, in bytes."""

from dataclasses import dataclass

from cruxtune.core.config.evaluation import GATHER_SHARE
from cruxtune.formats.lookup import reply_tokens
from cruxtune.train.checkpoint.checkpoints import SHARD_BYTES
from cruxtune.train.planning.hardware import GIB
from cruxtune.train.planning.workload import Workload

RUNTIME_BYTES = 2 * GIB
"""For each rank: the CUDA context, NCCL's buffers and the allocator's slack, or on a CPU Python."""
LIVE_PARAMETERS = 10**9
"""The most that ZeRO-3 keeps gathered while it trains; see configs/deepspeed/zero3.json."""
OFFLOAD_MARGIN = 1.5
"""What DeepSpeed's estimator adds to offloaded states for its buffers."""
LABELLED_SHARE = 0.45
"""Of a micro-batch's tokens, those that get logits. With traces or a reward, nearly all do."""
GENERATION_TOKENS = 8192
"""Tokens in the largest forward pass of generation."""


@dataclass(frozen=True)
class Memory:
    """Of one rank's device, but for `offloaded` and `host`, which are of one node."""

    states: float
    """Weights, gradients and the optimiser's state."""
    runtime: float
    activations: float
    evaluation: float
    """Takes the place of the activations while the model generates, to evaluate or be rewarded."""
    gathers: bool
    """Whether evaluation under ZeRO-3 puts the whole model on each rank."""
    offloaded: float
    host: float

    @property
    def total(self) -> float:
        return self.states + self.runtime + max(self.activations, self.evaluation)


def estimate_memory(work: Workload) -> Memory:
    states, offloaded = _states(work)
    runtime = RUNTIME_BYTES + _zero_buffers(work)
    activations = activation_bytes(work, _micro_batch_tokens(work))
    evaluation, gathers = _evaluation(work, taken=states + runtime)

    ranks = work.hardware.ranks_per_node
    if work.hardware.on_gpu:
        # Under ZeRO-3, rank 0 alone maps the model's files, and sends the others their parts.
        loading = work.weight_bytes * (1 if work.config.train.zero_stage == 3 else ranks)
        saving = ranks * min(SHARD_BYTES + 4 * work.model.largest_module, 4 * work.trained)
        host = ranks * RUNTIME_BYTES + max(loading, saving, OFFLOAD_MARGIN * offloaded)
    else:
        host = ranks * (states + runtime + max(activations, evaluation)) + offloaded
    return Memory(states, runtime, activations, evaluation, gathers, offloaded, host)


def _states(work: Workload) -> tuple[float, float]:
    """Bytes on one device, and bytes offloaded to one node.

    For full fine-tuning in bf16 under ZeRO-2 and 3, these are DeepSpeed's own formulas.
    """
    train, ranks, nodes = work.config.train, work.hardware.ranks, work.hardware.nodes
    weights, gradients = work.weight_bytes, work.width * work.trained
    optimiser = 16 * work.trained  # In fp32: the weights, their gradients and Adam's two moments.
    if train.zero_stage == 0:
        # Autocast keeps a bf16 copy of what is trained, and DDP a second one of the gradients.
        copies = (2 * work.bf16 + 4 * (ranks > 1)) * work.trained
        return work.width * work.frozen + optimiser + copies, 0

    if train.zero_stage == 3:
        whole, sharded = 2 * work.width * work.model.largest_module, weights
    elif train.zero_stage == 2:
        whole, sharded = weights, gradients * (train.offload == "none")
    else:
        whole, sharded = weights + gradients, 0
    if train.offload == "all":
        return whole, (sharded + optimiser) / nodes
    if train.offload == "optimizer":
        return whole + sharded / ranks, optimiser / nodes
    return whole + (sharded + optimiser) / ranks, 0


def _zero_buffers(work: Workload) -> float:
    if work.config.train.zero_stage < 3:
        return 0
    return work.width * min(LIVE_PARAMETERS, work.model.parameters)


def _micro_batch_tokens(work: Workload) -> int:
    """A step's share can be well above its mean, but never above the limit."""
    return min(
        work.config.train.micro_batch_tokens, 2 * max(work.step_tokens, work.rewarded_tokens)
    )


def activation_bytes(work: Workload, tokens: int) -> float:
    """What the backward pass keeps of `tokens`, counted for a Llama layer."""
    model, width = work.model, work.width
    # Each of two norms keeps its input in fp32 and two tensors more; attention keeps queries, keys,
    # values and its output twice; the gated feed-forward layer keeps four tensors.
    layer = (8 + 9 * width) * model.hidden + 4 * width * model.mlp
    if work.config.train.gradient_checkpointing:
        # Each layer's input, and one layer at a time recomputed along with its gradients.
        body = model.layers * width * model.hidden + 2 * layer
    else:
        body = model.layers * layer
    # The logits, their log-softmax in fp32, and its gradient.
    mostly_answers = 2 * work.lengths.answer > work.lengths.prompt or work.rewarded_items
    head = (1 if mostly_answers else LABELLED_SHARE) * model.vocabulary * (width + 8)
    return tokens * (body + head)


def _evaluation(work: Workload, taken: float) -> tuple[float, bool]:
    """Generation fits its KV cache to half of what is free, so it seldom decides a fit."""
    if not (items := max([work.rewarded_items, *work.evaluated_items])):
        return 0, False
    wanted, model, hardware = work.config.eval, work.model, work.hardware
    device = hardware.gpu_bytes or (hardware.host_bytes or float("inf")) / hardware.ranks_per_node
    free = max(device - taken, 0)
    fits = work.weight_bytes <= GATHER_SHARE * free
    gathers = work.config.train.zero_stage == 3 and (
        fits if wanted.gather is None else wanted.gather
    )
    gathered = work.weight_bytes if gathers else 0

    sequence = 2 * model.layers * model.key_values * work.width
    sequence *= work.lengths.prompt + reply_tokens(work.config)
    answers = [count * wanted.answers_per_item for count in work.evaluated_items]
    answers.append(work.rewarded_items * work.config.reward.samples)
    sequences = min(max(answers), wanted.batch_size or 1024)
    cache = max(min(sequences * sequence, (free - gathered) / 2), 2 * sequence)
    tokens = min(GENERATION_TOKENS, items * work.lengths.prompt)
    scratch = tokens * work.width * (4 * model.hidden + 3 * model.mlp)
    return gathered + cache + scratch + 12 * sequences * model.vocabulary, gathers
