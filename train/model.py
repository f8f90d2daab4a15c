"""Load the model to train, add its adapter, and describe it beside its saved weights."""

import copy
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import PreTrainedTokenizerBase

from cruxtune.core.config.model import ModelConfig
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_json
from cruxtune.inference.models import load_model
from cruxtune.inference.sources import find_model
from cruxtune.train.devices import declare_device, visible_gpus


def load_trainable(config: Config, *, bf16: bool) -> Any:
    """Call this once the training arguments exist: under ZeRO-3 they make it load in shards."""
    train = config.train
    if train.zero_stage == 3 and find_model(config.model.name, config.model.revision).base:
        raise InputError(
            f"{config.model.name} is an adapter, which cannot be merged into sharded weights. "
            "Merge it first with `cruxtune export`, or lower train.zero_stage."
        )
    # Updates are too small for bf16 weights to hold. DeepSpeed keeps an fp32 copy of its own, and
    # so does PEFT of the adapter; with neither, the model itself stays in fp32 under autocast.
    halved = bf16 and bool(train.zero_stage or train.lora_rank)
    model = load_model(config.model, dtype=torch.bfloat16 if halved else torch.float32)
    torch.manual_seed(config.seed)
    return adapt(model, train)


def lora_config(train: TrainConfig) -> LoraConfig:
    return LoraConfig(
        task_type="CAUSAL_LM",
        target_modules="all-linear",
        r=train.lora_rank,
        lora_alpha=train.lora_alpha,  # type: ignore[arg-type]
    )


def adapt(model: Any, train: TrainConfig) -> Any:
    """`model` with only what `train` trains left unfrozen."""
    if not train.lora_rank:
        return model.requires_grad_()
    # DeepSpeed wants all parameters in one dtype.
    return get_peft_model(model, lora_config(train), autocast_adapter_dtype=not train.zero_stage)


def save_description(model: Any, base: ModelConfig, folder: Path, *, bf16: bool) -> None:
    """Write the files that, beside the weights, make `folder` a model or an adapter."""
    if isinstance(model, PeftModel):
        source = find_model(base.name, base.revision)
        adapter = copy.copy(model.peft_config["default"])
        adapter.base_model_name_or_path = (
            base.name if source.commit else str(Path(base.name).resolve())
        )
        adapter.revision = base.revision
        adapter.inference_mode = True
        adapter.save_pretrained(str(folder))
        return
    architecture = copy.deepcopy(model.config)
    architecture.dtype = torch.bfloat16 if bf16 else torch.float32
    architecture.save_pretrained(folder)
    add_older_keys(folder / "config.json")
    # `save_pretrained` would refuse the harmless contradictions that many published models have.
    model.generation_config.to_json_file(folder / "generation_config.json")


def add_older_keys(path: Path) -> None:
    """Make a `config.json` mean the same to transformers 4, and to the servers built on it.

    They pass over `rope_parameters` in silence, and would run Code Llama with a rotary base of
    10,000 in place of 1,000,000.
    """
    config = read_json(path)
    rope = dict(config.get("rope_parameters") or {})
    if "rope_theta" in rope:
        config["rope_theta"] = rope.pop("rope_theta")
        if rope.get("rope_type", "default") != "default":
            config["rope_scaling"] = config["rope_parameters"]
    write_json(path, {**config, "torch_dtype": config["dtype"]})


def save_model(model: Any, tokenizer: PreTrainedTokenizerBase, folder: Path) -> None:
    # Saving imports DeepSpeed, to see if the model is wrapped in it.
    declare_device(on_gpu=bool(visible_gpus()))
    model.save_pretrained(folder, max_shard_size="5GB")
    add_older_keys(folder / "config.json")
    tokenizer.save_pretrained(folder)
