"""Run a model's layers through `torch.compile` while it trains, and as they are while it generates.

The layers are compiled one by one and share their code, so this takes as long for any depth.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers.modeling_layers import GradientCheckpointingLayer

log = logging.getLogger(__name__)


def can_compile(device: torch.device) -> bool:
    try:
        torch.compile(torch.sin)(torch.zeros(2, device=device))
    except Exception as error:  # The compiler may be missing, or the headers that it needs.
        log.warning(
            "Training will be slower, as torch.compile cannot run here (%s). It needs a C++ "
            "compiler and Python's headers.",
            " ".join(str(error).split())[:200],
        )
        return False
    return True


class CompiledLayers:
    """With `dynamic`, one compilation serves micro-batches of any length."""

    def __init__(self, model: Any, *, dynamic: bool) -> None:
        self._forwards = {
            layer: torch.compile(layer.forward, dynamic=dynamic)
            for layer in model.modules()
            if isinstance(layer, GradientCheckpointingLayer)
        }

    @contextmanager
    def in_use(self) -> Iterator[None]:
        for layer, forward in self._forwards.items():
            layer.forward = forward
        try:
            yield
        finally:
            for layer in self._forwards:
                del layer.forward
