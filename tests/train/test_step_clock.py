"""The FLOPs behind a run's MFU, against torch's own count."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoModelForCausalLM, GPT2Config, LlamaConfig, MixtralConfig

from cruxtune.core.config.train import TrainConfig
from cruxtune.train.model import adapt
from cruxtune.train.trainers.step_clock import model_flops

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 300}
LLAMA = LlamaConfig(intermediate_size=48, num_key_value_heads=2, **SIZES)


@pytest.mark.parametrize(
    ("architecture", "lora_rank"),
    [(LLAMA, 0), (LLAMA, 4), (GPT2Config(**SIZES), 0)],
    ids=["full", "lora", "gpt2"],
)
def test_the_flops_are_those_of_the_matrix_products_with_weights(architecture, lora_rank):
    model = AutoModelForCausalLM.from_config(architecture)
    model = adapt(model, TrainConfig(lora_rank=lora_rank))
    model.enable_input_require_grads()
    tokens, labels = 20, 3
    with FlopCounterMode(display=False) as counter:
        inputs = torch.zeros((1, tokens), dtype=torch.long)
        output = model(inputs, logits_to_keep=torch.arange(labels), use_cache=False)
        output.logits.sum().backward()
    counts = counter.get_flop_counts()["Global"]
    counted = sum(counts.get(op, 0) for op in (torch.ops.aten.mm, torch.ops.aten.addmm))
    flops = model_flops(model)
    assert flops.per_token * tokens + flops.per_label * labels == counted


def test_a_mixture_of_experts_is_not_counted():
    with torch.device("meta"):
        assert model_flops(AutoModelForCausalLM.from_config(MixtralConfig(**SIZES))) is None
