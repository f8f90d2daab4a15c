import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM

from cruxtune.core.config.train import TrainConfig
from cruxtune.core.ranks import Ranks
from cruxtune.train.checkpoint.model_files import write_tensors
from cruxtune.train.checkpoint.state import TrainedState
from cruxtune.train.model import adapt
from cruxtune.train.planning.architecture import measure

SIZES = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
TEXT = SIZES | {"vocab_size": 64, "num_key_value_heads": 1, "head_dim": 8}
LORA = TrainConfig(lora_rank=2)


def gemma():
    vision = SIZES | {"image_size": 16, "patch_size": 8}
    config = AutoConfig.for_model(
        "gemma3", text_config=TEXT, vision_config=vision, mm_tokens_per_image=4
    )
    return AutoModelForCausalLM.from_config(config)


def trained(model):
    return {name: p for name, p in model.named_parameters() if p.requires_grad}


def test_text_reaches_every_adapter_and_the_plan_counts_them():
    model = gemma()
    planned = measure(model).adapter_per_rank * LORA.lora_rank
    model = adapt(model, LORA)
    tokens = torch.tensor([[3, 4, 5]])
    model(input_ids=tokens, labels=tokens).loss.backward()
    assert [name for name, p in trained(model).items() if p.grad is None] == []
    assert sum(p.numel() for p in trained(model).values()) == planned


@pytest.mark.parametrize("kind", ["gemma3", "phi4_multimodal"])
def test_only_the_decoder_is_adapted_wherever_the_encoders_lie(kind):
    with torch.device("meta"):
        model = adapt(AutoModelForCausalLM.from_config(AutoConfig.for_model(kind)), LORA)
    names = " ".join(trained(model))
    assert "layers.0.mlp.down_proj" in names
    assert [word for word in ("vision", "image", "audio") if word in names] == []


def test_an_adapter_that_covers_the_vision_tower_still_resumes(tmp_path):
    def state(model):
        found = TrainedState(model, torch.optim.AdamW(trained(model).values()))
        found.start_adam(1)
        return found

    old = get_peft_model(gemma(), LoraConfig(r=2, target_modules="all-linear"))
    assert any("vision" in name for name in trained(old))
    (tmp_path / "optimizer").mkdir()
    files = state(old).files(resumable=True, bf16=False)
    state(old).copy_to_host(files, Ranks(), lambda name, own: write_tensors(own, tmp_path / name))
    new = adapt(gemma(), LORA)
    state(new).restore(tmp_path, moments=True)
    assert all(torch.equal(p, trained(old)[name]) for name, p in trained(new).items())
