"""Join the other ranks in a process group."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import torch
from torch import distributed
from torch.distributed import TCPStore  # type: ignore[attr-defined]

from cruxtune.adapters.torch import set_default_group_timeout
from cruxtune.core.errors import CruxtuneError, InputError, PausedError
from cruxtune.core.files import read_json, write_json
from cruxtune.core.ranks import Ranks

TIMEOUT_VARIABLE = "CRUXTUNE_COLLECTIVE_TIMEOUT"


@contextmanager
def process_group(
    ranks: Ranks, *, on_gpu: bool, meeting_file: Path | None, host: str
) -> Iterator[None]:
    """Rendezvous at MASTER_ADDR, or at the `host` and port that rank 0 puts in `meeting_file`."""
    if distributed.is_initialized():
        yield
        return
    device = None
    local_rank = ranks.local_rank
    if on_gpu:
        # `srun --gpus-per-task` shows each rank its own GPU alone.
        local_rank %= torch.cuda.device_count()
        device = torch.device("cuda", local_rank)
        torch.cuda.set_device(device)
    # accelerate and DeepSpeed know only torchrun's names.
    os.environ.update(
        RANK=str(ranks.rank), LOCAL_RANK=str(local_rank), WORLD_SIZE=str(ranks.world_size)
    )
    store = None
    if meeting_file:
        store = _rendezvous(ranks, meeting_file, host)
        os.environ.update(MASTER_ADDR=store.host, MASTER_PORT=str(store.port))
    distributed.init_process_group(
        "nccl" if on_gpu else "gloo",
        store=store,
        rank=ranks.rank,
        world_size=ranks.world_size,
        timeout=_timeout(),
        device_id=device,
    )
    # DeepSpeed works in a group of its own, which would get NCCL's default of ten minutes.
    set_default_group_timeout(_timeout())
    distributed.barrier()
    if meeting_file and ranks.rank == 0:
        meeting_file.unlink()
    # It is not closed after a failure: that would wait for ranks that are waiting for this one.
    try:
        yield
    except PausedError:
        distributed.destroy_process_group()
        raise
    distributed.destroy_process_group()


def _timeout() -> timedelta:
    """How long a rank waits for one that is encoding, loading, scoring or saving."""
    seconds = os.environ.get(TIMEOUT_VARIABLE) or "3600"
    if not seconds.isdecimal() or not int(seconds):
        raise InputError(f"{TIMEOUT_VARIABLE} is '{seconds}'. Set it to a number of seconds.")
    return timedelta(seconds=int(seconds))


def _rendezvous(ranks: Ranks, meeting_file: Path, host: str) -> TCPStore:
    """Rank 0 listens on a port that the system chooses, so that jobs on one node never collide."""
    if ranks.rank == 0:
        store = TCPStore(
            host, 0, ranks.world_size, is_master=True, timeout=_timeout(), wait_for_workers=False
        )
        write_json(meeting_file, [host, store.port])
        return store
    deadline = time.monotonic() + _timeout().total_seconds()
    while not meeting_file.exists():
        if time.monotonic() > deadline:
            raise CruxtuneError(f"Rank 0 never wrote {meeting_file}. All nodes must share --out.")
        time.sleep(0.1)
    host, port = read_json(meeting_file)
    return TCPStore(host, port, ranks.world_size, timeout=_timeout())
