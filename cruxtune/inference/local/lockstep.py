"""Keep ranks at the same number of forward calls, which a model sharded under ZeRO-3 needs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.distributed as dist
from transformers import PreTrainedModel

from cruxtune.inference.local.attention import input_device


@contextmanager
def in_lockstep(model: PreTrainedModel) -> Iterator[None]:
    """After the block, serve this rank's shard with idle calls until no other rank is at work."""
    device = input_device(model)

    def anyone_busy(busy: bool) -> bool:
        flag = torch.tensor(int(busy), device=device)
        dist.all_reduce(flag, op=dist.ReduceOp.MAX)
        return bool(flag)

    def announce(*_: object) -> None:
        anyone_busy(True)

    # First among the hooks, so that every rank votes before DeepSpeed's own gather anything.
    with model.register_forward_pre_hook(announce, prepend=True):
        yield
    with torch.no_grad():
        while anyone_busy(False):
            model(input_ids=torch.zeros((1, 1), dtype=torch.long, device=device), use_cache=False)
