"""Try the training nodes for a few minutes: devices, sandbox, speeds and a tiny run."""

import logging
import shutil
import socket
from collections.abc import Sequence
from math import ceil, floor
from pathlib import Path

import torch

from cruxtune.core.config.cluster import ClusterConfig, parse_time
from cruxtune.core.config.load import load_config
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import CruxtuneError
from cruxtune.core.ranks import Ranks, launched_ranks
from cruxtune.core.run_folder.stages import has_ended
from cruxtune.eval_hooks.training.collectives import from_all_ranks, from_first_rank
from cruxtune.sandbox import guest
from cruxtune.sandbox.pool import Sandbox
from cruxtune.slurm.folder import JobFolder
from cruxtune.slurm.measured import write_measured
from cruxtune.slurm.rehearsal import rehearse
from cruxtune.slurm.speeds import measure_speeds
from cruxtune.slurm.timing import time_training
from cruxtune.train.distributed.devices import declare_device, uses_bf16
from cruxtune.train.distributed.launch import check_devices
from cruxtune.train.distributed.process_group import process_group
from cruxtune.train.planning.allocation import MARGIN
from cruxtune.train.planning.hardware import GIB, stated_gpu_gib
from cruxtune.train.planning.plan import plan

log = logging.getLogger(__name__)

LEAST_MEMORY_SHARE = 0.9
"""A GPU has a little less memory than its name says."""


def smoke(folder: JobFolder, scratch: Path) -> None:
    """Call this on every rank. `scratch` is a new folder that all of them see."""
    unfinished = [run for run in folder.runs if not has_ended(run.train)]
    configs = [load_config(run.config) for run in unfinished or folder.runs]
    config, site = configs[0], configs[0].cluster
    ranks, on_gpu = launched_ranks() or Ranks(), bool(site.gpus_per_node)
    check_devices(config)
    declare_device(on_gpu=on_gpu)
    say = log.info if ranks.rank == 0 else log.debug
    meeting_file, host = scratch / "address.json", socket.gethostname()
    with process_group(ranks, on_gpu=on_gpu, meeting_file=meeting_file, host=host):
        for line in from_all_ranks(f"{_device(site)}, sandbox {check_sandbox(configs)}"):
            say("%s", line)
        site = _measure(config, scratch)
        for name, speed in site.measured.model_dump(exclude_none=True).items():
            say("%s: %g", name, speed)
        from_first_rank(lambda: write_measured(site, folder))
        say("To plan with these figures, give `cruxtune plan` --cluster %s", folder.measured)
        say("Training a tiny model of random weights, whose answers will be nonsense.")
        rehearse(config, scratch)
        say(
            "A tiny model was trained under ZeRO-%d, evaluated, saved and restored.",
            config.train.zero_stage,
        )
    if ranks.rank == 0:
        shutil.rmtree(scratch, ignore_errors=True)
        if unfinished:
            check_time_to_stop([c.model_copy(update={"cluster": site}) for c in configs], folder)


def check_sandbox(configs: Sequence[Config]) -> str:
    """Return this node's level, if it is enough for all the runs."""
    with Sandbox(1) as sandbox:
        (outcome,) = sandbox.map(guest.evaluate, [{"code": "", "expression": "6 * 7"}])
        if outcome.value != "42":
            raise CruxtuneError(f"The sandbox cannot run a program here: {outcome.detail}")
        if sandbox.level != "full" and any(config.eval.code.benchmarks for config in configs):
            raise CruxtuneError(
                f"eval.code.benchmarks needs the sandbox's full level, and {socket.gethostname()} "
                f"has only the {sandbox.level} one. Choose nodes with Linux 5.13 or later and with "
                "Landlock and seccomp enabled, or leave those benchmarks out."
            )
        return sandbox.level


def check_time_to_stop(configs: Sequence[Config], folder: JobFolder) -> None:
    """The queued training job got its warning before the speeds were known."""
    site = configs[0].cluster
    timing = time_training([plan(config) for config in configs], site)
    warning = int((folder.option("train", "signal") or "@0").rpartition("@")[2])
    ends_in_time = MARGIN * timing.total < (parse_time(site.time_limit or "") or 0)
    if timing.stop > warning and not (site.stop_warning or ends_in_time):
        raise CruxtuneError(
            f"At the measured speeds, training may need {ceil(timing.stop / 60)} minutes to stop "
            f"and save, but its job would get {warning // 60}. Submit again without --smoke: the "
            "new job will allow for these speeds."
        )


def _device(site: ClusterConfig) -> str:
    host = socket.gethostname()
    if not site.gpus_per_node:
        return f"{host}: CPU"
    gpu = torch.cuda.get_device_properties(torch.cuda.current_device())
    found = f"{gpu.name}, {gpu.total_memory / GIB:.0f} GiB"
    planned = stated_gpu_gib(site) or 0
    if gpu.total_memory < LEAST_MEMORY_SHARE * planned * GIB:
        raise CruxtuneError(
            f"{host} has {found}, but the run was planned for {planned:.0f} GiB. "
            "Correct cluster.gpu_type or cluster.gpu_memory_gib."
        )
    return f"{host}: {found}"


def _measure(config: Config, scratch: Path) -> ClusterConfig:
    """The config's cluster as it turns out to be."""
    on_gpu = bool(config.cluster.gpus_per_node)
    speeds = measure_speeds(scratch, on_gpu=on_gpu, bf16=uses_bf16(config))
    found: dict[str, object] = {"measured": speeds}
    if on_gpu:
        own = torch.cuda.get_device_properties(torch.cuda.current_device()).total_memory
        found["gpu_memory_gib"] = floor(10 * min(from_all_ranks(own)) / GIB) / 10
    return config.cluster.model_copy(update=found)
