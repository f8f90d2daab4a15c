"""The hardware that training is spread over."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from cruxtune.core.config.section import Section


class ClusterConfig(Section):
    nodes: PositiveInt = 1
    gpus_per_node: NonNegativeInt | None = None
    """None takes the GPUs that this machine shows; 0 trains on the CPU."""
    cpu_ranks: PositiveInt = 1
    """Ranks on each node when training on the CPU."""
    gpu_memory_gib: PositiveFloat | None = None
    """What `plan` checks against. None asks this machine's GPU."""
    host_memory_gib: PositiveFloat | None = None
    """Memory of one node, which `plan` checks offloading against."""
