"""Let a model that is being trained generate, and then put it back exactly as it was."""

import logging
import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import psutil
import torch

from cruxtune.adapters.accelerate import unwrap_optimizer
from cruxtune.adapters.deepspeed import (
    full_numel,
    is_sharded,
    is_zero_hook,
    local_shard,
    reset_prefetch,
)
from cruxtune.adapters.torch import without_forward_hooks
from cruxtune.core.config.evaluation import GATHER_SHARE
from cruxtune.core.files import hash_value
from cruxtune.eval_hooks.training.collectives import from_all_ranks

log = logging.getLogger(__name__)


@contextmanager
def generation_mode(
    model: torch.nn.Module, optimizer: Any, *, gather: bool | None
) -> Iterator[bool]:
    """Yield whether the weights are sharded, so that all ranks must make each forward pass.

    Under ZeRO-3, `gather` says whether to all-gather the whole model; None does so if it fits.
    """
    with preserved_randomness():
        if not any(map(is_sharded, model.parameters())):
            yield False
            return
        if gather is None:
            gather = all(from_all_ranks(_whole_model_fits(model)))
        log.info("Generating with the weights %s.", "all-gathered" if gather else "sharded")
        if gather:
            with _gathered(model):
                yield False
        else:
            yield True
            # ZeRO-3 has prefetched weights for a backward pass that never came, which would break
            # the next checkpoint. The module order that it recorded would mislead the next step.
            reset_prefetch(unwrap_optimizer(optimizer))


def fingerprint(model: torch.nn.Module) -> str:
    """A hash of the first few values of each weight, which rank 0 holds even under ZeRO-3."""
    heads = [local_shard(p).detach().flatten()[:8] for p in model.parameters()]
    return hash_value([head.tolist() for head in heads])


@contextmanager
def preserved_randomness() -> Iterator[None]:
    python_state, numpy_state = random.getstate(), np.random.get_state()
    devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(devices):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _whole_model_fits(model: torch.nn.Module) -> bool:
    weights = sum(full_numel(p) * p.element_size() for p in model.parameters())
    return weights <= GATHER_SHARE * _free_bytes(next(model.parameters()).device)


def _free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    available: int = psutil.virtual_memory().available
    return available // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


@contextmanager
def _gathered(model: torch.nn.Module) -> Iterator[None]:
    """All-gather the weights and remove DeepSpeed's hooks, so that each rank generates alone.

    Left in place, the hooks would shard each weight again after its first use. Putting the very
    same hooks back keeps their order and the prefetch trace that training recorded.
    """
    from deepspeed import zero

    weights = list(model.parameters())
    with zero.GatheredParameters(weights), without_forward_hooks(model, is_zero_hook):
        yield
