"""Estimate for how long a run holds its hardware, and what that time goes on."""

import math
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass

from cruxtune.core.config.cluster import parse_time
from cruxtune.train.planning.allocation import (
    count_restarts,
    seconds_before_warning,
    seconds_to_stop,
    warning_seconds,
)
from cruxtune.train.planning.generation import LAYER_SECONDS
from cruxtune.train.planning.memory import Memory
from cruxtune.train.planning.saving import Save
from cruxtune.train.planning.speeds import HOST_MEMORY_SPEED, find_speeds, sending_seconds
from cruxtune.train.planning.workload import Workload


@dataclass(frozen=True)
class Duration:
    """In seconds."""

    step: float
    rollout: float
    reward_step: float
    """With its rollout."""
    evaluation: float
    checkpoint_write: float
    """Until one full checkpoint is on disk."""
    restore: float
    """Loading the model and a checkpoint."""

    training: float
    """Of the whole run, like those below. It leaves out the rollouts."""
    saving: float
    """For how long training waits for checkpoints."""
    start_up: float
    """Loading the model, and saving and restoring it at each time limit."""
    total: float
    restarts: int | None
    """At the time limit. None if that leaves no time between two of them."""


def estimate_duration(work: Workload, memory: Memory, saves: Sequence[Save]) -> Duration:
    config, disk = work.config, find_speeds(work).disk
    step = _step(work, work.step_tokens)
    update = _step(work, work.rewarded_tokens) if work.rewarded_items else 0
    rollout, evaluation = memory.generation.rollout.seconds, memory.generation.evaluation.seconds
    training = config.train.max_steps * step + config.reward.steps * update
    generating = config.reward.steps * rollout + len(config.evaluation_steps) * evaluation
    saving = _saving(work, memory, saves, step, update + rollout)

    write = _copying(work, work.checkpoint_bytes) + work.checkpoint_bytes / disk
    # Rank 0 alone reads the model, but each node reads all of a checkpoint.
    start_up = loading = work.width * work.model.parameters / disk
    if config.reward.steps:
        start_up += loading + work.hardware.nodes * 4 * work.trained / disk
    restore = loading + work.hardware.nodes * work.checkpoint_bytes / disk
    unbroken = training + generating + saving + start_up
    limit = parse_time(config.cluster.time_limit or "") or math.inf
    warning = warning_seconds(seconds_to_stop(max(step, update + rollout), write), config.cluster)
    restarts = count_restarts(unbroken, seconds_before_warning(limit, warning), restore)
    restarting = (restarts or 0) * (write + restore)
    return Duration(
        step=step,
        rollout=rollout,
        reward_step=update + rollout,
        evaluation=evaluation,
        checkpoint_write=write,
        restore=restore,
        training=training,
        saving=saving,
        start_up=start_up + restarting,
        total=unbroken + restarting,
        restarts=restarts,
    )


def _saving(
    work: Workload, memory: Memory, saves: Sequence[Save], step: float, reward_step: float
) -> float:
    """One checkpoint is written at a time, and the last of each phase is waited for."""
    config, disk = work.config, find_speeds(work).disk
    tuned, evaluated = config.train.max_steps, config.evaluation_steps
    copying = {size: _copying(work, size) for size in {save.written for save in saves}}
    waited, unwritten, before = 0.0, 0.0, 0
    for save in saves:
        between = (save.step - before) * (step if save.step <= tuned else reward_step)
        evaluations = bisect(evaluated, save.step) - bisect(evaluated, before)
        between += evaluations * memory.generation.evaluation.seconds
        waited += max(unwritten - between, 0) + copying[save.written]
        unwritten, before = save.written / disk, save.step
        if not memory.background or save.step in (tuned, config.last_step):
            waited, unwritten = waited + unwritten, 0
    return waited


def _copying(work: Workload, size: float) -> float:
    """Bringing a checkpoint together, and each rank's share of it into host memory."""
    gathering = sending_seconds(work, size) if work.config.train.zero_stage else 0
    return gathering + size / work.hardware.ranks / find_speeds(work).offload


def _step(work: Workload, tokens: int) -> float:
    train, hardware, speeds = work.config.train, work.hardware, find_speeds(work)
    micro_batches = math.ceil(tokens / train.micro_batch_tokens)
    # Forward, backward for the activations, backward for the weights, and the forward pass again.
    passes = 2 + (not train.lora_rank) + train.gradient_checkpointing
    compute = passes * max(
        2 * work.model.parameters * tokens / speeds.flops
        + micro_batches * work.dequantised_bytes / speeds.memory,
        micro_batches * work.model.layers * LAYER_SECONDS,
    )
    gradients = work.width * work.trained
    sending = sending_seconds(work, gradients)
    if train.zero_stage == 3:
        gathering = sending_seconds(work, work.weight_bytes)
        if train.offload == "all":
            gathering += work.weight_bytes / hardware.ranks / speeds.offload
        talk = micro_batches * (2 * gathering + sending)
    else:
        talk = sending * (1 + micro_batches if train.zero_stage == 2 else 2)
    offload = 0.0
    if train.offload != "none":
        # Gradients go down, Adam reads and writes its 16 bytes a parameter, and weights come up.
        offload = (micro_batches + 1) * gradients / hardware.ranks / speeds.offload
        offload += 32 * work.trained / hardware.nodes / HOST_MEMORY_SPEED
    return compute + talk + offload
