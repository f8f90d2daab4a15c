"""The installed torch still has the private names that its adapter uses."""

from datetime import timedelta

import torch
from torch.distributed import distributed_c10d

from cruxtune.adapters.torch import (
    has_forward_pre_hooks,
    set_default_group_timeout,
    without_forward_hooks,
)


def test_a_module_has_forward_pre_hooks_only_while_one_is_registered():
    layer = torch.nn.Identity()
    with layer.register_forward_pre_hook(lambda *_: None):
        assert has_forward_pre_hooks(layer)
    assert not has_forward_pre_hooks(layer)


def test_hooks_that_were_taken_out_come_back_in_their_order():
    model, calls = torch.nn.Sequential(torch.nn.Identity()), []

    def unwanted(*_):
        calls.append("unwanted")

    for register in (model[0].register_forward_pre_hook, model[0].register_forward_hook):
        register(unwanted)
        register(lambda *_: calls.append("kept"))
    with without_forward_hooks(model, lambda hook: hook is unwanted):
        model(0)
    assert calls == ["kept", "kept"]
    model(0)
    assert calls[2:] == ["unwanted", "kept", "unwanted", "kept"]


def test_both_back_ends_take_the_default_timeout(monkeypatch):
    for name in ("default_pg_timeout", "default_pg_nccl_timeout"):
        monkeypatch.setattr(distributed_c10d, name, timedelta(0))
    set_default_group_timeout(timedelta(hours=7))
    for backend in ("gloo", "nccl"):
        assert distributed_c10d._get_default_timeout(backend) == timedelta(hours=7)
