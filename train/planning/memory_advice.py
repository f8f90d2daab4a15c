"""Say what keeps a run from fitting in memory, and find the changes that would make it fit."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cruxtune.train.planning.hardware import GIB
from cruxtune.train.planning.memory import estimate_memory
from cruxtune.train.planning.workload import Workload

SURE_SHARE = 0.85
"""Of the model states as estimated, what a run needs at the very least: 16 bytes in 18."""
ADVICE_SHARE = 0.95
"""Advice leaves some memory spare, since the estimate is not exact."""
MOST_GPUS = 1024
GPUS_IN_A_NODE = 8

Changes = dict[str, Any]
"""Values for keys of the `train` section."""


def shortfalls(work: Workload, share: float = 1.0) -> list[str]:
    """A sentence for each kind of memory of which the run needs more than `share`."""
    memory, hardware = estimate_memory(work), work.hardware
    found = []
    if hardware.gpu_bytes is not None and memory.total > share * hardware.gpu_bytes:
        found.append(
            f"Each GPU needs {_gib(memory.total)}, of which {_gib(memory.states)} are model "
            f"states, and has {_gib(hardware.gpu_bytes)}."
        )
    if hardware.host_bytes is not None and memory.host > share * hardware.host_bytes:
        found.append(
            f"Each node needs {_gib(memory.host)} of host memory, and has "
            f"{_gib(hardware.host_bytes)}."
        )
    return found


def is_hopeless(work: Workload) -> bool:
    """Whether the model states alone are too large. Unlike the rest, they are no guess."""
    memory, hardware = estimate_memory(work), work.hardware
    on_host = memory.offloaded
    if hardware.gpu_bytes is None:
        on_host += hardware.ranks_per_node * memory.states
    elif SURE_SHARE * memory.states > hardware.gpu_bytes:
        return True
    return hardware.host_bytes is not None and SURE_SHARE * on_host > hardware.host_bytes


def remedies(work: Workload) -> list[str]:
    """Each has been put through the same estimate. Only the adapter changes the results."""
    if work.config.eval.gather and not shortfalls(work.changed({"eval.gather": None})):
        return ["Let generation choose how to lay out the weights, with eval.gather=null."]
    found = []
    if more := _more_gpus(work):
        found.append(more)
    if (changes := _least_changes(work, {})) is not None:
        found.append(f"Trade time for memory with {_overrides(work, changes)}.")
    if not work.config.train.lora_rank and (changes := _least_changes(work, {"lora_rank": 16})):
        found.append(
            f"Train an adapter with {_overrides(work, changes)}, and about ten times the "
            "train.learning_rate."
        )
    return found or ["Choose a smaller model.name, or hardware with more memory."]


def _savings(work: Workload) -> Iterator[Changes]:
    """Ways to save memory that leave results as they are, the cheapest in time first."""
    train = work.config.train
    # None of these three works with DeepSpeed.
    can_shard = not (train.optimizer == "muon" or train.compile or work.quantised)
    if can_shard and work.hardware.ranks > 1:
        yield from ({"zero_stage": stage} for stage in (2, 3) if stage > train.zero_stage)
    yield {"gradient_checkpointing": True}
    yield {"micro_batch_tokens": min(train.micro_batch_tokens, train.max_length)}
    if can_shard and work.hardware.on_gpu:
        yield {"zero_stage": 3, "offload": "optimizer"}
        yield {"zero_stage": 3, "offload": "all"}
    yield {"offload": "none"}


def _least_changes(work: Workload, given: Changes, *, offload: bool = True) -> Changes | None:
    """`given` and as few savings as make the run fit, or None if all of them do not."""
    changes = dict(given)
    for saving in ({}, *_savings(work)):
        if offload or saving.get("offload", "none") == "none":
            changes |= saving
            if not shortfalls(_changed(work, changes), ADVICE_SHARE):
                break
    else:
        return None
    for key in ("micro_batch_tokens", "gradient_checkpointing"):
        fewer = {name: value for name, value in changes.items() if name != key}
        if not shortfalls(_changed(work, fewer), ADVICE_SHARE):
            changes = fewer
    return changes


def _more_gpus(work: Workload) -> str | None:
    hardware = work.hardware
    count = 2 ** hardware.ranks.bit_length()
    while hardware.on_gpu and count <= MOST_GPUS:
        nodes, each = max(count // GPUS_IN_A_NODE, 1), min(count, GPUS_IN_A_NODE)
        larger = replace(work, hardware=replace(hardware, nodes=nodes, ranks_per_node=each))
        if (changes := _least_changes(larger, {}, offload=False)) is not None:
            few = "One GPU is" if hardware.ranks == 1 else f"{hardware.ranks} GPUs are"
            verdict = f"{few} too few. " if is_hopeless(work) else ""
            overrides = f"cluster.nodes={nodes} cluster.gpus_per_node={each} "
            return (
                f"{verdict}Use {count} GPUs: {(overrides + _overrides(larger, changes)).strip()}."
            )
        count *= 2
    return None


def _changed(work: Workload, changes: Changes) -> Workload:
    return work.changed({f"train.{key}": value for key, value in changes.items()})


def _overrides(work: Workload, changes: Changes) -> str:
    text = " ".join(
        f"train.{key}={str(value).lower()}"
        for key, value in changes.items()
        if value != getattr(work.config.train, key)
    )
    if changes.get("offload", "none") != "none":
        text += (
            f" (this takes {_gib(estimate_memory(_changed(work, changes)).host)} of host memory)"
        )
    return text


def _gib(size: float) -> str:
    return f"{size / GIB:,.1f} GiB"
