"""DeepSpeed's private and undocumented names: ZeRO's shards, optimiser state, hooks and prefetch.

DeepSpeed is imported only where it is needed, so a run without it can ask about its parameters.
"""

from typing import Any

from torch import Tensor


def disable_shared_memory_op() -> None:
    """On the CPU, DeepSpeed would spend minutes compiling an optional shared-memory all-reduce."""
    import deepspeed

    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False


def is_sharded(parameter: Tensor) -> bool:
    """Whether ZeRO-3 splits `parameter` over the ranks."""
    return hasattr(parameter, "ds_id")


def full_numel(parameter: Tensor) -> int:
    """The elements of the whole parameter. `numel()` is 0 while it is sharded."""
    return getattr(parameter, "ds_numel", parameter.numel())


def local_shard(parameter: Tensor) -> Tensor:
    """This rank's flat, padded part of a sharded parameter, or all of one that is not sharded."""
    return getattr(parameter, "ds_tensor", parameter)


def shard_numel(parameter: Any) -> int:
    """The elements of a sharded parameter that each rank holds, padding included."""
    return int(parameter.ds_tensor.ds_numel)


def base_optimizer(zero: Any) -> Any:
    """The torch optimiser that the ZeRO optimiser `zero` wraps."""
    return zero.optimizer


def master_partitions(zero: Any) -> list[Tensor]:
    """The flat fp32 tensors that this rank's Adam updates under the ZeRO optimiser `zero`."""
    if hasattr(zero, "fp32_partitioned_groups_flat"):  # ZeRO-3
        return list(zero.fp32_partitioned_groups_flat)
    return list(zero.single_partition_of_fp32_groups)


def link_moments(zero: Any) -> None:
    """Let parameters find their Adam moments. ZeRO-1 and 2 would link only the first group's."""
    if hasattr(zero, "_lazy_init_hp_params_optimizer_state"):
        zero._lazy_init_hp_params_optimizer_state()


def is_zero_hook(hook: object) -> bool:
    """Whether `hook` is one of the forward hooks in which ZeRO-3 all-gathers and frees weights."""
    return getattr(hook, "__module__", "").startswith("deepspeed.")


def reset_prefetch(zero: Any) -> None:
    """Free the weights that ZeRO-3 has prefetched, and forget the order of modules it recorded."""
    zero.empty_partition_cache()
    coordinator = zero.parameter_offload.get_param_coordinator()
    if not coordinator.is_invalid_trace():
        coordinator._invalidate_trace()


def begin_forward_pass(zero: Any) -> None:
    """What ZeRO-3 does when its outermost module is called. It prefetches only by such passes."""
    zero.parameter_offload.get_param_coordinator().reset_step()


def clear_module_stack() -> None:
    """ZeRO-3 never takes a recomputed layer that stops early off this list, and so keeps it."""
    from deepspeed.runtime.zero.parameter_offload import FWD_MODULE_STACK

    FWD_MODULE_STACK.clear()
