"""Choose how weights that ZeRO-3 has sharded are laid out to generate. A plan asks here too."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from cruxtune.core.config.evaluation import GATHER_SHARE, EvalConfig
from cruxtune.core.errors import InputError

ROOMY_SHARE = 0.5
"""A part of the weights that takes at most this much free memory leaves room for full batches."""


@dataclass(frozen=True)
class Weights:
    """Of one whole copy of a model, in bytes."""

    total: float
    splittable: float
    """What tensor parallelism divides among ranks. Each of them holds all the rest."""
    key_value_heads: int

    def share(self, ranks: int) -> float:
        """The most that one of `ranks` gets of what is divided. A head is never cut."""
        return math.ceil(self.key_value_heads / ranks) / self.key_value_heads

    def held(self, ranks: int) -> float:
        return self.total - self.splittable * (1 - self.share(ranks))


def ranks_per_copy(
    config: EvalConfig, weights: Weights, free_bytes: float, nodes: Collection[int]
) -> int | None:
    """How many ranks share one copy of the weights. None leaves them sharded.

    `free_bytes` is the least that any rank has, and `nodes` has each node's number of ranks.
    """
    most = weights.key_value_heads if weights.splittable else 1
    if config.gather is not None:
        return 1 if config.gather else None
    if config.tensor_parallel:
        _check_split(config.tensor_parallel, most, sum(nodes))
        return config.tensor_parallel
    if weights.total <= GATHER_SHARE * free_bytes:
        return 1
    sizes = [size for size in range(2, most + 1) if math.gcd(*nodes) % size == 0]
    # The fewer ranks share a copy, the less they have to tell one another.
    roomy = [size for size in sizes if weights.held(size) <= ROOMY_SHARE * free_bytes]
    fitting = [size for size in sizes if weights.held(size) <= GATHER_SHARE * free_bytes]
    return min(roomy) if roomy else max(fitting, default=None)


def _check_split(wanted: int, most: int, ranks: int) -> None:
    if most == 1:
        reason = "this model cannot be split by tensor (docs/hooks.md lists those that can)"
    elif wanted > most:
        reason = f"the model has only {most} key-value heads to share out"
    elif ranks % wanted:
        reason = f"that does not divide the number of ranks, {ranks}"
    else:
        return
    raise InputError(
        f"eval.tensor_parallel is {wanted}, but {reason}. Set eval.tensor_parallel=null to have "
        "the layout chosen."
    )
