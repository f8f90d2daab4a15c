"""Make all ranks run equally many forward passes while a model sharded by ZeRO-3 generates.

Each forward pass all-gathers the weights, so a rank that stopped early would hang the others.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.distributed as dist
from transformers import PreTrainedModel

from cruxtune.inference.local.attention import input_device


@contextmanager
def in_lockstep(model: PreTrainedModel) -> Iterator[None]:
    """After the block, run dummy forward passes until every other rank has finished too."""
    device = input_device(model)

    def anyone_busy(busy: bool) -> bool:
        flag = torch.tensor(int(busy), device=device)
        dist.all_reduce(flag, op=dist.ReduceOp.MAX)
        return bool(flag)

    def announce(*_: object) -> None:
        anyone_busy(True)

    # First among the hooks, so that every rank votes before DeepSpeed's start an all-gather.
    with model.register_forward_pre_hook(announce, prepend=True):
        yield
    with torch.no_grad():
        while anyone_busy(False):
            model(input_ids=torch.zeros((1, 1), dtype=torch.long, device=device), use_cache=False)
