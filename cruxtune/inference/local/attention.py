"""Paged attention in plain torch: unpadded sequences that share one KV cache, the pool.

The model sees all the sequences' new tokens as a single row. Each token's key and value go to a
slot of the pool, and a sequence is a list of slots, so sharing a prefix, forking a sequence or
dropping one copies nothing. Attention is computed in tiles: a few neighbouring sequences, which
read the slots that they have in common once.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, PreTrainedModel

from cruxtune.adapters.transformers import using_attention_backend

BACK_END = "cruxtune_pooled"
TILE_QUERIES = 32
TILE_SEQUENCES = 4
KEY_ALIGNMENT = 16
"""CUDA's kernel copies, at every call, a mask whose rows are not a multiple of this."""

_CAUSAL = np.tri(TILE_QUERIES, dtype=np.bool_)

Slots = NDArray[np.int64]
Attend = Callable[[torch.nn.Module, torch.Tensor, torch.Tensor, float], torch.Tensor]


@dataclass(frozen=True, slots=True)
class Span:
    """The last `fresh` tokens of a sequence, which this step computes."""

    slots: Slots
    """Of the whole sequence, in order."""
    fresh: int


@dataclass(frozen=True, slots=True)
class _Tile:
    queries: range
    keys: Slots
    visible: NDArray[np.bool_]


_Pass = tuple[torch.Tensor, torch.Tensor, torch.Tensor]
"""Tiles padded to one shape: the rows of their queries, the slots of their keys, and a mask."""


class Pool:
    """The KV cache of every layer, and the layout of the step being computed."""

    def __init__(self, model: PreTrainedModel, capacity: int, keys_at_once: int) -> None:
        self.capacity = capacity
        self._model, self._keys_at_once = model, keys_at_once
        self._layers: dict[torch.nn.Module, torch.Tensor] = {}
        self._spans: Sequence[Span] = ()
        self._layouts: dict[torch.device, tuple[torch.Tensor, list[_Pass]]] = {}

    def forward(self, tokens: list[int], spans: Sequence[Span], wanted: list[int]) -> torch.Tensor:
        """Run the spans' fresh `tokens`, and return the logits after those at `wanted`."""
        self._spans, self._layouts = spans, {}
        positions = [np.arange(len(span.slots) - span.fresh, len(span.slots)) for span in spans]
        inputs = torch.from_numpy(np.stack([tokens, np.concatenate(positions)]))
        inputs = inputs.to(input_device(self._model))
        return run_pooled(self._model, self.attend, inputs[0], inputs[1], torch.tensor(wanted))

    def attend(
        self, layer: torch.nn.Module, query: torch.Tensor, key_value: torch.Tensor, scale: float
    ) -> torch.Tensor:
        """`query` is (tokens, heads, width) and `key_value` (tokens, 2, shared heads, width)."""
        count, heads, width = query.shape
        shared_heads = key_value.shape[2]
        group = heads // shared_heads
        if layer not in self._layers:
            self._layers[layer] = key_value.new_empty(self.capacity, *key_value.shape[1:])
        if query.device not in self._layouts:
            self._layouts[query.device] = self._lay_out(query, group)
        store, (fresh_slots, passes) = self._layers[layer], self._layouts[query.device]

        # Writing first lets a sequence read a prefix that another computes in this same step.
        store.index_copy_(0, fresh_slots, key_value)
        output = query.new_empty(count + 1, heads, width)  # The last row takes the padding.
        for rows, slots, mask in passes:
            tiles, size = rows.shape
            read = store.index_select(0, slots).view(tiles, -1, 2, shared_heads, width)
            keys, values = read.permute(2, 0, 3, 1, 4)
            # Grouped-query attention: a group's heads become more queries, so no key is repeated.
            queries = query[rows].view(tiles, size, shared_heads, group, width).transpose(1, 2)
            mixed = scaled_dot_product_attention(
                queries.flatten(2, 3), keys, values, attn_mask=mask, scale=scale
            )
            output[rows] = mixed.unflatten(2, (size, group)).transpose(1, 2).flatten(2, 3)
        return output[:count]

    def _lay_out(self, like: torch.Tensor, group: int) -> tuple[torch.Tensor, list[_Pass]]:
        fresh = np.concatenate([span.slots[-span.fresh :] for span in self._spans])
        passes = _group_tiles(list(_cut_tiles(self._spans)), self._keys_at_once)
        return torch.from_numpy(fresh).to(like.device), [_pad(p, like, group) for p in passes]


