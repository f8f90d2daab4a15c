"""QLoRA's base model: linear layers in 4-bit NF4, through bitsandbytes.

An adapter that was trained on such a base corrects its rounded weights, not the original ones. So
its folder says how they were rounded, and whoever loads it rounds them in the same way.
"""

import logging
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from transformers import BitsAndBytesConfig
from transformers.pytorch_utils import Conv1D

from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_json
from cruxtune.inference.sources import Source

QUANTIZATION_FILE = "quantization_config.json"


def import_bitsandbytes() -> None:
    """Call this before PEFT makes an adapter or TRL's GRPO is imported: both import it if they can.

    On a CPU with bf16 units, that import asks `kernels` for compiled code from the hub, which we
    never run, and warns if it gets none.
    """
    if "bitsandbytes" in sys.modules or find_spec("bitsandbytes") is None:
        return
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    kernels = sys.modules.get("kernels")
    sys.modules["kernels"] = None  # type: ignore[assignment]
    try:
        import_module("bitsandbytes")
    finally:
        del sys.modules["kernels"]
        if kernels:
            sys.modules["kernels"] = kernels


def check_quantizable(source: Source) -> None:
    if find_spec("bitsandbytes") is None:
        raise InputError(
            f"Loading {source.name} in 4 bits, as QLoRA does, needs bitsandbytes. Install cruxtune "
            "with its extra `qlora`, or run `pip install bitsandbytes`."
        )
    if source.base:
        raise InputError(
            f"{source.name} is an adapter, which cannot be merged into 4-bit weights. Merge it "
            "first with `cruxtune export`, or set train.quantization=none."
        )


def nf4(dtype: torch.dtype) -> BitsAndBytesConfig:
    """The settings of the QLoRA paper, for weights that are read and computed in `dtype`."""
    return BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=True,
        bnb_4bit_compute_dtype=dtype,
    )


def record_quantization(folder: Path, dtype: torch.dtype) -> None:
    write_json(folder / QUANTIZATION_FILE, nf4(dtype).to_dict())


def recorded_dtype(file: Path) -> torch.dtype:
    """What the base was rounded from. From another dtype, some weights would get other codes."""
    record = read_json(file)
    for dtype in (torch.bfloat16, torch.float32):
        if isinstance(record, dict) and all(
            record.get(key) == value for key, value in nf4(dtype).to_dict().items() if "4bit" in key
        ):
            return dtype
    raise InputError(
        f"{file} describes a quantisation that cruxtune does not train with. Merge the adapter "
        "into its model and name that."
    )


def finish_quantizing(model: Any, source: Source) -> None:
    from bitsandbytes.nn.modules import Linear4bit

    for layer in model.modules():
        if isinstance(layer, Linear4bit):
            if layer.source_cls is Conv1D:  # transformers would export its weights transposed.
                raise InputError(
                    f"{source.name} has GPT-2's Conv1D layers, which cannot be exported from 4 "
                    "bits. Set train.quantization=none."
                )
            # On such a CPU the first evaluation would repack the weights, and spoil training.
            layer.support_avx512bf16_for_cpu = False


def dequantize(model: Any, dtype: torch.dtype) -> None:
    """Make `model` a plain one in `dtype`, whose weights have the 4-bit values."""
    model.dequantize(dtype)
    del model.is_loaded_in_4bit
    model.config.dtype = dtype
    for weight in model.parameters():  # `model.to` would round the rotary frequencies too.
        weight.data = weight.data.to(dtype)
