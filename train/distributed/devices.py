"""The GPUs, ranks and precision that a config gets on this machine."""

import os

from cruxtune.core.config.cluster import ClusterConfig
from cruxtune.core.config.tree import Config


def visible_gpus() -> int:
    import torch

    return torch.cuda.device_count()


def gpus_per_node(cluster: ClusterConfig) -> int:
    return visible_gpus() if cluster.gpus_per_node is None else cluster.gpus_per_node


def ranks_per_node(cluster: ClusterConfig) -> int:
    return gpus_per_node(cluster) or cluster.cpu_ranks


def declare_device(*, on_gpu: bool) -> None:
    """Call this before anything imports DeepSpeed, which would guess, and warn on stdout."""
    os.environ["DS_ACCELERATOR"] = "cuda" if on_gpu else "cpu"


def uses_bf16(config: Config) -> bool:
    """Whether `train.precision` comes to bf16. GPUs that are not here are taken to have it."""
    import torch

    if config.train.precision != "auto":
        return config.train.precision == "bf16"
    if not gpus_per_node(config.cluster):
        return False
    return not visible_gpus() or torch.cuda.is_bf16_supported(including_emulation=False)
