"""All-gather and broadcast small Python values. Each function also works in a single process."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch.distributed as dist

from cruxtune.core.errors import CruxtuneError

T = TypeVar("T")


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def from_all_ranks(value: T) -> list[T]:
    """All-gather: every rank's `value`, in order of rank."""
    if world_size() == 1:
        return [value]
    values: list[Any] = [None] * world_size()
    dist.all_gather_object(values, value)
    return values


def from_first_rank(work: Callable[[], T]) -> T:
    """Call `work` on rank 0 alone, and broadcast its result or its `CruxtuneError`.

    Decisions that rest on files go through here, since nodes may see a file at different times.
    """
    if world_size() == 1:
        return work()
    outcome: list[Any] = [None, None]
    if rank() == 0:
        try:
            outcome[0] = work()
        except CruxtuneError as error:
            outcome[1] = error
    dist.broadcast_object_list(outcome, src=0)
    if outcome[1] is not None:
        raise outcome[1]
    result: T = outcome[0]
    return result
