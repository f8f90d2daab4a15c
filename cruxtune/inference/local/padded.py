"""Padded batches through `model.generate`, for models that continuous batching cannot run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig, PreTrainedModel

from cruxtune.inference.generator import Completion
from cruxtune.inference.local.attention import input_device
from cruxtune.inference.local.budget import Budget
from cruxtune.inference.local.decoding import Choose, Request, draw

_Row = tuple[Request, int]


def generate_padded(
    model: PreTrainedModel, requests: Sequence[Request], choose: Choose, budget: Budget
) -> Iterator[tuple[Request, int, Completion]]:
    """Yield each sample, by its request and number, a batch of like lengths at a time."""
    rows = [
        (request, sample)
        for request in sorted(requests, key=lambda request: (request.limit, -len(request.prompt)))
        for sample in range(request.branches)
    ]
    while rows:
        longest = rows[0][0]
        size = min(
            budget.sequences,
            budget.cached_tokens // (len(longest.prompt) + longest.limit),
            4 * budget.step_tokens // len(longest.prompt),
        )
        # A row that the context cuts short would be run past its end by one that it does not.
        batch = [row for row in rows[: max(1, size)] if row[0].limit == longest.limit]
        del rows[: len(batch)]
        completions = _complete(model, batch, choose)
        for (request, sample), completion in zip(batch, completions, strict=True):
            for number in range(request.sampling.samples) if request.branches == 1 else [sample]:
                yield request, number, completion


def _complete(model: Any, batch: list[_Row], choose: Choose) -> list[Completion]:
    width, limit = len(batch[0][0].prompt), batch[0][0].limit
    padding = [width - len(request.prompt) for request, _ in batch]
    tokens = [[0] * count + row[0].prompt for count, row in zip(padding, batch, strict=True)]
    seeds = np.array([[request.seeds[sample]] for request, sample in batch])
    done: dict[int, Completion] = {}

    def force_choice(so_far: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        position = np.array([so_far.shape[1] - width], dtype=np.uint64)
        chosen = torch.tensor(choose(logits, draw(seeds, position)))
        return torch.full_like(logits, -torch.inf).scatter_(1, chosen.to(logits.device), 0.0)

    def are_finished(so_far: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
        for row, generated in enumerate(so_far[:, width:].tolist()):
            if row not in done and (completion := batch[row][0].finisher.finish(generated, limit)):
                done[row] = completion
        return torch.tensor([row in done for row in range(len(batch))], device=so_far.device)

    device = input_device(model)
    with _without_own_settings(model):
        model.generate(
            input_ids=torch.tensor(tokens, device=device),
            attention_mask=(torch.arange(width) >= torch.tensor(padding)[:, None])
            .long()
            .to(device),
            max_new_tokens=limit,
            use_cache=True,
            logits_processor=[force_choice],
            stopping_criteria=[are_finished],
            synced_gpus=False,  # Under ZeRO-3 it is on by default, and would fight `lockstep`.
        )
    return [done[row] for row in range(len(batch))]


@contextmanager
def _without_own_settings(model: PreTrainedModel) -> Iterator[None]:
    """Whatever `generate` is not told it takes from the model: top-k, penalties, forced tokens."""
    before = model.generation_config
    model.generation_config = GenerationConfig()
    try:
        yield
    finally:
        model.generation_config = before
