"""accelerate's private names: its device hooks, and the optimiser inside its wrapper."""

from typing import Any


def has_device_hook(module: Any) -> bool:
    """Whether accelerate moves the weights or inputs of `module` between devices when it runs."""
    return hasattr(module, "_hf_hook")


def unwrap_optimizer(optimizer: Any) -> Any:
    """The torch or ZeRO optimiser inside the wrapper that a trainer and its callbacks are given."""
    return getattr(optimizer, "optimizer", optimizer)
