"""Whether the nodes have the host memory for a copy of a checkpoint."""

import math
import socket
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import psutil

from cruxtune.core.config.cluster import ClusterConfig
from cruxtune.core.host_memory import free_bytes, slurm_grant
from cruxtune.train.checkpoint.checkpoints import BACKGROUND_SHARE

_GIB = 2**30


class RankMemory(NamedTuple):
    """In bytes. `free` and `granted` are shared by all the ranks of the node."""

    node: str
    wanted: int
    used: int
    free: int
    granted: float


def rank_memory(wanted: int, cluster: ClusterConfig) -> RankMemory:
    """That of this process, which would copy `wanted` bytes."""
    limits = ((cluster.host_memory_gib or 0) * _GIB, slurm_grant())
    granted = min(filter(None, limits), default=math.inf)
    used = psutil.Process().memory_info().rss
    return RankMemory(socket.gethostname(), wanted, used, free_bytes(), granted)


def lack_of_memory(ranks: Iterable[RankMemory]) -> str | None:
    """Why some node cannot hold the copies of all its ranks, or None if every node can."""
    nodes = defaultdict(list)
    for rank in ranks:
        nodes[rank.node].append(rank)
    for node, own in nodes.items():
        needed = sum(rank.wanted for rank in own) / BACKGROUND_SHARE
        used = sum(rank.used for rank in own)
        free = max(min(min(rank.free, rank.granted - used) for rank in own), 0)
        if needed > free:
            return (
                f"writing it in the background needs {needed / _GIB:.3g} GiB of free host memory "
                f"on {node}, which has {free / _GIB:.3g} GiB"
            )
    return None
