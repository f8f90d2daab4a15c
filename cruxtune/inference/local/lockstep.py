"""Keep ranks together while they generate, so that all of them stop, or finish, at once."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
import torch.distributed as dist
from transformers import PreTrainedModel

from cruxtune.core.errors import StopRequestedError

SECONDS_BETWEEN_VOTES = 5.0
"""A vote waits for the slowest rank's forward pass, so it should be far rarer than those."""


class Poll:
    """Asks all ranks whether any is still generating, and whether any has been told to stop."""

    def __init__(self, device: torch.device, should_stop: Callable[[], bool]) -> None:
        self.device = device
        self._should_stop = should_stop
        self._last_vote = time.monotonic()

    def is_due(self) -> bool:
        return time.monotonic() - self._last_vote >= SECONDS_BETWEEN_VOTES

    def vote(self, *, busy: bool) -> bool:
        """Whether any rank is busy. If any should stop, all raise `StopRequestedError`."""
        votes = torch.tensor([busy, self._should_stop()], dtype=torch.int32, device=self.device)
        if dist.is_initialized():
            dist.all_reduce(votes, op=dist.ReduceOp.MAX)
        anyone_busy, stop = votes.tolist()
        self._last_vote = time.monotonic()
        if stop:
            raise StopRequestedError
        return bool(anyone_busy)

    @contextmanager
    def finishing_together(self) -> Iterator[None]:
        """After the block, go on voting until every other rank has finished too."""
        yield
        while self.vote(busy=False):
            pass


@contextmanager
def in_lockstep(model: PreTrainedModel, poll: Poll) -> Iterator[None]:
    """After the block, run dummy forward passes until every other rank has finished too.

    Each pass of a model that ZeRO-3 shards all-gathers its weights, which takes every rank.
    """

    def announce(*_: object) -> None:
        poll.vote(busy=True)

    # First among the hooks, so that every rank votes before DeepSpeed's start an all-gather.
    with model.register_forward_pre_hook(announce, prepend=True):
        yield
    dummy = torch.zeros((1, 1), dtype=torch.long, device=poll.device)
    with torch.no_grad():
        while poll.vote(busy=False):
            model(input_ids=dummy, use_cache=False)
