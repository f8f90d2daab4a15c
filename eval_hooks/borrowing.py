"""Borrow a model that is being trained, and hand it back exactly as it was."""

import logging
import os
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import psutil
import torch
import torch.distributed as dist

from cruxtune.core.files import hash_value
from cruxtune.eval_hooks.collectives import from_all_ranks

log = logging.getLogger(__name__)

GATHER_SHARE = 0.9
"""The share of free memory that a gathered model and its cache may take."""


@contextmanager
def borrowed(
    model: torch.nn.Module, optimizer: Any, *, gather: bool | None, cache_bytes: int
) -> Iterator[None]:
    """Let each rank call `model` for inference as often as it likes, or not at all.

    Under ZeRO-3, `gather` says whether to put the whole model on each rank; None does so if it
    fits beside `cache_bytes`.
    """
    with ExitStack() as stack:
        stack.enter_context(preserved_randomness())
        stack.enter_context(_eval_mode(model))
        stack.enter_context(torch.no_grad())
        if any(hasattr(parameter, "ds_id") for parameter in model.parameters()):
            if gather is None:
                gather = all(from_all_ranks(_whole_model_fits(model, cache_bytes)))
            log.info("Generating with the weights %s.", "gathered" if gather else "sharded")
            stack.enter_context(_gathered(model) if gather else _in_lockstep(model, optimizer))
        yield


def fingerprint(model: torch.nn.Module) -> str:
    """A hash of the first few values of each weight, which rank 0 holds even under ZeRO-3."""
    heads = [getattr(p, "ds_tensor", p).detach().flatten()[:8] for p in model.parameters()]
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


@contextmanager
def _eval_mode(model: torch.nn.Module) -> Iterator[None]:
    """Eval mode also suspends gradient checkpointing, which would turn the key-value cache off."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        yield
    finally:
        # `model.train()` would wake the dropout of modules that the user has frozen.
        for module, training in modes:
            module.training = training


def _whole_model_fits(model: torch.nn.Module, cache_bytes: int) -> bool:
    weights: int = sum(
        getattr(p, "ds_numel", p.numel()) * p.element_size() for p in model.parameters()
    )
    return weights + cache_bytes <= GATHER_SHARE * _free_bytes()


def _free_bytes() -> int:
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info()[0]
    available: int = psutil.virtual_memory().available
    return available // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


@contextmanager
def _gathered(model: torch.nn.Module) -> Iterator[None]:
    """Gather the weights and lift DeepSpeed's hooks, so that ranks need not talk at all.

    Left in place, the hooks would shard each weight again after its first use. Putting the very
    same hooks back keeps their order and the prefetch trace that training recorded.
    """
    from deepspeed import zero

    tables = [t for m in model.modules() for t in (m._forward_pre_hooks, m._forward_hooks)]
    before = [dict(table) for table in tables]
    with zero.GatheredParameters(list(model.parameters())):
        for table in tables:
            for key in [key for key, hook in table.items() if _is_deepspeed(hook)]:
                del table[key]
        try:
            yield
        finally:
            for table, hooks in zip(tables, before, strict=True):
                table.clear()
                table.update(hooks)


def _is_deepspeed(hook: object) -> bool:
    return getattr(hook, "__module__", "").startswith("deepspeed.")


@contextmanager
def _in_lockstep(model: torch.nn.Module, optimizer: Any) -> Iterator[None]:
    """Leave the weights sharded. Every forward pass then needs every rank's shards, so a rank
    that has finished makes idle passes until all have."""
    device = torch.cuda.current_device() if torch.cuda.is_initialized() else "cpu"

    def anyone_busy(busy: bool) -> bool:
        count = torch.tensor(int(busy), device=device)
        dist.all_reduce(count)
        return bool(count)

    def announce_pass(*_: object) -> None:
        anyone_busy(True)

    with model.register_forward_pre_hook(announce_pass, prepend=True):
        yield
    while anyone_busy(False):
        model(input_ids=torch.zeros((1, 1), dtype=torch.long, device=device), use_cache=False)

    # DeepSpeed has prefetched weights for a backward pass that never came. They would break the
    # next checkpoint, and a trace of forward passes alone would mislead the next step.
    zero_optimizer = getattr(optimizer, "optimizer", optimizer)
    zero_optimizer.empty_partition_cache()
    coordinator = zero_optimizer.parameter_offload.get_param_coordinator()
    if not coordinator.is_invalid_trace():
        coordinator._invalidate_trace()
