"""Start training: in this process, in ranks that it spawns, or as a rank of torchrun or srun."""

import logging
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from cruxtune.core.config.tree import Config
from cruxtune.core.errors import CruxtuneError, InputError, PausedError
from cruxtune.core.files import read_json, write_json
from cruxtune.core.ranks import Ranks, launched_ranks
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.eval_hooks.training.stopwatch import recording_time
from cruxtune.sandbox.pool import available_cores
from cruxtune.train.distributed.devices import (
    check_driver,
    declare_device,
    gpus_per_node,
    ranks_per_node,
    visible_gpus,
)

LOOPBACK = "127.0.0.1"
INTERRUPTED = 130
"""The exit status of a rank that Ctrl-C stopped."""
SECONDS_TO_FOLLOW = 15
"""Once one rank has stopped on request, how long the others have to close their logs."""


def train(config: Config, folder: RunFolder) -> None:
    """Fine-tune on `folder.train_samples`, evaluating on the way; or carry on doing so."""
    ranks = launched_ranks()
    check_devices(config)
    with redirect_stdout(sys.stderr):  # The libraries print their notices among our results.
        if ranks:
            one_node = os.environ.get("SLURM_STEP_NUM_NODES") == "1"
            host = LOOPBACK if one_node else socket.gethostname()
            train_as_rank(config, folder, ranks, _meeting_file(folder), host)
        elif ranks_per_node(config.cluster) > 1 or config.train.zero_stage:
            # DeepSpeed needs a process group even alone, which is not left in the caller's process.
            _launch_ranks(config, folder)
        else:
            _choose_device(config)
            with recording_time(folder):
                from cruxtune.train.stage import train_rank

                train_rank(config, folder)


def check_devices(config: Config) -> None:
    """Refuse a cluster that this process is no part of and cannot start."""
    cluster, launched = config.cluster, launched_ranks() is not None
    if cluster.nodes > 1 and not launched:
        raise InputError(
            f"cluster.nodes is {cluster.nodes}, but this command starts ranks on one node only. "
            "Use `cruxtune submit`, start `cruxtune run` on every node with torchrun or srun, or "
            "set cluster.nodes=1."
        )
    wanted = cluster.gpus_per_node
    check_driver(cluster)
    if wanted and visible_gpus() < (1 if launched else wanted):
        raise InputError(
            f"cluster.gpus_per_node is {wanted}, but torch sees {visible_gpus()} here. "
            f"Set cluster.gpus_per_node={visible_gpus()}, or run `cruxtune doctor`."
        )


def train_as_rank(
    config: Config,
    folder: RunFolder,
    ranks: Ranks,
    meeting_file: Path | None,
    host: str,
) -> None:
    """Join the other ranks as `process_group` describes, and train. Only rank 0 logs."""
    on_gpu = _choose_device(config)
    if ranks.rank:
        logging.getLogger("cruxtune").setLevel(logging.ERROR)

    with recording_time(None if ranks.rank else folder):
        from cruxtune.train.distributed.process_group import process_group
        from cruxtune.train.stage import train_rank

        with process_group(ranks, on_gpu=on_gpu, meeting_file=meeting_file, host=host):
            train_rank(config, folder)


def _choose_device(config: Config) -> bool:
    """Whether to train on a GPU. Call it before importing the libraries."""
    on_gpu = bool(gpus_per_node(config.cluster))
    declare_device(on_gpu=on_gpu)
    return on_gpu


def _meeting_file(folder: RunFolder) -> Path | None:
    """Plain srun gives its tasks no rendezvous address. The name is new for each of its starts."""
    if "MASTER_ADDR" in os.environ and "MASTER_PORT" in os.environ:
        return None
    if "SLURM_JOB_ID" not in os.environ:
        raise InputError(
            "RANK and WORLD_SIZE are set, but not MASTER_ADDR and MASTER_PORT. Set those too, or "
            "unset RANK to have `cruxtune run` start the ranks."
        )
    names = ("SLURM_JOB_ID", "SLURM_RESTART_COUNT", "SLURM_STEP_ID")
    return folder.train / f".address-{'-'.join(os.environ.get(name, '0') for name in names)}"


def _launch_ranks(config: Config, folder: RunFolder) -> None:
    count = ranks_per_node(config.cluster)
    environment = {
        "OMP_NUM_THREADS": str(max(available_cores() // count, 1)),
        "GLOO_SOCKET_IFNAME": "lo",
        **os.environ,
        "WORLD_SIZE": str(count),
        "LOCAL_WORLD_SIZE": str(count),
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
    }
    with tempfile.TemporaryDirectory(prefix="cruxtune-ranks-") as scratch:
        job = {
            "config": config.model_dump(mode="json"),
            "folder": str(folder.root),
            "log_level": logging.getLogger("cruxtune").getEffectiveLevel(),
            "launcher": os.getpid(),
        }
        write_json(Path(scratch, "job.json"), job)
        processes: list[subprocess.Popen[bytes]] = []
        try:
            for rank in range(count):
                # Outside the terminal's process group, a rank gets Ctrl-C once: from here.
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "cruxtune.train.distributed.rank", scratch],
                    env={**environment, "RANK": str(rank), "LOCAL_RANK": str(rank)},
                    stdin=subprocess.DEVNULL,
                    stdout=sys.__stderr__,
                    process_group=0,
                )
                processes.append(process)
            statuses = _wait(processes)
        finally:
            for process in processes:
                process.kill()
                process.wait()
        _raise_failure(statuses, Path(scratch))


def _wait(processes: Sequence[subprocess.Popen[bytes]]) -> list[int | None]:
    """The ranks' statuses once all have ended or one has failed. Ctrl-C is passed on to them."""
    try:
        return _poll(processes)
    except KeyboardInterrupt:
        for process in processes:
            process.send_signal(signal.SIGINT)
        statuses = _poll(processes)
        # A rank that was still starting up dies of the signal itself.
        if -signal.SIGINT in statuses or not any(statuses):
            raise
        return statuses


def _poll(processes: Sequence[subprocess.Popen[bytes]]) -> list[int | None]:
    deadline = None
    while None in (statuses := [process.poll() for process in processes]):
        if any(statuses):
            orderly = INTERRUPTED in statuses or PausedError.exit_status in statuses
            deadline = deadline or time.monotonic() + (SECONDS_TO_FOLLOW if orderly else 0)
            if time.monotonic() >= deadline:
                break
        time.sleep(0.1)
    return statuses


def _raise_failure(statuses: Sequence[int | None], scratch: Path) -> None:
    """Report the first cause alone: when one rank fails, the others fail for want of it."""
    if INTERRUPTED in statuses:
        raise KeyboardInterrupt
    for rank, status in enumerate(statuses):
        if status and status < 0:
            hint = ", as happens when memory runs out" if -status == signal.SIGKILL else ""
            raise CruxtuneError(
                f"Rank {rank} was ended by signal {-status}{hint}. Run the same command again to "
                "carry on from the last checkpoint."
            )
    if failures := [read_json(path) for path in scratch.glob("failure-*.json")]:
        first = min(failures, key=lambda failure: failure["time"])
        kinds = {kind.exit_status: kind for kind in (CruxtuneError, InputError, PausedError)}
        raise kinds[first["status"]](first["message"])
    if any(statuses):
        raise CruxtuneError(f"A rank failed with the output above. Exit statuses: {statuses}.")
