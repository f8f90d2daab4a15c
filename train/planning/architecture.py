"""The sizes of a model that decide the cost of training it, found without loading its weights."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cruxtune.core.config.model import ModelConfig
from cruxtune.train.lora_targets import other_modalities


@dataclass(frozen=True)
class Architecture:
    parameters: int
    largest_module: int
    """Parameters of the largest single module, which ZeRO-3 must hold whole."""
    adapter_per_rank: int
    """Parameters that each unit of LoRA's rank adds."""
    linear: int
    """Parameters in the matrices of all linear layers but the head."""
    layers: int
    hidden: int
    mlp: int
    """The width of the feed-forward layer."""
    key_values: int
    """The width of one layer's keys, which is also that of its values."""
    vocabulary: int
    key_value_heads: int
    splittable: int
    """Parameters that tensor parallelism divides among ranks; 0 if it cannot."""


def _llama(
    *,
    layers: int,
    hidden: int,
    mlp: int,
    key_values: int,
    heads: int,
    vocabulary: int,
    tied: bool = False,
) -> Architecture:
    """`heads` are those of the keys and values."""
    attention = [(hidden, hidden), (hidden, key_values), (hidden, key_values), (hidden, hidden)]
    linears = attention + [(hidden, mlp)] * 3
    layer = sum(rows * columns for rows, columns in linears) + 2 * hidden
    return Architecture(
        parameters=layers * layer + hidden + (1 if tied else 2) * vocabulary * hidden,
        largest_module=hidden * max(vocabulary, mlp),
        adapter_per_rank=layers * sum(map(sum, linears)),
        linear=layers * (layer - 2 * hidden),
        layers=layers,
        hidden=hidden,
        mlp=mlp,
        key_values=key_values,
        vocabulary=vocabulary,
        key_value_heads=heads,
        splittable=layers * (layer - 2 * hidden),
    )


PRESET_MODELS = {
    "codellama/CodeLlama-34b-hf": _llama(
        layers=48, hidden=8192, mlp=22016, key_values=1024, heads=8, vocabulary=32000
    ),
    "codellama/CodeLlama-7b-hf": _llama(
        layers=32, hidden=4096, mlp=11008, key_values=4096, heads=32, vocabulary=32016
    ),
    "HuggingFaceTB/SmolLM2-135M": _llama(
        layers=30, hidden=576, mlp=1536, key_values=192, heads=3, vocabulary=49152, tied=True
    ),
}
"""Written out, so that planning a preset needs neither a network nor torch."""


def find_architecture(model: ModelConfig) -> Architecture:
    if model.from_scratch:
        shape = model.shape
        return _llama(key_values=shape.hidden, **shape.model_dump())
    if model.name in PRESET_MODELS and not Path(model.name).is_dir():
        return PRESET_MODELS[model.name]

    import torch
    from transformers import AutoModelForCausalLM

    from cruxtune.inference.models import check_model

    config = check_model(model)
    with torch.device("meta"):
        built = AutoModelForCausalLM.from_config(config, trust_remote_code=model.trust_remote_code)
    return measure(built)


def measure(model: Any) -> Architecture:
    """The architecture of a model, which may be on the meta device."""
    from torch.nn import Linear
    from transformers.pytorch_utils import Conv1D

    from cruxtune.inference.local.tensor_parallel import key_value_heads, plan_split

    config = model.config.get_text_config()
    vocabulary, hidden = model.get_input_embeddings().weight.shape
    head = model.get_output_embeddings()
    spared = other_modalities(model)
    linears = [
        module
        for name, module in model.named_modules()
        if isinstance(module, Linear | Conv1D) and module is not head
        if not (spared and re.fullmatch(spared, name))
    ]
    heads = getattr(config, "num_attention_heads", None) or 1
    head_width = getattr(config, "head_dim", None) or hidden // heads
    return Architecture(
        parameters=sum(weight.numel() for weight in model.parameters()),
        largest_module=max(
            sum(weight.numel() for weight in module.parameters(recurse=False))
            for module in model.modules()
        ),
        adapter_per_rank=sum(sum(linear.weight.shape) for linear in linears),
        linear=sum(linear.weight.numel() for linear in linears),
        layers=getattr(config, "num_hidden_layers", None) or 1,
        hidden=hidden,
        mlp=getattr(config, "intermediate_size", None) or 4 * hidden,
        key_values=head_width * key_value_heads(model),
        vocabulary=vocabulary,
        key_value_heads=key_value_heads(model),
        splittable=sum(weight.numel() for weight in plan_split(model).cuts),
    )
