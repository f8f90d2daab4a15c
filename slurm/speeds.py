"""Measure the speeds that `plan` needs, on all ranks at once, as training would load them."""

import os
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import distributed

from cruxtune.core.config.cluster import MeasuredConfig
from cruxtune.core.errors import CruxtuneError
from cruxtune.eval_hooks.training.collectives import from_all_ranks, rank, ranks_by_node
from cruxtune.train.checkpoint.checkpoints import writing

DISK_BLOCK_BYTES = 16 << 20
MOST_DISK_SECONDS = 20


@dataclass(frozen=True)
class Trial:
    """Large enough that the start of an operation counts for little."""

    device: str
    matrix_side: int
    tensor_bytes: int
    file_bytes: int
    repeats: int


ON_GPU = Trial("cuda", matrix_side=8192, tensor_bytes=1 << 30, file_bytes=2 << 30, repeats=20)
ON_CPU = Trial("cpu", matrix_side=1024, tensor_bytes=64 << 20, file_bytes=64 << 20, repeats=2)


def measure_speeds(folder: Path, *, on_gpu: bool, bf16: bool) -> MeasuredConfig:
    """Call this on every rank. `folder` lies on the disk of the checkpoints."""
    trial = ON_GPU if on_gpu else ON_CPU
    nodes = ranks_by_node()
    in_node = None
    if min(map(len, nodes)) > 1:
        group, _ = distributed.new_subgroups_by_enumeration(nodes)
        in_node = _all_gather(trial, group)
    speeds = {
        "matmul_tflops": _matmul(trial, torch.bfloat16 if bf16 else torch.float32) / 1e3,
        # Each byte is read once and written once.
        "memory_gb_per_s": 2 * _copy(trial, to_host=False),
        "node_link_gb_per_s": in_node,
        "network_gb_per_s": _all_gather(trial, None) if len(nodes) > 1 else None,
        "host_link_gb_per_s": _copy(trial, to_host=True) if on_gpu else None,
        "disk_gb_per_s": _disk(trial, folder / f"disk-{rank()}"),
    }
    return MeasuredConfig(**{name: float(f"{v / 1e9:.3g}") for name, v in speeds.items() if v})


def _seconds(trial: Trial, work: Callable[[], object]) -> float:
    """Of one call on the slowest rank. The first is not timed, since it sets things up."""
    finish = torch.cuda.synchronize if trial.device == "cuda" else torch.cpu.synchronize
    work()
    finish()
    distributed.barrier()
    start = time.perf_counter()
    for _ in range(trial.repeats):
        work()
    finish()
    return max(from_all_ranks(time.perf_counter() - start)) / trial.repeats


def _matmul(trial: Trial, dtype: torch.dtype) -> float:
    """Operations a second. A GPU multiplies zeros faster than it does real weights."""
    side = trial.matrix_side
    matrix = torch.randn(side, side, dtype=dtype, device=trial.device)
    return 2 * side**3 / _seconds(trial, lambda: matrix @ matrix)


def _copy(trial: Trial, *, to_host: bool) -> float:
    source = torch.ones(trial.tensor_bytes // 4, device=trial.device)
    target = torch.empty(len(source), pin_memory=True) if to_host else torch.empty_like(source)
    return trial.tensor_bytes / _seconds(trial, lambda: target.copy_(source))


def _all_gather(trial: Trial, group: "distributed.ProcessGroup | None") -> float:
    """The bytes a second that a rank receives."""
    members = distributed.get_world_size(group)
    length = trial.tensor_bytes // 4 // members
    share = torch.full((length,), float(distributed.get_rank(group)), device=trial.device)
    whole = share.new_empty(members * length)
    # The oldest supported torch lacks the new name of this function.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        seconds = _seconds(trial, lambda: distributed.all_gather_into_tensor(whole, share, group))
    senders = torch.arange(members, device=trial.device)[:, None]
    if not bool((whole.view(members, length) == senders).all()):
        raise CruxtuneError("An all-gather gave wrong values. Tell the site's administrators.")
    return share.nbytes * (members - 1) / seconds


def _disk(trial: Trial, file: Path) -> float:
    """The bytes a second of all ranks. They are random, since a file system may compress."""
    block, written = os.urandom(DISK_BLOCK_BYTES), 0
    distributed.barrier()
    start = time.perf_counter()
    with writing(file.parent), file.open("wb", buffering=0) as stream:
        while written < trial.file_bytes and time.perf_counter() - start < MOST_DISK_SECONDS:
            written += stream.write(block)
            # Often enough that the time is kept to, however much the system would hold back.
            if written % (16 * DISK_BLOCK_BYTES) == 0:
                os.fsync(stream.fileno())
        os.fsync(stream.fileno())
    sizes, seconds = zip(*from_all_ranks((written, time.perf_counter() - start)), strict=True)
    file.unlink()
    return float(sum(sizes) / max(seconds))
