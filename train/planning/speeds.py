"""How fast the hardware works: as measured, else by its kind of GPU, else in round figures."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cruxtune.train.planning.generation import Rates
from cruxtune.train.planning.workload import Workload

GPU_FLOPS = {True: 125e12, False: 15e12}
"""In bf16 and in fp32, for a GPU of unknown kind. Like its other figures, they are an A100's."""
CORE_FLOPS = 35e9
# All in bytes a second.
GPU_MEMORY_SPEED = 1.5e12
HOST_MEMORY_SPEED = 20e9
LINK_SPEED_IN_NODE = 150e9
LINK_SPEED_BETWEEN_NODES = 50e9
OFFLOAD_SPEED = 20e9
DISK_SPEED = 1e9

# The shares of a data sheet's figures that a run gets. They give the figures above for an A100.
PEAK_SHARE = {True: 0.4, False: 0.75}
MEMORY_SHARE = 0.75
LINK_SHARE = 0.25
MATMUL_SHARE = 0.5
"""Of the measured rate of one large matrix product, what a whole model reaches."""


@dataclass(frozen=True)
class Speeds(Rates):
    disk: float
    """Of all ranks together, to write or to read."""


def find_speeds(work: Workload) -> Speeds:
    usual, measured = _usual_speeds(work), work.config.cluster.measured
    given = {
        "flops": measured.matmul_tflops and measured.matmul_tflops * 1e3 * MATMUL_SHARE,
        "memory": measured.memory_gb_per_s,
        "link_in_node": measured.node_link_gb_per_s,
        "link_between_nodes": measured.network_gb_per_s,
        "offload": measured.host_link_gb_per_s,
        "disk": measured.disk_gb_per_s,
    }
    speeds = replace(usual, **{name: giga * 1e9 for name, giga in given.items() if giga})
    if measured.network_gb_per_s or work.hardware.ranks_per_node == 1:
        return speeds
    # A ring over several nodes also runs through the links within each.
    return replace(speeds, link_between_nodes=min(speeds.link_between_nodes, speeds.link_in_node))


def _usual_speeds(work: Workload) -> Speeds:
    hardware = work.hardware
    if not hardware.on_gpu:
        flops = CORE_FLOPS * hardware.cores / hardware.ranks_per_node
        memory = link = HOST_MEMORY_SPEED
        return Speeds(flops, memory, link, link, OFFLOAD_SPEED, DISK_SPEED)
    flops, memory, link = GPU_FLOPS[work.bf16], GPU_MEMORY_SPEED, LINK_SPEED_IN_NODE
    if gpu := hardware.gpu:
        flops = PEAK_SHARE[work.bf16] * gpu.peak_flops(bf16=work.bf16)
        memory = MEMORY_SHARE * gpu.memory_gb_per_s * 1e9
        link = LINK_SHARE * gpu.link_gb_per_s * 1e9
    return Speeds(flops, memory, link, LINK_SPEED_BETWEEN_NODES, OFFLOAD_SPEED, DISK_SPEED)


def sending_seconds(work: Workload, size: float) -> float:
    """To all-gather or reduce-scatter `size` bytes over all ranks."""
    hardware, speeds = work.hardware, find_speeds(work)
    speed = speeds.link_between_nodes if hardware.nodes > 1 else speeds.link_in_node
    return size * (1 - 1 / hardware.ranks) / speed


def speed_assumption(work: Workload) -> str:
    """Each figure that the times rest on, and where it comes from."""
    sentence = f"Times are rough: {'; '.join(_figures(work))}."
    if work.hardware.on_gpu and work.config.cluster.measured.disk_gb_per_s is None:
        sentence += " `cruxtune submit --smoke` measures your own."
    return sentence


def _figures(work: Workload) -> Iterator[str]:
    hardware, speeds, measured = work.hardware, find_speeds(work), work.config.cluster.measured
    if hardware.on_gpu:
        rate = f"{speeds.flops / 1e12:,.0f} TFLOP/s a GPU"
    else:
        rate = f"{speeds.flops / 1e9:,.0f} GFLOP/s a rank"
    if measured.matmul_tflops:
        yield f"{rate}, {MATMUL_SHARE:.0%} of a measured matrix product"
    elif not hardware.on_gpu:
        yield f"{rate}, with {hardware.cores} core{'s' * (hardware.cores > 1)} in all"
    elif hardware.gpu:
        yield f"{rate}, {PEAK_SHARE[work.bf16]:.0%} of the peak of the {hardware.gpu.name}"
    elif hardware.gpu_name:
        yield f"{rate}, as on an A100, since the speed of the {hardware.gpu_name} is not known"
    else:
        yield f"{rate}, as on an A100"
    if hardware.ranks_per_node > 1:
        yield _rate(speeds.link_in_node, "within a node", measured.node_link_gb_per_s)
    if hardware.nodes > 1:
        yield _rate(speeds.link_between_nodes, "between nodes", measured.network_gb_per_s)
    yield _rate(speeds.disk, "to disk", measured.disk_gb_per_s)


def _rate(speed: float, where: str, measured: float | None) -> str:
    return f"{speed / 1e9:.3g} GB/s {where}{', as measured' * bool(measured)}"
