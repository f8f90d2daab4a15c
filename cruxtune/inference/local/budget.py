"""The limits of batched generation on a CPU or a GPU: sequences, tokens and KV cache."""

import os
from dataclasses import dataclass, replace

import torch
from transformers import PreTrainedConfig, PreTrainedModel


@dataclass(frozen=True)
class Budget:
    sequences: int
    """Sequences that advance in one step."""
    step_tokens: int
    """Tokens in a step beyond which no further prompt is started."""
    spare_tokens: int
    """A step of fewer tokens takes about as long, since it waits for the weights to be read."""
    keys_at_once: int
    """Keys that one attention call gathers. On a CPU they should fit in the processor's cache."""
    cached_tokens: int = 0
    """Tokens that the KV cache has room for."""
    cuda_graphs: bool = True
    """Whether small steps may be replayed from a recording, where the model allows it."""


CPU = Budget(sequences=256, step_tokens=512, spare_tokens=32, keys_at_once=4096)
GPU = Budget(sequences=1024, step_tokens=8192, spare_tokens=512, keys_at_once=65536)


def choose_budget(model: PreTrainedModel, sequences: int | None = None) -> Budget:
    """The KV cache gets half of what is free on the model's GPUs, or an eighth of the RAM."""
    gpus = {weight.device for weight in model.parameters() if weight.is_cuda}
    if gpus:
        budget, memory = GPU, min(map(_free_memory, gpus)) * len(gpus) // 2
    else:
        budget, memory = CPU, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 8
    return replace(
        budget,
        sequences=sequences or budget.sequences,
        cached_tokens=memory // bytes_per_token(model.config, model.dtype.itemsize),
    )


def _free_memory(gpu: torch.device) -> int:
    unused = torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
    return torch.cuda.mem_get_info(gpu)[0] + unused


def bytes_per_token(config: PreTrainedConfig, item_size: int) -> int:
    """What one token takes in the KV cache, over all layers."""
    config = config.get_text_config()
    # A model without attention names none of these, and its state does not grow with the text.
    heads = getattr(config, "num_attention_heads", 1)
    width = getattr(config, "head_dim", None) or getattr(config, "hidden_size", 1) // heads
    shared_heads = getattr(config, "num_key_value_heads", None) or heads
    layers = getattr(config, "num_hidden_layers", 1)
    return max(1, int(2 * layers * shared_heads * width * item_size))
