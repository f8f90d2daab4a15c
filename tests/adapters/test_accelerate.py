"""The installed accelerate still has the private names that its adapter uses."""

import torch
from accelerate.hooks import ModelHook, add_hook_to_module
from accelerate.optimizer import AcceleratedOptimizer
from accelerate.state import AcceleratorState

from cruxtune.adapters.accelerate import has_device_hook, unwrap_optimizer


def test_a_module_has_a_device_hook_once_accelerate_adds_one():
    layer = torch.nn.Linear(1, 1)
    assert not has_device_hook(layer)
    assert has_device_hook(add_hook_to_module(layer, ModelHook()))


def test_an_optimiser_is_found_with_or_without_the_wrapper(monkeypatch):
    # The wrapper asks for the state that all of a process's trainers share. It is left unset.
    monkeypatch.setattr(AcceleratorState, "__init__", lambda self: None)
    adam = torch.optim.AdamW(torch.nn.Linear(1, 1).parameters())
    assert unwrap_optimizer(AcceleratedOptimizer(adam, device_placement=False)) is adam
    assert unwrap_optimizer(adam) is adam
