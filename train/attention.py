"""Attention over prefix trees that lie end to end in one row.

Embeddings, projections and MLPs, which are nearly all the work, see the row as it is, with no
padding. Attention alone regroups it into short blocks of whole trees, so that its cost grows with
the length of a tree and not with that of the row.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypedDict

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from cruxtune.core.errors import InputError
from cruxtune.train.packing import Tree

NAME = "cruxtune_tree"

# cuDNN's kernel is left out: it builds a plan for each new shape, and our shapes rarely repeat.
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
MASK_ALIGNMENT = 8
"""CUDA's kernel copies a mask whose width is not a multiple of this."""


class Blocks(TypedDict):
    nodes: Tensor
    """For each slot of each block, its node's place in the row. Spare slots repeat node 0."""
    slots: Tensor
    """For each node of the row, its slot."""
    mask: Tensor
    """[blocks, 1, width, width]: whether one slot attends to another."""


def arrange(trees: Sequence[Tree]) -> Blocks:
    """Fit `trees` into blocks as wide as the longest of them, each into the first with room."""
    width = -(-max(map(len, trees)) // MASK_ALIGNMENT) * MASK_ALIGNMENT
    filled: list[int] = []
    slots: list[int] = []
    ends: list[int] = []
    for tree in trees:
        block = next((b for b, used in enumerate(filled) if used + len(tree) <= width), len(filled))
        if block == len(filled):
            filled.append(0)
        first = block * width + filled[block]
        slots += range(first, first + len(tree))
        ends += [filled[block] + end for end in tree.ends]
        filled[block] += len(tree)

    places, columns = torch.tensor(slots), torch.arange(width)
    nodes = torch.zeros(len(filled) * width, dtype=torch.long)
    nodes[places] = torch.arange(len(slots))
    # A spare slot attends to itself, since a softmax over nothing is not a number.
    reach = (columns + 1).repeat(len(filled))
    reach[places] = torch.tensor(ends)
    queries = columns[:, None]
    mask = (columns <= queries) & (queries < reach.view(-1, 1, 1, width))
    return Blocks(nodes=nodes, slots=places, mask=mask)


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

    def regroup(states: Tensor) -> Tensor:
        by_slot = states.squeeze(0).transpose(0, 1).index_select(0, blocks["nodes"])
        return by_slot.unflatten(0, (len(blocks["mask"]), -1)).transpose(1, 2)

    with sdpa_kernel(KERNELS):
        output, _ = sdpa_attention_forward(
            module, regroup(query), regroup(key), regroup(value), blocks["mask"], **options
        )
    return output.flatten(0, 1).index_select(0, blocks["slots"]).unsqueeze(0), None


# With no mask function under this name, transformers builds no mask over the whole row.
AttentionInterface.register(NAME, _attend)


@contextmanager
def tree_attention(model: Any) -> Iterator[None]:
    """Have `model` take `blocks=`. Checkpointed layers need it in the backward pass too."""
    usual = model.config._attn_implementation
    model.config._attn_implementation = NAME
    try:
        yield
    finally:
        model.config._attn_implementation = usual


def packing_obstacle(model: Any, max_length: int) -> str | None:
    """Why trees in one row would not give `model` what separate examples do, if they would not."""
    config = model.config.get_text_config()
    layers = set(getattr(config, "layer_types", None) or ())
    window = getattr(config, "sliding_window", None)
    convolves = any(isinstance(module, nn.Conv1d) for module in model.modules())
    if convolves or layers - {"full_attention", "sliding_attention"}:
        return f"{config.model_type} mixes tokens by other means than plain attention"
    if not model._supports_attention_backend:
        return f"{config.model_type} has an attention of its own"
    if config._attn_implementation != "sdpa":
        return f"the attention back end is {config._attn_implementation}, not sdpa"
    if window and window < max_length:
        return f"the model's sliding window of {window} is shorter than train.max_length"
    return None
