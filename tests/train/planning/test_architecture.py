"""The sizes that plans rest on, against the real architectures on the meta device."""

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, GPT2Config, LlamaConfig, Qwen3Config

from cruxtune.core.config.load import load_config, preset_names
from cruxtune.core.config.model import ModelConfig
from cruxtune.core.config.train import TrainConfig
from cruxtune.train.data.tree_attention import packing_obstacle
from cruxtune.train.distributed.zero import deepspeed_config
from cruxtune.train.model import adapt
from cruxtune.train.planning.architecture import PRESET_MODELS, find_architecture, measure
from cruxtune.train.planning.plan import plan
from tests.conftest import SMALL_MODEL

CODE_LLAMA_34B = LlamaConfig(
    hidden_size=8192,
    num_hidden_layers=48,
    num_attention_heads=64,
    num_key_value_heads=8,
    intermediate_size=22016,
    vocab_size=32000,
)
CODE_LLAMA_7B = LlamaConfig(vocab_size=32016)  # The class's defaults are Llama 7B's.


def build(architecture, **options):
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(architecture, **options)


def trainable(model, train):
    with torch.device("meta"):
        model = adapt(model, train)
    return sum(weight.numel() for weight in model.parameters() if weight.requires_grad)


@pytest.mark.parametrize(
    ("preset", "architecture", "parameters", "trained"),
    [
        ("paper-34b", CODE_LLAMA_34B, 33_743_970_304, 33_743_970_304),
        ("lora-34b", CODE_LLAMA_34B, 33_743_970_304, 108_920_832),
        ("lora-7b", CODE_LLAMA_7B, 6_738_546_688, 39_976_960),
    ],
)
def test_the_real_architecture_builds_with_its_presets_settings(
    preset, architecture, parameters, trained
):
    config = load_config(preset)
    model = build(architecture, dtype=torch.bfloat16, attn_implementation=config.model.attention)
    assert measure(model) == PRESET_MODELS[config.model.name]
    assert packing_obstacle(model, config.train.max_length) is None
    model.activation_checkpointing_enable()
    assert trainable(model, config.train) == trained
    planned = plan(preset)
    assert (planned.parameters, planned.trainable_parameters) == (parameters, trained)


def test_paper_34b_is_zero3_without_offload_on_16_gpus():
    config = load_config("paper-34b")
    zero = deepspeed_config(config.train, bf16=True)["zero_optimization"]
    assert zero["stage"] == 3
    assert not [key for key in zero if key.startswith("offload")]
    assert plan(config).hardware == "2 nodes, each with 8 GPUs of 80 GiB"
    assert (config.data.functions, config.train.formats) == (140_000, ("input", "output"))


def test_every_presets_model_is_known_by_heart():
    assert {load_config(name).model.name for name in preset_names()} == set(PRESET_MODELS)
    assert measure(build(AutoConfig.from_pretrained(SMALL_MODEL))) == PRESET_MODELS[SMALL_MODEL]


@pytest.mark.parametrize(
    "architecture", [GPT2Config(), Qwen3Config(num_hidden_layers=3)], ids=["gpt2", "qwen3"]
)
@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
def test_any_other_model_is_measured_from_its_config_alone(tmp_path, architecture):
    architecture.save_pretrained(tmp_path)
    found = find_architecture(ModelConfig(name=str(tmp_path)))
    assert found.parameters == build(architecture).num_parameters()
    assert 5 * found.adapter_per_rank == trainable(build(architecture), TrainConfig(lora_rank=5))
