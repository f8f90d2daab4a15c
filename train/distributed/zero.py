"""Start and stop DeepSpeed, and read and write ZeRO's sharded state as whole tensors."""

import json
import logging
from importlib.resources import files
from typing import Any

import torch
from torch import Tensor

from cruxtune.adapters.deepspeed import (
    clear_module_stack,
    disable_shared_memory_op,
    is_sharded,
    local_shard,
    shard_numel,
)
from cruxtune.core.config.train import TrainConfig


def deepspeed_config(train: TrainConfig, *, bf16: bool, rows: int = 1) -> dict[str, Any]:
    """The profile of `train.zero_stage` with the run's settings. transformers fills in "auto"."""
    profile = files("cruxtune.configs") / "deepspeed" / f"zero{train.zero_stage}.json"
    config: dict[str, Any] = json.loads(profile.read_text())
    host = {"device": "cpu", "pin_memory": torch.cuda.is_available()}
    if train.offload != "none":
        config["zero_optimization"]["offload_optimizer"] = host
    if train.offload == "all":
        config["zero_optimization"]["offload_param"] = host
    return config | {
        "bf16": {"enabled": bf16},
        "gradient_clipping": train.max_grad_norm,
        # The trainer sizes the micro-batches and says where each step ends.
        "train_micro_batch_size_per_gpu": rows,
        "gradient_accumulation_steps": 1,
        # torch's fused AdamW runs on the host too. DeepSpeed's own would have to be compiled on
        # every machine, by an nvcc that matches torch.
        "zero_force_ds_cpu_optimizer": False,
    }


def start_deepspeed() -> None:
    """Hand DeepSpeed the process group, which must be up already."""
    import deepspeed

    disable_shared_memory_op()
    deepspeed.utils.logger.setLevel(logging.ERROR)
    backend = torch.distributed.get_backend()
    deepspeed.init_distributed(backend, auto_mpi_discovery=False, verbose=False)


def stop_deepspeed(accelerator: Any) -> None:
    """Let go of a model and its optimiser's state, which DeepSpeed would keep alive."""
    accelerator.free_memory()
    clear_module_stack()


def gather(parameter: Any, moment: str | None) -> Tensor:
    """A parameter's fp32 weights, or one of its Adam moments. All ranks must call this together."""
    from deepspeed.utils import safe_get_full_fp32_param, safe_get_full_optimizer_state

    if moment:
        return safe_get_full_optimizer_state(parameter, moment)  # type: ignore[no-any-return]
    return safe_get_full_fp32_param(parameter)  # type: ignore[no-any-return]


def scatter(parameter: Any, moment: str | None, whole: Tensor) -> None:
    """Set this rank's part of a parameter's weights, or of one of its moments."""
    from deepspeed import utils

    if not is_sharded(parameter):
        if moment:
            utils.safe_set_full_optimizer_state(parameter, whole, moment)
        else:
            utils.safe_set_full_fp32_param(parameter, whole)
            parameter.data.copy_(whole)
        return

    # ZeRO-3's `safe_set_full_*` fail on a parameter whose size the ranks do not divide.
    size = shard_numel(parameter)
    part = whole.flatten()[torch.distributed.get_rank() * size :][:size]
    part = torch.nn.functional.pad(part, (0, size - len(part)))
    if moment:
        utils.safe_set_local_optimizer_state(parameter, part, moment)
    else:
        utils.safe_set_local_fp32_param(parameter, part)
        local_shard(parameter).data.copy_(part)
