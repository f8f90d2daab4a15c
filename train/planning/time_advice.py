"""Find changes that would save GPU-hours, and leave a run's results as they are."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cruxtune.train.planning.budget import Budget, estimate_budget
from cruxtune.train.planning.hardware import GIB
from cruxtune.train.planning.memory_advice import ADVICE_SHARE, shortfalls

LEAST_SHARE = 0.1
LEAST_GPU_HOURS = 1
"""A smaller saving than either of these is within the error of the estimate."""

_Change = tuple[str, dict[str, Any]]


def savings(budget: Budget) -> list[str]:
    """The largest first. Each has been put through the same estimate, and still fits."""
    found = []
    for reason, settings in _changes(budget):
        work = budget.work.changed(settings)
        if host_gib := settings.get("cluster.host_memory_gib"):
            work = replace(work, hardware=replace(work.hardware, host_bytes=host_gib * GIB))
        after = estimate_budget(work)
        saved = budget.gpu_hours - after.gpu_hours
        worthwhile = saved >= max(LEAST_SHARE * budget.gpu_hours, LEAST_GPU_HOURS)
        if worthwhile and not after.watch.problem and not shortfalls(work, ADVICE_SHARE):
            text = " ".join(f"{key}={_spelt(value)}" for key, value in settings.items())
            found.append((-saved, f"{reason}: {text} saves {saved:,.1f} GPU-hours."))
    return [sentence for _, sentence in sorted(found)]


def _changes(budget: Budget) -> Iterator[_Change]:
    config, memory = budget.work.config, budget.memory
    train, wanted = config.train, config.eval
    if wanted.mode == "inline" and not wanted.patience:
        yield "Evaluate in a job of its own", {"eval.mode": "watch"}
    if wanted.gather is not None:
        yield "Let generation choose how to lay out the weights", {"eval.gather": None}
    yield "Save less often", {"train.checkpoint_every": 4 * train.checkpoint_every}
    if not train.background_checkpoints:
        yield "Save in the background", {"train.background_checkpoints": True}
    elif not memory.background:
        gib = math.ceil(memory.background_host / GIB)
        yield (
            "If the nodes have it, ask for the memory to save in the background",
            {"cluster.host_memory_gib": gib},
        )
    if not train.weights_only_checkpoints:
        yield "Save only the weights for evaluation", {"train.weights_only_checkpoints": True}
    yield "Take larger micro-batches", {"train.micro_batch_tokens": 2 * train.micro_batch_tokens}
    if train.gradient_checkpointing:
        yield "Keep the activations", {"train.gradient_checkpointing": False}
    if train.offload != "none":
        yield "Keep the model states on the GPUs", {"train.offload": "none"}


def _spelt(value: object) -> str:
    return "null" if value is None else str(value).lower()
