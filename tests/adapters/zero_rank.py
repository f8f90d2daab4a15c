"""One of two ranks that use DeepSpeed's adapter on real ZeRO engines, and write what they saw."""

import sys
from contextlib import suppress
from pathlib import Path

import deepspeed
import torch
from deepspeed.comm.torch import build_shm_op
from deepspeed.runtime.zero import parameter_offload
from deepspeed.utils import safe_get_full_optimizer_state

from cruxtune.adapters import deepspeed as adapter
from cruxtune.adapters.torch import without_forward_hooks
from cruxtune.core.files import write_json


def start(stage):
    """Each of the two weights has 9 elements, which 2 ranks cannot split evenly."""
    model = torch.nn.Sequential(*(torch.nn.Linear(3, 3, bias=False) for _ in range(2)))
    adam = torch.optim.AdamW([{"params": [weight]} for weight in model.parameters()])
    config = {
        "train_micro_batch_size_per_gpu": 1,
        "zero_optimization": {"stage": stage, "stage3_param_persistence_threshold": 0},
    }
    engine, zero, *_ = deepspeed.initialize(model=model, optimizer=adam, config=config)
    return model, adam, engine, zero


def look_at_state(stage):
    model, adam, _, zero = start(stage)
    for partition in adapter.master_partitions(zero):
        adam.state[partition] = {"exp_avg": torch.full_like(partition, 7)}
    adapter.link_moments(zero)
    weight = model[1].weight
    return {
        "finds_adam": adapter.base_optimizer(zero) is adam,
        "moment": safe_get_full_optimizer_state(weight, "exp_avg").tolist(),
        "sharded": adapter.is_sharded(weight),
        "numel": [weight.numel(), adapter.full_numel(weight), adapter.local_shard(weight).numel()],
    }


def look_at_zero3():
    model, _, engine, zero = start(3)
    for _ in range(3):
        engine.backward(engine(torch.ones(1, 3)).sum())
        engine.step()
    coordinator = zero.parameter_offload.get_param_coordinator()
    notes = {"traced": [coordinator.is_complete_trace()], "held": []}
    weight = model[0].weight
    weight.all_gather()
    notes["held"].append(weight.numel())
    adapter.reset_prefetch(zero)
    notes["traced"].append(coordinator.is_complete_trace())
    notes["held"].append(weight.numel())
    adapter.begin_forward_pass(zero)
    notes["recording"] = coordinator.is_record_trace()

    with without_forward_hooks(model, adapter.is_zero_hook):
        model[0].register_forward_pre_hook(lambda *_: notes.update(unhooked=weight.numel()))
        with suppress(RuntimeError):  # The layer has no weights to multiply by.
            model(torch.ones(1, 3))

    notes["stacked"] = [len(parameter_offload.FWD_MODULE_STACK)]
    adapter.clear_module_stack()
    notes["stacked"].append(len(parameter_offload.FWD_MODULE_STACK))
    return notes | {"shard_numel": adapter.shard_numel(weight)}


if __name__ == "__main__":
    known = "deepspeed_shm_comm" in deepspeed.ops.__compatible_ops__
    adapter.disable_shared_memory_op()
    notes = {"shared_memory_op": {"known": known, "built": build_shm_op() is not None}}
    deepspeed.init_distributed("gloo", auto_mpi_discovery=False)
    notes |= {f"stage {stage}": look_at_state(stage) for stage in (1, 2, 3)} | look_at_zero3()
    write_json(Path(sys.argv[1], f"rank-{torch.distributed.get_rank()}.json"), notes)
    torch.distributed.destroy_process_group()
