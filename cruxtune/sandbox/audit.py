"""The fallback for kernels without Landlock or seccomp: refuse the same things from Python.

It stops mistakes. A program that sets out to get past it can.
"""

import os
import sys
from collections.abc import Sequence
from typing import Any

_DENIED = (
    "ctypes.", "socket.", "subprocess.", "resource.", "os.chmod", "os.chown", "os.exec", "os.fork",
    "os.kill", "os.link", "os.posix_spawn", "os.removexattr", "os.setxattr", "os.spawn",
    "os.symlink", "os.system", "os.utime",
)  # fmt: skip
_READS = ("os.listdir", "os.scandir")
_WRITES = {"os.mkdir": 1, "os.remove": 1, "os.rename": 2, "os.rmdir": 1, "os.truncate": 1}
"""How many of each event's first arguments are paths."""
_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


def enforce(readable: Sequence[str], writable: Sequence[str]) -> None:
    may_write = tuple(os.path.realpath(path) + os.sep for path in writable)
    may_read = may_write + tuple(os.path.realpath(path) + os.sep for path in readable)

    def check(path: Any, roots: tuple[str, ...]) -> None:
        if isinstance(path, int):
            return
        if not (os.path.realpath(os.fsdecode(path or ".")) + os.sep).startswith(roots):
            raise PermissionError(f"the sandbox denies access to {path!r}")

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            check(arguments[0], may_write if arguments[2] & _WRITING_FLAGS else may_read)
        elif event in _READS:
            check(arguments[0], may_read)
        elif event in _WRITES:
            for path in arguments[: _WRITES[event]]:
                check(path, may_write)
        elif event.startswith(_DENIED):
            raise PermissionError(f"the sandbox denies {event}")

    sys.addaudithook(hook)
