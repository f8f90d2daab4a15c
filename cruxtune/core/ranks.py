"""This process's place among the ranks that torchrun or srun started."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cruxtune.core.errors import CruxtuneError

_FAILED = ".rank-0-failed"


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


@contextmanager
def leading(folder: Path) -> Iterator[None]:
    """Tell waiting ranks if this block fails, since srun, unlike torchrun, leaves them running."""
    try:
        yield
    except BaseException:
        if launched_ranks() and "RANK" not in os.environ:
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                (folder / _FAILED).write_text(_launch_id())
        raise


def wait_for_leader(folder: Path, ready: Callable[[], bool]) -> None:
    while not ready():
        with suppress(FileNotFoundError):
            if "RANK" not in os.environ and (folder / _FAILED).read_text() == _launch_id():
                raise CruxtuneError("Rank 0 stopped before training. Its message says why.")
        time.sleep(0.5)


def _launch_id() -> str:
    names = ("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT")
    return ".".join(os.environ.get(name, "") for name in names)