def input_device(model: PreTrainedModel) -> torch.device:
    device: torch.device = next(model.get_input_embeddings().parameters()).device
    # Offloaded weights rest on the meta device, and a hook moves the inputs to where they run.
    return torch.device("cpu") if device.type == "meta" else device


def _cut_tiles(spans: Sequence[Span]) -> Iterator[_Tile]:
    pieces: list[Span] = []
    first_row = rows = 0
    for span in spans:
        for left in range(span.fresh, 0, -TILE_QUERIES):
            size = min(left, TILE_QUERIES)
            if len(pieces) == TILE_SEQUENCES or rows + size > TILE_QUERIES:
                yield _tile(pieces, range(first_row, first_row + rows))
                pieces, first_row, rows = [], first_row + rows, 0
            pieces.append(Span(span.slots[: len(span.slots) - left + size], size))
            rows += size
    yield _tile(pieces, range(first_row, first_row + rows))


def _tile(pieces: list[Span], queries: range) -> _Tile:
    slots = np.sort(np.concatenate([piece.slots for piece in pieces]))
    keys = slots[np.append(True, slots[1:] != slots[:-1])]  # `np.unique` is far slower.
    visible = np.zeros((len(queries), len(keys)), dtype=np.bool_)
    row = 0
    for piece in pieces:
        places, fresh = keys.searchsorted(piece.slots), piece.fresh
        visible[row][places] = True
        if fresh > 1:
            visible[row : row + fresh] = visible[row]
            visible[row : row + fresh, places[-fresh:]] = _CAUSAL[:fresh, :fresh]
        row += fresh
    return _Tile(queries, keys, visible)


def _group_tiles(tiles: list[_Tile], keys_at_once: int) -> Iterator[list[_Tile]]:
    """Put tiles of like shape together, so that little of a pass is padding."""
    few = [tile for tile in tiles if len(tile.queries) <= TILE_QUERIES // 4]
    many = [tile for tile in tiles if len(tile.queries) > TILE_QUERIES // 4]
    for alike in (few, many):
        alike.sort(key=lambda tile: -len(tile.keys))
        while alike:
            count = max(1, keys_at_once // len(alike[0].keys))
            yield alike[:count]
            del alike[:count]


def _pad(tiles: list[_Tile], like: torch.Tensor, group: int) -> _Pass:
    size = max(len(tile.queries) for tile in tiles)
    length = -(-max(len(tile.keys) for tile in tiles) // KEY_ALIGNMENT) * KEY_ALIGNMENT
    rows = np.full((len(tiles), size), -1)
    slots = np.empty((len(tiles), length), dtype=np.int64)
    hidden = np.ones((len(tiles), size, length), dtype=np.bool_)
    for index, tile in enumerate(tiles):
        queries, keys = tile.visible.shape
        rows[index, :queries] = tile.queries
        # A slot never written may hold NaN, which no mask hides: pad with one that is in use.
        slots[index, :keys], slots[index, keys:] = tile.keys, tile.keys[0]
        hidden[index, :queries, :keys], hidden[index, queries:] = ~tile.visible, False
    row_index, slot_index, masked = (
        torch.from_numpy(array).to(like.device) for array in (rows, slots.ravel(), hidden)
    )
    mask = like.new_zeros(masked.shape).masked_fill_(masked, -torch.inf)
    return row_index, slot_index, mask.repeat_interleave(group, dim=1)[:, None]


def _attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    attend_in_pool: Attend,
    scaling: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    # Under autocast, rotary embeddings leave queries and keys in fp32, and values in 16 bits.
    query, key = query.to(value.dtype), key.to(value.dtype)
    key_value = torch.stack([key[0].transpose(0, 1), value[0].transpose(0, 1)], dim=1)
    scale = scaling or query.shape[-1] ** -0.5
    return attend_in_pool(module, query[0].transpose(0, 1), key_value, scale)[None], None


AttentionInterface.register(BACK_END, _attention)


def run_pooled(
    model: PreTrainedModel,
    attend: Attend,
    tokens: torch.Tensor,
    positions: torch.Tensor,
    wanted: torch.Tensor,
) -> torch.Tensor:
    """The logits after the tokens at `wanted`, with `attend` as the model's attention."""
    # cuDNN's kernel is left out: it compiles anew for each shape, and ours change at every step.
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    with using_attention_backend(model.config, BACK_END), torch.no_grad(), sdpa_kernel(kernels):
        logits: torch.Tensor = model(
            input_ids=tokens[None],
            position_ids=positions[None],
            logits_to_keep=wanted,
            use_cache=False,
            attend_in_pool=attend,
        ).logits
    return logits[0]
