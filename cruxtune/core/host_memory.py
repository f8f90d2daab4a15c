"""How much more host memory this process can take before it is swapped out or killed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_CONTROLLERS = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}
"""For cgroups v2 and v1: the files of the limit and the use, and the page cache in the latter."""


def free_bytes(root: Path = Path("/")) -> int:
    """The least of the available RAM and of what each cgroup around this process has left."""
    return min([psutil.virtual_memory().available, *_left_in_cgroups(root)])


def slurm_grant() -> int | None:
    """The bytes that this job may use on this node. Some sites enforce that without cgroups."""
    for amount, count in (
        ("SLURM_MEM_PER_NODE", None),
        ("SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE"),
        ("SLURM_MEM_PER_GPU", "SLURM_GPUS_ON_NODE"),
    ):
        with suppress(KeyError, ValueError):
            mebibytes = int(os.environ[amount]) * (int(os.environ[count]) if count else 1)
            return mebibytes * 2**20 or None  # 0 asks for all that the node has.
    return None


def _left_in_cgroups(root: Path) -> Iterator[int]:
    """SLURM limits the job, which is some levels above the cgroup of its task."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controller, path in (line.split(":", 2) for line in lines):
        if controller not in _CONTROLLERS:
            continue
        limit, usage, cache = _CONTROLLERS[controller]
        own = Path(path.lstrip("/"))
        for level in (own, *own.parents):
            group = root / "sys/fs/cgroup" / controller / level
            # A container sees only its own level, and "max" stands for no limit.
            with suppress(OSError, ValueError):
                left = int((group / limit).read_text()) - int((group / usage).read_text())
                counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                yield left + sum(int(counts.get(name, 0)) for name in cache)
