"""Measure the loss on the heldout items, through the encoding and the batches of training."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from operator import attrgetter
from typing import Any

import torch
from accelerate.utils import send_to_device

from cruxtune.adapters.accelerate import unwrap_optimizer
from cruxtune.adapters.deepspeed import is_sharded, reset_prefetch
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import StopRequestedError
from cruxtune.core.ranks import Ranks
from cruxtune.core.run_folder.heldout_loss import HeldoutLoss
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric
from cruxtune.core.types import Sample
from cruxtune.eval_hooks.training.collectives import (
    from_all_ranks,
    from_first_rank,
    rank,
    world_size,
)
from cruxtune.eval_hooks.training.generation_mode import preserved_randomness
from cruxtune.inference.local.attention import input_device
from cruxtune.inference.local.generator import evaluating, unwrap_peft
from cruxtune.inference.local.lockstep import Poll
from cruxtune.sandbox.pool import Sandbox
from cruxtune.train.data.batches import label_log_probs, split_step
from cruxtune.train.data.encoding import encode_samples
from cruxtune.train.data.packing import Encoded
from cruxtune.train.data.tree_attention import packing_obstacle, tree_attention


class LossMeter:
    """Holds the examples of `samples`, which are encoded at the first measurement."""

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        samples: Sequence[Sample],
        should_stop: Callable[[], bool],
    ) -> None:
        self._config, self._folder, self._should_stop = config, folder, should_stop
        # A function's examples share a prefix only if they follow one another.
        self._samples = sorted(samples, key=attrgetter("code", "id"))
        self._examples: list[Encoded] | None = None if samples else []

    def measure(self, step: int, model: Any, tokenizer: Any, optimizer: Any) -> list[Metric]:
        """Every rank must call this. No row if there is no example, or the loss is not finite."""
        if self._examples is None:
            self._examples = from_first_rank(lambda: self._encode(tokenizer))
        if not (examples := self._examples):
            return []
        with preserved_randomness(), evaluating(model), torch.no_grad():
            shares = from_all_ranks(self._own_losses(examples, model, optimizer))
        losses = {place: loss for share in shares for place, loss in share.items()}
        tokens, sums = defaultdict[int, int](int), defaultdict[int, float](float)
        for place, example in enumerate(examples):
            tokens[example.function] += _labels(example)
            sums[example.function] += losses[place]
        items = len({example.id for example in examples})
        loss = HeldoutLoss(items, list(tokens.values()), list(sums.values()))
        if not math.isfinite(loss.mean):
            return []
        from_first_rank(lambda: loss.write(self._folder, step))
        return [loss.metric(step)]

    def _encode(self, tokenizer: Any) -> list[Encoded]:
        with Sandbox(self._config.workers) as sandbox:
            return encode_samples(self._samples, self._config.train, tokenizer, sandbox)

    def _own_losses(self, examples: list[Encoded], model: Any, optimizer: Any) -> dict[int, float]:
        """The summed loss of each example that is dealt to this rank, by its place."""
        train, ranks = self._config.train, Ranks(rank(), 0, world_size())
        packed = packing_obstacle(model, train.max_length) is None
        numbered = [replace(example, id=str(place)) for place, example in enumerate(examples)]
        poll, losses = Poll(input_device(unwrap_peft(model)), self._should_stop), {}
        try:
            for batch in split_step(numbered, train, ranks, packed=packed).micro_batches:
                poll.vote(busy=True)
                with tree_attention(model) if packed else nullcontext():
                    log_probs = label_log_probs(model, send_to_device(batch.inputs, poll.device))
                in_order = iter(log_probs.tolist())
                for place in map(int, batch.ids):
                    losses[place] = -sum(islice(in_order, _labels(examples[place])))
        except StopRequestedError:
            _end_passes(model, optimizer)
            raise
        _end_passes(model, optimizer)
        return losses


def _labels(example: Encoded) -> int:
    return len(example.input_ids) - example.prompt_length


def _end_passes(model: Any, optimizer: Any) -> None:
    """ZeRO-3 has prefetched weights for a backward pass that never came."""
    if any(map(is_sharded, model.parameters())):
        reset_prefetch(unwrap_optimizer(optimizer))
