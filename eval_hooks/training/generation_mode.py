"""Let a model that is being trained generate, and then put it back exactly as it was."""

import logging
import os
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import psutil
import torch
import torch.distributed as dist
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from cruxtune.adapters.accelerate import unwrap_optimizer
from cruxtune.adapters.deepspeed import (
    begin_forward_pass,
    full_numel,
    is_sharded,
    is_zero_hook,
    local_shard,
    reset_prefetch,
)
from cruxtune.adapters.torch import without_forward_hooks
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.errors import StopRequestedError
from cruxtune.core.files import hash_value
from cruxtune.eval_hooks.training.collectives import from_all_ranks, ranks_by_node
from cruxtune.eval_hooks.training.weight_layout import Weights, ranks_per_copy
from cruxtune.inference.local.attention import input_device
from cruxtune.inference.local.generator import LocalGenerator, evaluating, unwrap_peft
from cruxtune.inference.local.lockstep import Poll, in_lockstep
from cruxtune.inference.local.peers import Peers, TensorParallelPeers
from cruxtune.inference.local.tensor_parallel import key_value_heads, plan_split, split_over

log = logging.getLogger(__name__)

_groups: WeakValueDictionary[int, dist.ProcessGroup] = WeakValueDictionary()
"""This rank's, by size. NCCL is slow to connect one, and torch holds them until the ranks part."""


def never() -> bool:
    return False


@contextmanager
def generation_mode(
    model: Any,
    tokenizer: PreTrainedTokenizerBase,
    optimizer: Any,
    config: EvalConfig,
    should_stop: Callable[[], bool] = never,
) -> Iterator[LocalGenerator]:
    """Every rank must enter this, call the generator equally often, and use no collective inside.

    Soon after `should_stop` is true on any rank, all of them raise `StopRequestedError`.
    """
    inner = unwrap_peft(model)
    poll = Poll(input_device(inner), should_stop)
    poll.vote(busy=True)
    with preserved_randomness(), evaluating(inner), ExitStack() as stack:
        peers = _lay_out(model, unwrap_optimizer(optimizer), config, poll, stack)
        yield LocalGenerator(model, tokenizer, batch_size=config.batch_size, peers=peers)


def _lay_out(model: Any, zero: Any, config: EvalConfig, poll: Poll, stack: ExitStack) -> Peers:
    """Put the weights where this rank generates with them, until `stack` is closed."""
    peers = Peers(poll)
    if any(map(is_sharded, model.parameters())):
        from deepspeed.runtime.zero import GatheredParameters

        inner, nodes = unwrap_peft(model), ranks_by_node()
        weights, free = _weigh(inner), min(from_all_ranks(_free_bytes(poll.device)))
        ranks = ranks_per_copy(config, weights, free, list(map(len, nodes)))
        if ranks is None:
            log.info("Generating with the weights sharded.")
            stack.enter_context(_sharded(model, zero, poll))
            return Peers()
        stack.callback(torch.cuda.empty_cache)
        # Left in place, the hooks would shard each weight again after its first use. Putting the
        # very same ones back keeps their order and the prefetch trace that training recorded.
        stack.enter_context(without_forward_hooks(model, is_zero_hook))
        if ranks == 1:
            log.info("Generating with the weights all-gathered.")
            stack.enter_context(GatheredParameters(list(model.parameters())))
        else:
            log.info("Generating with the weights split over %d ranks.", ranks)
            group = _own_group(ranks, nodes)
            stack.enter_context(split_over(inner, group, GatheredParameters))
            peers = TensorParallelPeers(poll, group, weights.share(ranks))
    stack.enter_context(poll.finishing_together())
    return peers


@contextmanager
def _sharded(model: Any, zero: Any, poll: Poll) -> Iterator[None]:
    inner = unwrap_peft(model)
    try:
        with ExitStack() as stack:
            if inner is not model:
                # ZeRO-3 knows a new pass by a call of PEFT's wrapper, which generation goes round.
                stack.enter_context(
                    inner.register_forward_pre_hook(
                        lambda *_: begin_forward_pass(zero), prepend=True
                    )
                )
            with in_lockstep(inner, poll):
                yield
    except StopRequestedError:
        reset_prefetch(zero)
        raise
    # ZeRO-3 has prefetched weights for a backward pass that never came, which would break the next
    # checkpoint. The module order that it recorded would mislead the next step.
    reset_prefetch(zero)


def _own_group(size: int, nodes: list[list[int]]) -> dist.ProcessGroup:
    if (group := _groups.get(size)) is None:
        ranks = list(chain(*nodes))
        members = [ranks[first : first + size] for first in range(0, len(ranks), size)]
        group = _groups[size] = dist.new_subgroups_by_enumeration(members)[0]
    return group


def _weigh(model: PreTrainedModel) -> Weights:
    total, splittable = (
        sum(full_numel(parameter) * parameter.element_size() for parameter in parameters)
        for parameters in (model.parameters(), plan_split(model).cuts)
    )
    return Weights(total, splittable, key_value_heads(model))


def _free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    available: int = psutil.virtual_memory().available
    return available // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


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
