"""Paged attention on a GPU, with one Triton kernel, and CUDA graphs for small decoding steps.

Python takes longer to launch a small step's kernels than a GPU takes to run them. A graph launches
them all at once, but only on tensors of fixed size and address, so such a step is padded.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from transformers import PreTrainedModel

from cruxtune.adapters.accelerate import has_device_hook
from cruxtune.adapters.torch import has_forward_pre_hooks
from cruxtune.inference.local.attention import Span, input_device, run_pooled

log = logging.getLogger(__name__)

TILE_QUERIES = 16
GRAPH_SIZES = (16, 32, 64, 128, 192, 256, 384, 512)
"""Tokens in the steps that are captured as CUDA graphs."""
PATIENCE = 4
"""Steps of one size before its graph is captured, which takes about as long as that many."""


class Step(NamedTuple):
    tokens: torch.Tensor
    positions: torch.Tensor
    fresh_slots: torch.Tensor
    wanted: torch.Tensor
    tiles: torch.Tensor
    slots: torch.Tensor
    """Of every sequence, one after another."""


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    step: Step
    logits: torch.Tensor


def can_fuse(model: PreTrainedModel) -> bool:
    devices = {weight.device for weight in model.parameters()}
    return all(device.type == "cuda" and _kernel_runs(device) for device in devices)


@cache
def _kernel_runs(gpu: torch.device) -> bool:
    if torch.version.hip or torch.cuda.get_device_capability(gpu) < (8, 0):
        return False
    try:
        from cruxtune.inference.local.kernel import attend_in_place

        store = torch.zeros((1, 2, 1, 16), device=gpu)
        step = lay_out([0], [Span(np.zeros(1, dtype=np.int64), 1)], [0])
        attend_in_place(store[:, 0], store, step.tiles.to(gpu), step.slots.to(gpu), 1.0)
    except Exception as error:  # Triton may be missing, or the compiler or headers that it calls.
        log.warning(
            "Generation will be slower, as Triton cannot run here (%s). It needs a C compiler and "
            "Python's headers.",
            " ".join(str(error).split())[:200],
        )
        return False
    return True


def can_replay(model: PreTrainedModel) -> bool:
    """Whether a step is the same kernels on one GPU each time, since a replay runs no Python."""
    return (
        len({weight.device for weight in model.parameters()}) == 1
        and not getattr(model, "is_quantized", False)
        and not hasattr(model.config, "num_experts_per_tok")
        # In these hooks ZeRO-3 all-gathers weights, and accelerate loads offloaded ones.
        and not any(has_forward_pre_hooks(m) or has_device_hook(m) for m in model.modules())
    )


def lay_out(tokens: list[int], spans: Sequence[Span], wanted: list[int]) -> Step:
    """The step on the CPU, with its tiles as the kernel takes them."""
    slots = np.concatenate([span.slots for span in spans])
    lengths = np.array([len(span.slots) for span in spans])
    fresh = np.array([span.fresh for span in spans])
    rows = np.arange(len(tokens))
    left = fresh.cumsum().repeat(fresh) - rows  # In the token's span, itself included.
    positions = lengths.repeat(fresh) - left
    starts = (lengths.cumsum() - lengths).repeat(fresh)
    tiles = np.stack([rows, left.clip(max=TILE_QUERIES), starts, positions], axis=1)
    tiles = tiles[(fresh.repeat(fresh) - left) % TILE_QUERIES == 0]
    parts = np.array(tokens), positions, slots[starts + positions], np.array(wanted), tiles, slots
    return Step(*map(torch.from_numpy, parts))


class FusedPool:
    """Does the work of `Pool`, for a model that `can_fuse`."""

    def __init__(self, model: PreTrainedModel, capacity: int, *, graphs: bool) -> None:
        from cruxtune.inference.local.kernel import attend_in_place

        self.capacity = capacity
        self._model, self._device, self._kernel = model, input_device(model), attend_in_place
        self._layers: dict[torch.nn.Module, torch.Tensor] = {}
        self._sizes = GRAPH_SIZES if graphs and can_replay(model) else ()
        self._steps_by_size: Counter[int] = Counter()
        self._recordings: dict[int, _Recording] = {}

    def forward(self, tokens: list[int], spans: Sequence[Span], wanted: list[int]) -> torch.Tensor:
        """The logits hold until the next call."""
        step = lay_out(tokens, spans, wanted)
        size = next((size for size in self._sizes if size >= len(tokens)), 0)
        self._steps_by_size[size] += 1
        if not size or self._steps_by_size[size] <= PATIENCE:
            return self._run(Step(*(part.to(self._device) for part in step)))

        with torch.cuda.device(self._device):
            recording = self._recordings.get(size)
            if recording is None or len(recording.step.slots) < len(step.slots):
                recording = self._recordings[size] = self._record(size, 8 * len(step.slots))
            # Padding is in no tile, and its keys go to a slot that no sequence reads.
            recording.step.tiles.zero_()
            recording.step.fresh_slots.fill_(self.capacity)
            for fixed, part in zip(recording.step, step, strict=True):
                fixed[: len(part)] = part
            recording.graph.replay()
        return recording.logits[: len(wanted)]

    def _record(self, size: int, slots: int) -> _Recording:
        shapes = (size,), (size,), (size,), (size,), (size, 4), (slots,)
        step = Step(*(torch.zeros(s, dtype=torch.long, device=self._device) for s in shapes))
        graph = torch.cuda.CUDAGraph()
        memory = next((other.graph.pool() for other in self._recordings.values()), None)
        # Other threads, such as NCCL's watchdog, go on using the GPU meanwhile.
        with torch.cuda.graph(graph, memory, _side_stream(self._device), "thread_local"):
            return _Recording(graph, step, self._run(step))

    def _run(self, step: Step) -> torch.Tensor:
        self._step = step
        return run_pooled(self._model, self.attend, step.tokens, step.positions, step.wanted)

    def attend(
        self, layer: torch.nn.Module, query: torch.Tensor, key_value: torch.Tensor, scale: float
    ) -> torch.Tensor:
        if layer not in self._layers:
            self._layers[layer] = key_value.new_empty(self.capacity + 1, *key_value.shape[1:])
        if self._step.slots.device != query.device:
            self._step = Step(*(part.to(query.device) for part in self._step))
        store = self._layers[layer].index_copy_(0, self._step.fresh_slots, key_value)
        return self._kernel(query, store, self._step.tiles, self._step.slots, scale)


@cache
def _side_stream(gpu: torch.device) -> torch.cuda.Stream:
    """One for each GPU, since cuBLAS keeps a workspace for every stream that it has met."""
    return torch.cuda.Stream(gpu)
