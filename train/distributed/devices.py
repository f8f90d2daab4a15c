"""The GPUs, ranks and precision that a config gets on this machine."""

import ctypes
import os
import shlex
import socket
import sys

from cruxtune.core.config.cluster import ClusterConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import CruxtuneError

DRIVER_LIBRARY = "libcuda.so.1"
CUDA_12_INDEX = "https://download.pytorch.org/whl/cu126"


def visible_gpus() -> int:
    """Those that torch can use. Its own count includes those whose driver is too old for it."""
    import torch

    count = torch.cuda.device_count()
    return 0 if count and driver_mismatch() else count


def driver_cuda() -> tuple[int, int] | None:
    """The newest CUDA that this machine's NVIDIA driver runs, or None if it has no driver."""
    version = ctypes.c_int()
    try:
        failed = ctypes.CDLL(DRIVER_LIBRARY).cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return None
    return None if failed or not version else (version.value // 1000, version.value % 1000 // 10)


def driver_mismatch() -> str | None:
    """What is wrong and the fix, if the driver is too old. Only major versions must agree."""
    if not (driver := driver_cuda()):
        return None
    import torch

    built = torch.version.cuda
    if not built or driver[0] >= int(built.partition(".")[0]):
        return None
    fix = "Have the driver updated."
    if driver[0] == 12:
        build = f"torch=={torch.__version__.partition('+')[0]}+cu126"
        install = (
            f"{shlex.quote(sys.executable)} -m pip install {build} --index-url {CUDA_12_INDEX}"
        )
        fix = f"Install the build for CUDA 12: `{install}`"
    return (
        f"torch {torch.__version__} is built for CUDA {built}, but the NVIDIA driver of "
        f"{socket.gethostname()} runs only CUDA {driver[0]}.{driver[1]}. {fix}"
    )


def check_driver(cluster: ClusterConfig) -> None:
    """Refuse to pass over GPUs that are wanted, only because torch cannot use them."""
    if cluster.gpus_per_node == 0 or not (mismatch := driver_mismatch()):
        return
    import torch

    if cluster.gpus_per_node or torch.cuda.device_count():
        raise CruxtuneError(mismatch)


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
