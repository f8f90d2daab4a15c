"""Decide the system calls that seccomp and Landlock cannot, and measure a program's resources.

A new process and a signal are let through or refused by the numbers in the call, which cannot
change while it waits. A path can, so the supervisor changes modes and times itself, on a file that
it holds open and has found to lie in the scratch folder.
"""

import ctypes
import errno
import fcntl
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cruxtune.sandbox.wide.calls import call, supervised_calls

MOST_AT_ONCE = 64
MOST_IN_ALL = 1024
"""Counted as they are asked for, so it holds even when many are asked for at once."""

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTICE = struct.Struct("=QIIiIQ6Q")
_CARRY_ON = 1
_AT_CWD, _AT_NO_FOLLOW = -100, 0x100
_LONGEST_PATH, _TWO_TIMES = 4096, 32
_HELD_KIB = re.compile(rb"^Rss(?:Anon|Shmem):\s*(\d+)", re.MULTILINE)


class Supervisor:
    """Watches over the process group `group`, whose calls wait on `listener`."""

    def __init__(self, listener: int, group: int, scratch: str) -> None:
        self._listener, self._group = listener, group
        self._scratch = os.fsencode(scratch) + b"/"
        self._names = supervised_calls()
        self._started = 0

    def answer(self) -> None:
        """Allow or deny one waiting call. Its caller may have since died or been interrupted."""
        notice = bytearray(_NOTICE.size)
        with suppress(FileNotFoundError):
            fcntl.ioctl(self._listener, _RECEIVE, notice)
            ticket, caller, _, number, _, _, *arguments = _NOTICE.unpack(notice)
            try:
                error, flags = 0, self._rule(self._names[number], caller, arguments)
            except OSError as refusal:
                error, flags = refusal.errno or errno.EPERM, 0
            except (OverflowError, ValueError):
                error, flags = errno.EFAULT, 0
            fcntl.ioctl(self._listener, _SEND, struct.pack("=QqiI", ticket, 0, -error, flags))

    def usage(self) -> tuple[float, int, int]:
        """The group's CPU seconds, bytes of memory that no file backs, and bytes written."""
        ticks = held = written = 0
        for member in self._members():
            with suppress(OSError, IndexError):  # It has just ended.
                ticks += sum(map(int, _read(member, "stat").rpartition(b")")[2].split()[11:15]))
                held += sum(map(int, _HELD_KIB.findall(_read(member, "status"))))
                written += int(_read(member, "io").split()[3])
        return ticks / os.sysconf("SC_CLK_TCK"), held << 10, written

    def _rule(self, name: str, caller: int, arguments: list[int]) -> int:
        if name in ("clone", "fork", "vfork"):
            if self._started >= MOST_IN_ALL or len(self._members()) >= MOST_AT_ONCE:
                raise OSError(errno.EAGAIN, "too many processes")
            self._started += 1
            return _CARRY_ON
        if name in ("kill", "tgkill"):
            target = _signed(arguments[0])
            whole_group = name == "kill" and target in (0, -self._group)
            if not (whole_group or (target > 0 and os.getpgid(target) == self._group)):
                raise OSError(errno.EPERM, "not one of its own")
            return _CARRY_ON
        self._change_file(name, caller, *arguments[:4])
        return 0

    def _change_file(self, name: str, caller: int, a: int, b: int, c: int, d: int) -> None:
        if name == "utimensat":
            times = _peek(caller, c, _TWO_TIMES).ljust(_TWO_TIMES, b"\0") if c else 0
            with self._own_file(caller, a, b, follow=not d & _AT_NO_FOLLOW) as path:
                call("utimensat", _AT_CWD, path, times, 0)
            return
        folder, address, mode = {"chmod": (_AT_CWD, a, b), "fchmod": (a, 0, b)}.get(name, (a, b, c))
        with self._own_file(caller, folder, address, follow=True) as path:
            os.chmod(path, mode & 0o777)  # Never set-user-id.

    @contextmanager
    def _own_file(self, caller: int, folder: int, address: int, *, follow: bool) -> Iterator[bytes]:
        """A name that is tied to the file which the caller means, if that is the caller's own."""
        process = b"/proc/%d/" % caller
        path = process + (b"cwd" if _signed(folder) == _AT_CWD else b"fd/%d" % _signed(folder))
        if address:
            named = _peek(caller, address, _LONGEST_PATH).partition(b"\0")[0]
            if not named:
                raise OSError(errno.ENOENT, "an empty path")
            # libc changes a link's own mode through /proc/self, which here would be the worker.
            if named.startswith(b"/proc/self/"):
                named = process + named.removeprefix(b"/proc/self/")
            path = os.path.join(path, named)
        handle = os.open(path, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
        try:
            tied = b"/proc/self/fd/%d" % handle
            if not os.readlink(tied).startswith(self._scratch):
                raise OSError(errno.EPERM, "outside the scratch folder")
            yield tied
        finally:
            os.close(handle)

    def _members(self) -> list[int]:
        if not self._started:
            return [self._group]
        members = []
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                if os.getpgid(int(name)) == self._group:
                    members.append(int(name))
        return members


def _signed(argument: int) -> int:
    return ctypes.c_int(argument).value


def _read(process: int, name: str) -> bytes:
    with open(f"/proc/{process}/{name}", "rb") as file:
        return file.read()


def _peek(process: int, address: int, size: int) -> bytes:
    with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)
