"""The Muon optimiser: momentum, orthogonalised for each weight matrix, and AdamW for the rest.

torch's own takes the matrices one at a time and always in bf16, which most CPUs only emulate. For
a small model that takes longer than the forward and backward passes.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from transformers.pytorch_utils import Conv1D

from cruxtune.core.config.train import TrainConfig

MOMENTUM = 0.95
NEWTON_SCHULZ_STEPS = 5
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
"""Of the polynomial that drives singular values towards 1, as published with Muon."""


def hidden_matrices(model: Any) -> list[nn.Parameter]:
    """What Muon updates: the trained weights of all linear layers but the head."""
    head = model.get_output_embeddings()
    linears = (m for m in model.modules() if isinstance(m, nn.Linear | Conv1D) and m is not head)
    return [linear.weight for linear in linears if linear.weight.requires_grad]  # type: ignore[misc]


def orthogonalise(matrices: Tensor) -> Tensor:
    """For each of a stack of matrices, one with its singular vectors and singular values near 1."""
    tall = matrices.shape[-2] > matrices.shape[-1]
    wide = matrices.mT if tall else matrices
    wide = wide.bfloat16() if wide.is_cuda else wide
    wide = wide / wide.norm(dim=(-2, -1), keepdim=True).clamp(min=1e-7)
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = wide @ wide.mT
        higher = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        wide = torch.baddbmm(wide, higher, wide, beta=linear)
    return (wide.mT if tall else wide).to(matrices.dtype)


def with_muon(adam: Optimizer, model: Any, train: TrainConfig) -> "Muon":
    """An optimiser that takes the hidden matrices from `adam`, and treats the rest as it would."""
    matrices = hidden_matrices(model)
    embedding = model.get_input_embeddings().weight
    apart = [embedding] if train.embedding_learning_rate and embedding.requires_grad else []
    taken = {*matrices, *apart}
    rest = [{**g, "params": [p for p in g["params"] if p not in taken]} for g in adam.param_groups]
    rates = [(apart, train.embedding_learning_rate), (matrices, train.muon_learning_rate)]
    own = [{"params": p, "lr": rate, "weight_decay": train.weight_decay} for p, rate in rates if p]
    return Muon([*rest, *own], fused=True)


class Muon(torch.optim.AdamW):
    """Muon for the last parameter group, whose only state is `exp_avg`. AdamW for the others."""

    @property
    def matrices(self) -> set[Tensor]:
        return set(self.param_groups[-1]["params"])

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[-1]
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        for (rows, columns), weights in by_shape.items():
            for weight in weights:
                if not self.state[weight]:
                    self.state[weight]["exp_avg"] = torch.zeros_like(weight)
            momenta = [self.state[weight]["exp_avg"] for weight in weights]
            gradients = torch.stack([weight.grad for weight in weights])
            momentum = torch.stack(momenta).lerp_(gradients, 1 - MOMENTUM)
            updates = orthogonalise(gradients.lerp_(momentum, MOMENTUM))
            rate = group["lr"] * max(rows / columns, 1) ** 0.5
            stacked = torch.stack(weights).mul_(1 - group["lr"] * group["weight_decay"])
            torch.unbind_copy(stacked.sub_(updates, alpha=rate), out=weights)
            torch.unbind_copy(momentum, out=momenta)
            for weight in weights:
                weight.grad = None  # So that AdamW passes over it.
        super().step()
