"""Attention over prefix trees that lie end to end in one row.

Embeddings, projections and MLPs, which are nearly all the work, see the row as it is, with no
padding. Attention alone gives each tree a short row of its own, so that its cost grows with
the length of a tree and not with that of the micro-batch.
"""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from cruxtune.adapters.transformers import attention_backend, using_attention_backend
from cruxtune.core.errors import InputError
from cruxtune.train.data import flex_attention
from cruxtune.train.data.packing import Tree

NAME = "cruxtune_tree"

# cuDNN's kernel is left out: it builds a plan for each new shape, and our shapes rarely repeat.
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
MASK_ALIGNMENT = 8
"""CUDA's kernel copies a mask whose width is not a multiple of this."""
LEAST_FILL = 0.75
"""A tree that fills less of a block's width starts a new block: a call more, but less padding."""


@dataclass(frozen=True)
class Blocks:
    """Trees of like length, one to a row of slots. All blocks' slots are numbered through."""

    nodes: Tensor
    """For each slot, its node's place in the input. Spare slots repeat node 0."""
    slots: Tensor
    """For each node of the input, its slot."""
    masks: list[Tensor]
    """For each block, [trees, 1, width, width]: whether one slot attends to another."""

    def to(self, device: torch.device) -> "Blocks":
        masks = [mask.to(device) for mask in self.masks]
        return Blocks(self.nodes.to(device), self.slots.to(device), masks)


def arrange(trees: Sequence[Tree]) -> Blocks:
    """Put neighbouring `trees` in blocks, which are few if the longest trees come first."""
    blocks: list[list[Tree]] = []
    for tree in trees:
        if blocks and LEAST_FILL <= len(tree) / len(blocks[-1][0]) <= 1:
            blocks[-1].append(tree)
        else:
            blocks.append([tree])

    masks: list[Tensor] = []
    filled: list[Tensor] = []
    for block in blocks:
        width = math.ceil(len(block[0]) / MASK_ALIGNMENT) * MASK_ALIGNMENT
        keys = torch.arange(width)
        # A spare slot attends to itself, since a softmax over nothing is not a number.
        ends = torch.tensor([[*tree.ends, *range(len(tree) + 1, width + 1)] for tree in block])
        masks.append((keys <= keys[:, None]) & (keys[:, None] < ends[:, None, None]))
        filled += (keys < len(tree) for tree in block)
    in_use = torch.cat(filled)
    return Blocks(nodes=(in_use.cumsum(0) - 1) * in_use, slots=in_use.nonzero()[:, 0], masks=masks)


@torch.compiler.disable  # type: ignore[untyped-decorator]  # Its shapes are new in every call.
def _attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    blocks: Blocks,
    **options: Any,
) -> tuple[Tensor, None]:
    if attention_mask is not None:
        raise InputError(
            "This model builds an attention mask of its own. Set model.attention=eager."
        )

    masks = blocks.masks
    shapes = [(len(mask), mask.shape[-1]) for mask in masks]

    def regroup(states: Tensor) -> list[Tensor]:
        by_slot = states.squeeze(0).transpose(0, 1).index_select(0, blocks.nodes)
        parts = by_slot.split(list(map(math.prod, shapes)))
        return [
            p.unflatten(0, shape).transpose(1, 2) for p, shape in zip(parts, shapes, strict=True)
        ]

    with sdpa_kernel(KERNELS):
        outputs = [
            sdpa_attention_forward(module, *block, **options)[0].flatten(0, 1)
            for block in zip(regroup(query), regroup(key), regroup(value), masks, strict=True)
        ]
    return torch.cat(outputs).index_select(0, blocks.slots).unsqueeze(0), None


# With no mask function under this name, transformers builds no mask over the whole row.
AttentionInterface.register(NAME, _attend)


def tree_attention(model: Any, *, flex: bool = False) -> AbstractContextManager[None]:
    """Have `model` take `blocks=`. Checkpointed layers need it in the backward pass too."""
    return using_attention_backend(model.config, flex_attention.NAME if flex else NAME)


def packing_obstacle(model: Any, max_length: int) -> str | None:
    """Why trees in one row would not give `model` what separate examples do, if they would not."""
    config = model.config.get_text_config()
    layers = set(getattr(config, "layer_types", None) or ())
    window = getattr(config, "sliding_window", None)
    convolves = any(isinstance(module, nn.Conv1d) for module in model.modules())
    if convolves or layers - {"full_attention", "sliding_attention"}:
        return f"{config.model_type} mixes tokens by other means than plain attention"
    if not model.is_backend_compatible():
        return f"{config.model_type} has an attention of its own"
    if (backend := attention_backend(config)) != "sdpa":
        return f"the attention back end is {backend}, not sdpa"
    if window and window < max_length:
        return f"the model's sliding window of {window} is shorter than train.max_length"
    return None
