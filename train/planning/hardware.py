"""The hardware that a plan is made for: what a config describes, or what is really here."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cruxtune.core.config.cluster import ClusterConfig
from cruxtune.core.gpus import Gpu, find_gpu
from cruxtune.core.ranks import launched_ranks
from cruxtune.sandbox.pool import available_cores
from cruxtune.train.distributed.devices import gpus_per_node, visible_gpus

GIB = 2**30
USUAL_GPU_GIB = 80
"""Assumed of a GPU that is not here, if the config gives neither its memory nor a known type."""


@dataclass(frozen=True)
class Hardware:
    nodes: int
    ranks_per_node: int
    gpu_bytes: float | None
    """Of one GPU. None means that the ranks train on the CPU."""
    host_bytes: float | None
    """Of one node, if it is known."""
    cores: int
    """Of one node."""
    gpu_name: str | None = None

    @property
    def gpu(self) -> Gpu | None:
        return find_gpu(self.gpu_name)

    @property
    def ranks(self) -> int:
        return self.nodes * self.ranks_per_node

    @property
    def on_gpu(self) -> bool:
        return self.gpu_bytes is not None

    def __str__(self) -> str:
        kind = "GPU" if self.on_gpu else "CPU rank"
        text = f"{self.ranks_per_node} {kind}{'s' * (self.ranks_per_node > 1)}"
        if self.gpu_bytes is not None:
            text += f" of {self.gpu_bytes / GIB:.0f} GiB"
        return f"{self.nodes} nodes, each with {text}" if self.nodes > 1 else text


def stated_gpu_gib(cluster: ClusterConfig) -> float | None:
    """A GPU's memory, as the config gives it or as a known type implies."""
    known = find_gpu(cluster.gpu_type)
    return cluster.gpu_memory_gib or (known.memory_gib if known else None)


def described_hardware(cluster: ClusterConfig) -> Hardware:
    """What `cluster` says, with this machine filling in what it leaves open."""
    gpus = gpus_per_node(cluster)
    here = cluster.nodes == 1 and not cluster.gpus_per_node
    gib = stated_gpu_gib(cluster) or 0
    if cluster.gpus_per_node is None and gib and not gpus:
        gpus, here = 1, False
    host = cluster.host_memory_gib * GIB if cluster.host_memory_gib else None
    gpu = name = None
    if gpus:
        gpu = gib * GIB or _gpu_bytes() or USUAL_GPU_GIB * GIB
        name = cluster.gpu_type or (None if gib else _gpu_name())
    return Hardware(
        nodes=cluster.nodes,
        ranks_per_node=gpus or cluster.cpu_ranks,
        gpu_bytes=gpu,
        host_bytes=host or (_host_bytes() if here else None),
        cores=available_cores(),
        gpu_name=name,
    )


def present_hardware(cluster: ClusterConfig) -> Hardware:
    """What a run started from this process would get, whatever sizes `cluster` claims."""
    gpus = min(gpus_per_node(cluster), visible_gpus())
    per_node, nodes = gpus or cluster.cpu_ranks, 1
    if launched := launched_ranks():
        # torchrun tells how its ranks are spread. Under srun, each may see only its own GPU.
        local = int(os.environ.get("LOCAL_WORLD_SIZE", 0))
        spread = launched.world_size // local if local else os.environ.get("SLURM_STEP_NUM_NODES")
        nodes = max(1, min(int(spread or cluster.nodes), launched.world_size))
        per_node = launched.world_size // nodes
    return Hardware(
        nodes=nodes,
        ranks_per_node=per_node,
        gpu_bytes=_gpu_bytes() if gpus else None,
        host_bytes=_host_bytes(),
        cores=available_cores(),
    )


def _gpu_bytes() -> int | None:
    import torch

    sizes = (torch.cuda.get_device_properties(gpu).total_memory for gpu in range(visible_gpus()))
    return min(sizes, default=None)


def _gpu_name() -> str | None:
    import torch

    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


def _host_bytes() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    # A container's limit. The file says "max" where there is none.
    with suppress(OSError, ValueError):
        return min(physical, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return physical
