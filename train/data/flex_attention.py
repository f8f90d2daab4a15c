"""Attention over prefix trees with FlexAttention, for compiled layers on a GPU.

The row keeps its shape: the kernel passes over the tiles in which no node sees another.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention.flex_attention import BlockMask, flex_attention
from transformers import AttentionInterface

from cruxtune.core.errors import InputError
from cruxtune.train.data.packing import Tree

NAME = "cruxtune_flex"
TILE = 128


@dataclass(frozen=True)
class Descendants:
    ends: Tensor
    """Node `i` of the row is seen by itself and by the nodes after it and before `ends[i]`."""

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> Self:
        starts = accumulate(map(len, trees), initial=0)
        ends = [np.add(tree.ends, start) for tree, start in zip(trees, starts, strict=False)]
        return cls(torch.from_numpy(np.concatenate(ends)).int())

    def to(self, device: torch.device) -> BlockMask:
        ends = self.ends.to(device)
        tiles = torch.arange(len(ends) // TILE, device=device)
        reach = ends.view(-1, TILE).amax(1)
        needed = ((tiles <= tiles[:, None]) & (tiles[:, None] * TILE < reach)).int()[None, None]

        def sees(batch: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
            return (key <= query) & (query < ends[key])

        order = needed.argsort(dim=-1, descending=True, stable=True)
        return BlockMask.from_kv_blocks(
            needed.sum(-1).int(), order.int(), BLOCK_SIZE=TILE, mask_mod=sees
        )


def can_flex(model: Any, device: torch.device) -> bool:
    """FlexAttention has no backward pass on a CPU, and no kernel for narrow heads."""
    config = model.config.get_text_config()
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return device.type == "cuda" and width >= 16 and not getattr(config, "attention_dropout", 0)


def filler(nodes: int, limit: int) -> Tree:
    """Lone nodes that bring a row of `nodes` to one fixed length, so that it is compiled once.

    Only a row that is over the `limit`, and so holds a single example, is longer.
    """
    spare = -nodes % (limit + -limit % TILE)
    return Tree(tokens=[0] * spare, positions=[0] * spare, ends=list(range(1, spare + 1)))


def _attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    blocks: BlockMask,
    scaling: float | None = None,
    dropout: float = 0.0,
    **options: Any,
) -> tuple[Tensor, None]:
    if attention_mask is not None or dropout:
        raise InputError("This model's attention has a mask or dropout. Set train.compile=false.")
    # Under autocast, the rotary embedding leaves queries and keys in fp32.
    query, key = query.to(value.dtype), key.to(value.dtype)
    grouped = key.shape[1] != query.shape[1]
    output: Any = flex_attention(
        query, key, value, block_mask=blocks, scale=scaling, enable_gqa=grouped
    )
    return output.transpose(1, 2), None


AttentionInterface.register(NAME, _attend)
