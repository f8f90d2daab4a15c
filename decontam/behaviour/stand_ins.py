"""What a probed program gets in place of modules that the sandbox lacks, or that would stall it."""

import builtins
import sys
from types import ModuleType, SimpleNamespace
from typing import Any


class _Absent:
    """Stands for a package that the sandbox lacks, so that an incidental use does not fail."""

    def __getattr__(self, name: str) -> "_Absent":
        return self

    def __call__(self, *arguments: object, **keywords: object) -> "_Absent":
        return self


class _Numpy(_Absent):
    """The functions that do for a flat list what a built-in does."""

    array = asarray = list
    abs, all, any, max, min, sum = abs, all, any, max, min, sum
    arange, sort = range, sorted


def import_module(name: str, *arguments: Any, **keywords: Any) -> object:
    """A program's `__import__`."""
    # Searching for a package in vain is slow, and a program may be loaded for each call.
    if name.partition(".")[0] not in sys.stdlib_module_names:
        return _Numpy() if name == "numpy" else _Absent()
    try:
        module = builtins.__import__(name, *arguments, **keywords)
    except ImportError:
        return _Absent()
    if name == "time":
        return _changed(module, sleep=lambda seconds: None)
    if name == "threading":
        # In a real thread an exception is lost, and the caller may wait for ever for a result.
        at_once = {"start": module.Thread.run, "join": lambda self, timeout=None: None}
        return _changed(module, Thread=type("Thread", (module.Thread,), at_once))
    return module


def _changed(module: ModuleType, **names: object) -> object:
    return SimpleNamespace(**vars(module) | names)
