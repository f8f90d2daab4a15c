"""Tensor parallelism for generation: each rank of a group holds a slice of every layer.

The model's own plan in transformers says which linear layers are cut by columns and which by rows.
Its `tp_plan` loading and torch's `parallelize_module` would change a model for good, and cut no
adapter. Here the slices only stand in for the parameters for a while, as plain tensors.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from transformers import PreTrainedModel

from cruxtune.inference.local.pooled import is_known

_STYLES = {"colwise", "rowwise", "replicated_with_grad_allreduce"}
"""The last is a norm within each head, which needs nothing where there are no gradients."""
_ATTENTION = re.compile(r"\.(self_attn|attention)\.")
_PARAMETER = re.compile(r"(?:base_layer\.)?(weight|bias)|(lora_[AB])\.[^.]+\.weight")
_DIMENSIONS: dict[str, dict[str, int | None]] = {
    "colwise": {"weight": 0, "bias": 0, "lora_B": 0},
    "rowwise": {"weight": 1, "bias": None, "lora_A": 1},
}
"""An adapter is cut like its layer and not merged, which in bf16 would round away small updates."""


@dataclass(frozen=True)
class Cut:
    dimension: int | None
    """None is a bias that is added to a sum over the ranks, and so by only one of them."""
    heads: int | None
    """The blocks along that dimension that must stay whole, if there are any."""

    def part(self, whole: Tensor, member: int, members: int) -> Tensor:
        if (along := self.dimension) is None:
            return torch.zeros_like(whole) if member else whole
        blocks = torch.unflatten(whole, along, (self.heads or whole.shape[along], -1))
        return blocks.tensor_split(members, along)[member].flatten(along, along + 1)


@dataclass(frozen=True)
class Split:
    cuts: dict[nn.Parameter, Cut]
    """Empty if the model cannot be split."""
    summed: list[nn.Module]
    """The layers whose outputs are added up over the ranks."""


def key_value_heads(model: PreTrainedModel) -> int:
    config = model.config.get_text_config()
    names = ("num_key_value_heads", "num_attention_heads")
    return next(filter(None, (getattr(config, name, None) for name in names)), 1)


def plan_split(model: PreTrainedModel) -> Split:
    """How to cut `model`, with any LoRA layers in it. It may be sharded or on the meta device."""
    declared = getattr(model.config, "base_model_tp_plan", None) or {}
    styles = {name: style for name, style in declared.items() if name.startswith("layers.")}
    if not is_known(model) or not set(styles.values()) <= _STYLES:
        return Split({}, [])
    cuts, summed = {}, []
    for path, layer in model.base_model.named_modules():
        style = styles.get(re.sub(r"\.\d+\.", ".*.", path))
        if style not in _DIMENSIONS:
            continue
        if not _is_plain(layer):
            return Split({}, [])
        heads = key_value_heads(model) if _ATTENTION.search(path) else None
        for name, parameter in layer.named_parameters():
            if (role := _role(name)) in _DIMENSIONS[style]:
                cuts[parameter] = Cut(_DIMENSIONS[style][role], heads)
        if style == "rowwise":
            summed.append(layer)
    return Split(cuts, summed)


def _role(name: str) -> str:
    found = _PARAMETER.fullmatch(name)
    return found[1] or found[2] if found else ""


def _is_plain(layer: nn.Module) -> bool:
    """A linear layer, perhaps with LoRA; not a quantised one, DoRA or another kind of adapter."""
    return (
        type(getattr(layer, "base_layer", layer)) is nn.Linear
        and not getattr(layer, "lora_variant", None)
        and all(_role(name) for name, _ in layer.named_parameters())
    )


@contextmanager
def split_over(
    model: PreTrainedModel,
    group: dist.ProcessGroup,
    made_whole: Callable[[nn.Parameter], AbstractContextManager[Any]],
) -> Iterator[None]:
    """Give `model` this rank's slices in place of its parameters, which are left untouched.

    Each parameter in turn is read within `made_whole(parameter)`.
    """
    split = plan_split(model)
    member, members = dist.get_rank(group), dist.get_world_size(group)
    owners: dict[nn.Parameter, list[tuple[nn.Module, str]]] = {}  # A tied weight has two.
    for module in model.modules():
        for name, parameter in module.named_parameters(recurse=False):
            owners.setdefault(parameter, []).append((module, name))

    def own_part(parameter: nn.Parameter) -> nn.Parameter:
        with made_whole(parameter):
            part = parameter.data
            if cut := split.cuts.get(parameter):
                part = cut.part(part, member, members)
            part = part.clone(memory_format=torch.contiguous_format)
        return nn.Parameter(part, requires_grad=False)

    def install(parameter: nn.Parameter, value: nn.Parameter) -> None:
        for module, name in owners[parameter]:
            setattr(module, name, value)

    def add_up(layer: nn.Module, inputs: object, output: Tensor) -> None:
        dist.all_reduce(output, group=group)

    with ExitStack() as stack:
        for parameter in owners:
            stack.callback(install, parameter, parameter)
            install(parameter, own_part(parameter))
        for layer in split.summed:
            stack.enter_context(layer.register_forward_hook(add_up))
        yield
