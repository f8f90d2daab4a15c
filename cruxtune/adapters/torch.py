"""torch's private names: a module's forward hooks, and the default timeout of process groups."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from torch import nn
from torch.distributed import distributed_c10d


def has_forward_pre_hooks(module: nn.Module) -> bool:
    return bool(module._forward_pre_hooks)


@contextmanager
def without_forward_hooks(model: nn.Module, unwanted: Callable[[object], bool]) -> Iterator[None]:
    """Take out the `unwanted` forward hooks and pre-hooks, then put them back in the same order.

    The public way to remove a hook needs its handle, and cannot put it back in its place.
    """
    tables = [t for m in model.modules() for t in (m._forward_pre_hooks, m._forward_hooks)]
    before = [dict(table) for table in tables]
    for table in tables:
        for key in [key for key, hook in table.items() if unwanted(hook)]:
            del table[key]
    try:
        yield
    finally:
        for table, hooks in zip(tables, before, strict=True):
            table.clear()
            table.update(hooks)


def set_default_group_timeout(timeout: timedelta) -> None:
    """Applies to every process group that is made from now on without a timeout of its own."""
    vars(distributed_c10d).update(default_pg_timeout=timeout, default_pg_nccl_timeout=timeout)
