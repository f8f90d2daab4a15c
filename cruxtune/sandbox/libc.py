"""The Linux calls that Python does not wrap."""

import ctypes
import errno
import os
import sys

_libc = ctypes.CDLL(None, use_errno=True)
_SYSCALL, _PRCTL = (_libc.syscall, _libc.prctl) if sys.platform == "linux" else (None, None)


def syscall(number: int, *arguments: int | bytes) -> int:
    return _call(_SYSCALL, number, *arguments)


def prctl(option: int, first: int, second: int | bytes = 0) -> int:
    return _call(_PRCTL, option, first, second, 0, 0)


def _call(function: "ctypes._NamedFuncPointer | None", *arguments: int | bytes) -> int:
    if function is None:
        raise OSError(errno.ENOSYS, "this is not Linux")
    result: int = function(*[ctypes.c_long(a) if isinstance(a, int) else a for a in arguments])
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
