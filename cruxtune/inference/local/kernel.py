"""A Triton kernel for causal paged attention, which reads the KV cache without copying it."""

import torch
import triton
import triton.language as tl


def attend_in_place(
    query: torch.Tensor, store: torch.Tensor, tiles: torch.Tensor, slots: torch.Tensor, scale: float
) -> torch.Tensor:
    """`query` is (tokens, heads, width) and `store` (slots, 2, shared heads, width).

    A row of `tiles` names neighbouring queries of one sequence: the first one's row, their number,
    where the sequence begins in `slots`, and the first one's position. Other rows are not written.
    """
    query = query.contiguous()
    output = torch.empty_like(query)
    shared_heads, width = store.shape[2:]
    padded_width = max(16, triton.next_power_of_2(width))
    with torch.cuda.device_of(query):
        _attend[len(tiles), shared_heads](
            query, store, tiles, slots, output, scale,
            shared_heads, query.shape[1] // shared_heads, width, padded_width,
            # 16 KiB of keys at a time, which leaves room in any GPU's shared memory.
            keys_at_once=min(64, max(16, 2**14 // (padded_width * store.itemsize))),
            num_stages=2,
        )  # fmt: skip
    return output


@triton.jit  # type: ignore[untyped-decorator]
def _attend(
    query: tl.tensor,
    store: tl.tensor,
    tiles: tl.tensor,
    slots: tl.tensor,
    output: tl.tensor,
    scale: tl.tensor,
    shared_heads: tl.constexpr,
    group: tl.constexpr,
    width: tl.constexpr,
    padded_width: tl.constexpr,
    keys_at_once: tl.constexpr,
) -> None:
    tile, shared_head = tiles + 4 * tl.program_id(0), tl.program_id(1)
    first_row, count = tl.load(tile), tl.load(tile + 1).to(tl.int32)
    sequence, position = slots + tl.load(tile + 2), tl.load(tile + 3).to(tl.int32)
    columns = tl.arange(0, padded_width)[None, :]

    # Grouped-query attention: a group's heads become more queries. A matrix product needs 16.
    for first_query in range(0, count * group, 16):
        numbers = first_query + tl.arange(0, 16)[:, None]
        token, head = numbers // group, shared_head * group + numbers % group
        places = ((first_row + token) * shared_heads * group + head) * width + columns
        real = (token < count) & (columns < width)
        queries = tl.load(query + places, real, 0.0)

        highest = tl.full((16,), float("-inf"), tl.float32)
        total = tl.zeros((16,), tl.float32)
        mixed = tl.zeros((16, padded_width), tl.float32)
        for first_key in range(0, position + count, keys_at_once):
            key = first_key + tl.arange(0, keys_at_once)
            slot = tl.load(sequence + key, key < position + count, 0)[:, None]
            held = store + (2 * slot * shared_heads + shared_head) * width + columns
            written = (key < position + count)[:, None] & (columns < width)
            keys = tl.load(held, written, 0.0)
            values = tl.load(held + shared_heads * width, written, 0.0)

            # Without "ieee", fp32 would be rounded to 10 bits of fraction.
            scores = tl.dot(queries, tl.trans(keys), input_precision="ieee") * scale
            scores = tl.where(key[None, :] <= position + token, scores, float("-inf"))
            higher = tl.maximum(highest, tl.max(scores, 1))
            weights, shrink = tl.exp(scores - higher[:, None]), tl.exp(highest - higher)
            added = tl.dot(weights.to(values.dtype), values, input_precision="ieee")
            mixed = mixed * shrink[:, None] + added
            total, highest = total * shrink + tl.sum(weights, 1), higher
        tl.store(output + places, (mixed / total[:, None]).to(queries.dtype), real)
