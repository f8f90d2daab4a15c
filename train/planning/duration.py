"""Estimate how long a run takes, from round figures for the speed of its hardware."""

import math
from dataclasses import dataclass

from cruxtune.formats.lookup import reply_tokens
from cruxtune.train.planning.memory import GENERATION_TOKENS
from cruxtune.train.planning.workload import Workload

GPU_FLOPS = {True: 125e12, False: 15e12}
"""In bf16 and in fp32: 40% and 75% of an A100's peak."""
CORE_FLOPS = 35e9
# All in bytes a second.
GPU_MEMORY_SPEED = 1.5e12
HOST_MEMORY_SPEED = 20e9
LINK_SPEED_IN_NODE = 150e9
LINK_SPEED_BETWEEN_NODES = 50e9
OFFLOAD_SPEED = 20e9
DISK_SPEED = 1e9

LAYER_SECONDS = 1e-3
"""Python's time for one layer's forward pass, however little there is to compute."""
SCORING_SECONDS = 2e-3
"""To judge one answer."""


@dataclass(frozen=True)
class Duration:
    """Seconds for one of each."""

    step: float
    reward_step: float
    evaluation: float
    checkpoint: float


def estimate_duration(work: Workload, *, gathers: bool) -> Duration:
    wanted = work.config.eval
    splits = (_answering(work, n, wanted.answers_per_item, gathers) for n in work.evaluated_items)
    return Duration(
        step=_step(work, work.step_tokens),
        reward_step=_reward_step(work, gathers) if work.rewarded_items else 0,
        evaluation=len(wanted.tasks) * sum(splits),
        checkpoint=work.checkpoint_bytes / DISK_SPEED,
    )


def speed_assumption(work: Workload) -> str:
    if not work.hardware.on_gpu:
        return (
            f"Times are rough: {work.hardware.cores} cores at {CORE_FLOPS / 1e9:.0f} GFLOP/s, and "
            f"{DISK_SPEED / 1e9:.0f} GB/s to disk."
        )
    return (
        f"Times are rough: {GPU_FLOPS[work.bf16] / 1e12:.0f} TFLOP/s a GPU, as on an A100; "
        f"{LINK_SPEED_IN_NODE / 1e9:.0f} GB/s between a node's GPUs, "
        f"{LINK_SPEED_BETWEEN_NODES / 1e9:.0f} between nodes and {DISK_SPEED / 1e9:.0f} to disk."
    )


def _reward_step(work: Workload, gathers: bool) -> float:
    drawing = _answering(work, work.rewarded_items, work.config.reward.samples, gathers)
    return gathers * _gathering(work) + drawing + _step(work, work.rewarded_tokens)


def _step(work: Workload, tokens: int) -> float:
    train = work.config.train
    micro_batches = math.ceil(tokens / train.micro_batch_tokens)
    # Forward, backward for the activations, backward for the weights, and the forward pass again.
    passes = 2 + (not train.lora_rank) + train.gradient_checkpointing
    compute = max(
        passes * _compute(work, tokens),
        passes * micro_batches * work.model.layers * LAYER_SECONDS,
    )
    gradients = work.width * work.trained
    if train.zero_stage == 3:
        talk = micro_batches * (2 * _gathering(work) + _sending(work, gradients))
    else:
        talk = _sending(work, gradients) * (1 + micro_batches if train.zero_stage == 2 else 2)
    offload = 0.0
    if train.offload != "none":
        # Gradients go down, Adam reads and writes its 16 bytes a parameter, and weights come up.
        offload = (micro_batches + 1) * gradients / work.hardware.ranks / OFFLOAD_SPEED
        offload += 32 * work.trained / work.hardware.nodes / HOST_MEMORY_SPEED
    return compute + talk + offload


def _answering(work: Workload, items: int, samples: int, gathers: bool) -> float:
    """One call of the generator. Some answer is taken to run to the token cap."""
    wanted, hardware, mean = work.config.eval, work.hardware, work.lengths
    answers = items * samples
    passes = (
        reply_tokens(work.config)
        + math.ceil(items * mean.prompt / GENERATION_TOKENS)
        + answers * mean.answer // (wanted.batch_size or 1024)
    )
    reading = work.weight_bytes / (GPU_MEMORY_SPEED if hardware.on_gpu else HOST_MEMORY_SPEED)
    one_pass = max(reading, work.model.layers * LAYER_SECONDS)
    if work.config.train.zero_stage == 3 and not gathers:
        one_pass += _gathering(work)
    compute = _compute(work, items * mean.prompt + answers * mean.answer)
    return passes * one_pass + compute + answers * hardware.ranks * SCORING_SECONDS


def _compute(work: Workload, tokens: int) -> float:
    """One rank's forward pass over `tokens`."""
    hardware = work.hardware
    on_cpu = CORE_FLOPS * hardware.cores / hardware.ranks_per_node
    return (
        2 * work.model.parameters * tokens / (GPU_FLOPS[work.bf16] if hardware.on_gpu else on_cpu)
    )


def _gathering(work: Workload) -> float:
    """Bringing every weight to every rank once, under ZeRO-3."""
    from_host = work.weight_bytes / work.hardware.ranks / OFFLOAD_SPEED
    return _sending(work, work.weight_bytes) + from_host * (work.config.train.offload == "all")


def _sending(work: Workload, size: float) -> float:
    hardware = work.hardware
    speed = LINK_SPEED_BETWEEN_NODES if hardware.nodes > 1 else LINK_SPEED_IN_NODE
    return size * (1 - 1 / hardware.ranks) / (speed if hardware.on_gpu else HOST_MEMORY_SPEED)
