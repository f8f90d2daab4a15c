"""This process's place among the ranks that torchrun or srun started."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    local_rank: int = 0
    world_size: int = 1


def launched_ranks() -> Ranks | None:
    """The ranks that a launcher gave this process, or None if it was started by itself."""
    for names in (
        ("RANK", "LOCAL_RANK", "WORLD_SIZE"),
        ("SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP_NUM_TASKS"),
    ):
        if all(name in os.environ for name in names):
            ranks = Ranks(*(int(os.environ[name]) for name in names))
            # A shell from `srun --pty` is one task, and what it starts may launch its own ranks.
            return ranks if names[0] == "RANK" or ranks.world_size > 1 else None
    return None
