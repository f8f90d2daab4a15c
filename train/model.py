"""Load the model to train, and add its LoRA adapter."""

from typing import Any

import torch
from peft import LoraConfig, get_peft_model

from cruxtune.core.config.train import TrainConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.inference.models import load_model
from cruxtune.inference.quantization import import_bitsandbytes
from cruxtune.inference.sources import find_model
from cruxtune.train.distributed.devices import gpus_per_node
from cruxtune.train.lora_targets import other_modalities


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
    device = None
    if train.is_quantized:  # Each tensor is quantised as it reaches the device.
        device = f"cuda:{torch.cuda.current_device()}" if gpus_per_node(config.cluster) else "cpu"
    dtype = torch.bfloat16 if halved else torch.float32
    model = load_model(config.model, dtype=dtype, device_map=device, quantize=train.is_quantized)
    torch.manual_seed(config.seed)
    return adapt(model, train)


def lora_config(train: TrainConfig, model: Any) -> LoraConfig:
    return LoraConfig(
        task_type="CAUSAL_LM",
        target_modules="all-linear",
        exclude_modules=other_modalities(model),
        r=train.lora_rank,
        lora_alpha=train.lora_alpha,  # type: ignore[arg-type]
    )


def adapt(model: Any, train: TrainConfig) -> Any:
    """`model` with only what `train` trains left unfrozen."""
    if not train.lora_rank:
        return model.requires_grad_()
    import_bitsandbytes()
    # DeepSpeed wants all parameters in one dtype.
    adapter = lora_config(train, model)
    return get_peft_model(model, adapter, autocast_adapter_dtype=not train.zero_stage)
