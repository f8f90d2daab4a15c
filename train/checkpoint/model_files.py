"""Write a checkpoint's tensors, config and tokenizer so that transformers 4 and 5 load them."""

import copy
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from safetensors.torch import save_file
from transformers import PreTrainedTokenizerBase

from cruxtune.core.config.model import ModelConfig
from cruxtune.core.files import read_json, write_json
from cruxtune.inference.sources import find_model
from cruxtune.train.checkpoint.checkpoints import flush_to_disk, follow_umask


def write_tensors(tensors: dict[str, torch.Tensor], path: Path) -> None:
    save_file(tensors, path, metadata={"format": "pt"})
    follow_umask(path)
    flush_to_disk(path)


def save_description(model: Any, base: ModelConfig, folder: Path, *, bf16: bool) -> None:
    """Write the files that, beside the weights, make `folder` a model or an adapter."""
    if isinstance(model, PeftModel):
        source = find_model(base.name, base.revision)
        adapter = copy.copy(model.peft_config["default"])
        adapter.base_model_name_or_path = (
            base.name if source.commit else str(Path(base.name).resolve())
        )
        adapter.revision = source.commit
        adapter.inference_mode = True
        adapter.save_pretrained(str(folder))
        return
    architecture = copy.deepcopy(model.config)
    architecture.dtype = torch.bfloat16 if bf16 else torch.float32
    architecture.save_pretrained(folder)
    add_older_keys(folder / "config.json")
    # `save_pretrained` would refuse the harmless contradictions that many published models have.
    model.generation_config.to_json_file(folder / "generation_config.json")


def save_tokenizer(tokenizer: PreTrainedTokenizerBase, folder: Path) -> None:
    """transformers 5 writes two settings that 4 fails on, yet still reads their older forms."""
    tokenizer.save_pretrained(folder)
    config = read_json(folder / "tokenizer_config.json")
    if isinstance(config.get("extra_special_tokens"), list):
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    if config.get("tokenizer_class") == "TokenizersBackend":
        config["tokenizer_class"] = "PreTrainedTokenizerFast"
    write_json(folder / "tokenizer_config.json", config)


def add_end_of_turn(folder: Path, token: int) -> None:
    """Have `generate` and servers stop where training ended a reply. A base model would run on."""
    path = folder / "generation_config.json"
    config = read_json(path)
    own = config.get("eos_token_id")
    ends = [end for end in (own if isinstance(own, list) else [own]) if end is not None]
    if token not in ends:
        write_json(path, {**config, "eos_token_id": [*ends, token]})


def add_older_keys(path: Path) -> None:
    """Make a `config.json` mean the same to transformers 4, and to the servers built on it.

    They pass over `rope_parameters` in silence, and would run Code Llama with a rotary base of
    10,000 in place of 1,000,000.
    """
    config = read_json(path)
    rope = config.get("rope_parameters") or {}
    if "rope_theta" in rope:
        config["rope_theta"] = rope["rope_theta"]
        if rope.get("rope_type", "default") != "default":
            config["rope_scaling"] = rope
    write_json(path, {**config, "torch_dtype": config["dtype"]})
