"""Split a step's examples into one rank's micro-batches, and compute a micro-batch's loss."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cruxtune.core.config.train import TrainConfig
from cruxtune.core.ranks import Ranks
from cruxtune.train.data.flex_attention import Descendants, filler
from cruxtune.train.data.packing import (
    Encoded,
    Tree,
    deal,
    deal_padded,
    separate_trees,
    shared_trees,
)
from cruxtune.train.data.tree_attention import arrange

_IDLE = Tree(tokens=[0], positions=[0], ends=[1])
"""Stands in for an empty micro-batch, so that its rank still joins the others' collectives."""


@dataclass(frozen=True)
class MicroBatch:
    inputs: dict[str, Any]
    """The model's arguments, and for each label `targets` (its row, its kept column and itself)
    and, if the examples have them, `advantages`."""
    ids: list[str]


@dataclass(frozen=True)
class Step:
    micro_batches: list[MicroBatch]
    """This rank's."""
    labels: int
    """Supervised tokens on all ranks."""
    tokens: int
    """Tokens that the model reads on all ranks."""


def split_step(
    examples: Sequence[Encoded],
    train: TrainConfig,
    ranks: Ranks,
    *,
    packed: bool,
    flex: bool = False,
) -> Step:
    """Every rank splits the whole batch alike and keeps its share, with no communication."""
    limit = train.micro_batch_tokens
    if packed and train.shared_prefix:
        trees = shared_trees(examples, min(train.max_length, limit))
    else:
        trees = separate_trees(examples)
    dealt = (deal if packed else deal_padded)(trees, ranks.world_size, limit)
    dealt = dealt or [[] for _ in range(ranks.world_size)]
    one_row = partial(_flex_row, limit=limit) if flex else _block_row
    collate = one_row if packed else _padded_rows
    return Step(
        micro_batches=[
            MicroBatch(collate(share or [_IDLE]), [id for tree in share for id in tree.ids])
            for share in dealt[ranks.rank :: ranks.world_size]
        ],
        labels=sum(len(tree.targets) for tree in trees),
        tokens=sum(map(len, trees)),
    )


def _block_row(trees: Sequence[Tree]) -> dict[str, Any]:
    return {**_one_row(trees), "blocks": arrange(trees)}


def _flex_row(trees: Sequence[Tree], limit: int) -> dict[str, Any]:
    filled = [*trees, filler(sum(map(len, trees)), limit)]
    return {**_one_row(filled), "blocks": Descendants.of(filled)}


def _one_row(trees: Sequence[Tree]) -> dict[str, Any]:
    placed = zip(trees, accumulate(map(len, trees), initial=0), strict=False)
    targets = [(0, start + node, label) for tree, start in placed for node, label in tree.targets]
    return {
        "input_ids": _joined(tree.tokens for tree in trees)[None],
        "position_ids": _joined(tree.positions for tree in trees)[None],
        **_labelled_columns(trees, targets),
    }


def _padded_rows(trees: Sequence[Tree]) -> dict[str, Any]:
    """Padding follows all that is supervised, so a causal model needs no mask for it."""
    width = max(map(len, trees))
    targets = [(row, *target) for row, tree in enumerate(trees) for target in tree.targets]
    return {
        "input_ids": torch.tensor([tree.tokens + [0] * (width - len(tree)) for tree in trees]),
        **_labelled_columns(trees, targets),
    }


def _labelled_columns(
    trees: Sequence[Tree], targets: Sequence[tuple[int, int, int]]
) -> dict[str, Tensor]:
    rows, columns, labels = _joined(targets).view(-1, 3).unbind(1)
    kept, places = columns.unique(return_inverse=True)
    return {
        "logits_to_keep": kept if targets else torch.tensor([0]),
        "targets": torch.stack([rows, places, labels]),
        "advantages": torch.tensor([value for tree in trees for value in tree.advantages]),
    }


def _joined(parts: Iterable[Iterable[int]]) -> Tensor:
    """Several times as fast as `torch.tensor` on lists."""
    return torch.from_numpy(np.fromiter(chain.from_iterable(parts), np.int64))


def summed_loss(model: Any, inputs: dict[str, Any]) -> Tensor:
    """Cross-entropy summed over a micro-batch's labels."""
    return -label_log_probs(model, inputs).sum()


def label_log_probs(model: Any, inputs: dict[str, Any], temperature: float = 1.0) -> Tensor:
    """For each label of a micro-batch, in order. Only they get logits."""
    arguments = dict(inputs)
    del arguments["advantages"]
    rows, columns, labels = arguments.pop("targets")
    if "blocks" in arguments:
        arguments["blocks"] = arguments["blocks"].to(labels.device)
    logits: Tensor = model(**arguments, use_cache=False).logits
    if logits.shape[1] != len(inputs["logits_to_keep"]):  # A few architectures ignore it.
        logits = logits[:, inputs["logits_to_keep"]]
    if temperature != 1:
        logits = logits.float() / temperature
    return logits.log_softmax(-1, dtype=torch.float32)[rows, columns, labels]
