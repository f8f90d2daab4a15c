"""Estimate the memory that a run needs, in bytes."""

import math
from dataclasses import dataclass, replace

from cruxtune.train.checkpoint.checkpoints import BACKGROUND_SHARE, SHARD_BYTES
from cruxtune.train.planning.generation import Generation, Rates, estimate_generation
from cruxtune.train.planning.hardware import GIB
from cruxtune.train.planning.speeds import find_speeds
from cruxtune.train.planning.workload import Workload

RUNTIME_BYTES = 2 * GIB
"""For each rank: the CUDA context, NCCL's buffers and the allocator's slack, or on a CPU Python."""
LIVE_PARAMETERS = 10**9
"""The most that ZeRO-3 keeps gathered while it trains; see configs/deepspeed/zero3.json."""
OFFLOAD_MARGIN = 1.5
"""What DeepSpeed's estimator adds to offloaded states for its buffers."""
LABELLED_SHARE = 0.45
"""Of a micro-batch's tokens, those that get logits. With traces or a reward, nearly all do."""


@dataclass(frozen=True)
class Memory:
    """Of one rank's device, but from `offloaded` on of one node."""

    states: float
    """Weights, gradients and the optimiser's state."""
    runtime: float
    activations: float
    generation: Generation
    """Its peak takes the place of the activations, to evaluate or be rewarded."""
    offloaded: float
    host: float
    background: bool
    """Whether checkpoints are written in the background, from a copy in host memory."""
    background_host: float
    """The host memory that a node must have for that."""

    @property
    def total(self) -> float:
        return self.states + self.runtime + max(self.activations, self.generation.peak_bytes)


def estimate_memory(work: Workload) -> Memory:
    hardware, train, ranks = work.hardware, work.config.train, work.hardware.ranks_per_node
    states, offloaded = _states(work)
    runtime = RUNTIME_BYTES + _buffers(work)
    activations = activation_bytes(work, _micro_batch_tokens(work))
    device = hardware.gpu_bytes or (hardware.host_bytes or math.inf) / ranks
    free = max(device - states - runtime, 0)
    generation = estimate_generation(work, free, generation_rates(work))

    if hardware.on_gpu:
        # Under ZeRO-3, rank 0 alone maps the model's files, and sends the others their parts.
        loading = work.weight_bytes * (1 if train.zero_stage == 3 else ranks)
        saving = ranks * min(SHARD_BYTES + 4 * work.model.largest_module, 4 * work.trained)
        held = ranks * RUNTIME_BYTES + OFFLOAD_MARGIN * offloaded
        host = max(held, ranks * RUNTIME_BYTES + max(loading, saving))
    else:
        held = ranks * (states + runtime) + offloaded
        host = held + ranks * max(activations, generation.peak_bytes)

    copy = work.checkpoint_bytes / hardware.nodes
    needed = held + copy / BACKGROUND_SHARE
    # A node of unknown size is taken to have room, unless it also holds offloaded states.
    has_room = not offloaded if hardware.host_bytes is None else needed <= hardware.host_bytes
    background = train.background_checkpoints and has_room
    host = max(host, held + copy) if background else host
    return Memory(states, runtime, activations, generation, offloaded, host, background, needed)


def generation_rates(work: Workload) -> Rates:
    """Quantised weights take as much longer to read as there is to write and read in between."""
    speeds = find_speeds(work)
    share = work.weight_bytes / (work.weight_bytes + work.dequantised_bytes)
    return replace(speeds, memory=share * speeds.memory)


def _states(work: Workload) -> tuple[float, float]:
    """Bytes on one device, and bytes offloaded to one node.

    For full fine-tuning in bf16 under ZeRO-2 and 3, these are DeepSpeed's own formulas.
    """
    train, ranks, nodes = work.config.train, work.hardware.ranks, work.hardware.nodes
    weights, gradients = work.weight_bytes, work.width * work.trained
    # In fp32: the weights, their gradients and the moments.
    optimiser = 8 * work.trained + work.moment_bytes
    if train.zero_stage == 0:
        # Autocast keeps a bf16 copy of what is trained, and DDP a second one of the gradients.
        copies = (2 * work.bf16 + 4 * (ranks > 1)) * work.trained
        return work.frozen_bytes + optimiser + copies, 0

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


def _buffers(work: Workload) -> float:
    """Weights that are expanded or all-gathered for as long as they are in use."""
    if work.quantised:
        return work.width * work.model.largest_module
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
