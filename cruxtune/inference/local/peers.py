"""What a generator settles with other ranks: its prompts, its limits and each step's tokens."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist

from cruxtune.inference.local.budget import Budget
from cruxtune.inference.local.lockstep import Poll

T = TypeVar("T")


class Peers:
    """Those of a rank that runs the model by itself. It only joins their `poll` now and then."""

    def __init__(self, poll: Poll | None = None) -> None:
        self._poll = poll

    def pool(self, own: Sequence[T]) -> tuple[Sequence[T], range]:
        """All that this rank must work on, and the places of its `own` in that."""
        return own, range(len(own))

    def fit(self, budget: Budget) -> Budget:
        return budget

    def agree(self, chosen: list[list[int]]) -> list[list[int]]:
        """The tokens to go on with after a forward pass, given those that this rank chose."""
        if self._poll and self._poll.is_due():
            self._poll.vote(busy=True)
        return chosen


class TensorParallelPeers(Peers):
    """The ranks of `group` split one model, so they must make the very same forward passes.

    Each runs the same scheduler on all their prompts. `cache_share` is the most that one of them
    holds of a token's keys and values.
    """

    _poll: Poll

    def __init__(self, poll: Poll, group: dist.ProcessGroup, cache_share: float) -> None:
        super().__init__(poll)
        self._group, self._cache_share = group, cache_share

    def pool(self, own: Sequence[T]) -> tuple[Sequence[T], range]:
        shares = self._from_each(list(own))
        first = sum(map(len, shares[: dist.get_rank(self._group)]))
        return list(chain(*shares)), range(first, first + len(own))

    def fit(self, budget: Budget) -> Budget:
        least = min(self._from_each(budget.cached_tokens))
        # A graph would have to capture NCCL's all-reduces, which can hang beside other collectives.
        return replace(budget, cached_tokens=int(least / self._cache_share), cuda_graphs=False)

    def agree(self, chosen: list[list[int]]) -> list[list[int]]:
        """The first rank decides. Its clock is its own, and a GPU's sums may round differently."""
        message = torch.from_numpy(np.append(chosen, self._poll.is_due())).to(self._poll.device)
        dist.broadcast(message, dist.get_global_rank(self._group, 0), self._group)
        message = message.cpu()
        if message[-1]:
            self._poll.vote(busy=True)
        return message[:-1].view(len(chosen), -1).tolist()

    def _from_each(self, value: T) -> list[T]:
        values: list[Any] = [None] * dist.get_world_size(self._group)
        dist.all_gather_object(values, value, self._group)
        return values
