"""All-gather and broadcast small Python values. Each function also works in a single process."""

import logging
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any, TypeVar

import torch.distributed as dist

from cruxtune.core.errors import CruxtuneError

log = logging.getLogger(__name__)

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


def from_each_rank(work: Callable[[], T]) -> list[T]:
    """Call `work` on every rank, and all-gather its results or raise its first `CruxtuneError`.

    Rank 0 logs the warnings of all, since in a run no other rank is heard.
    """
    if world_size() == 1:
        return [work()]
    with _warnings_held() as records:
        try:
            own: T | CruxtuneError = work()
        except CruxtuneError as error:
            own = error
    results = []
    for outcome, warnings in from_all_ranks((own, [record.getMessage() for record in records])):
        for warning in warnings if rank() == 0 else ():
            log.warning("%s", warning)
        if isinstance(outcome, CruxtuneError):
            raise outcome
        results.append(outcome)
    return results


@contextmanager
def _warnings_held() -> Iterator[list[logging.LogRecord]]:
    ours, held = logging.getLogger("cruxtune"), BufferingHandler(sys.maxsize)
    level, handlers, propagate = ours.level, ours.handlers, ours.propagate
    ours.setLevel(logging.WARNING)
    ours.handlers, ours.propagate = [held], False
    try:
        yield held.buffer
    finally:
        ours.setLevel(level)
        ours.handlers, ours.propagate = handlers, propagate


def ranks_by_node() -> list[list[int]]:
    """The ranks of each node, beginning with rank 0's."""
    nodes: dict[str, list[int]] = {}
    for number, host in enumerate(from_all_ranks(socket.gethostname())):
        nodes.setdefault(host, []).append(number)
    return list(nodes.values())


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
