"""The system calls of the wide profile: those it adds, and those that the supervisor decides."""

import errno
import os

from cruxtune.sandbox import seccomp
from cruxtune.sandbox.libc import syscall
from cruxtune.sandbox.seccomp import ALLOW, DENY, Rules, by_argument, fail

# Each call's number on x86-64 and on Arm64.
# fmt: off
_ALLOWED: dict[str, tuple[int, int | None]] = {
    # starting a program and waiting for it
    "execve": (59, 221), "wait4": (61, 260), "waitid": (247, 95), "pipe": (22, None),
    "pipe2": (293, 59), "arch_prctl": (158, None), "set_tid_address": (218, 96),
    "rt_sigpending": (127, 136), "rt_sigtimedwait": (128, 137), "rt_sigsuspend": (130, 133),
    # facts about itself and the machine
    "getpgrp": (111, None), "getpgid": (121, 155), "getsid": (124, 156), "getrlimit": (97, 163),
    "getgroups": (115, 158), "getresuid": (118, 148), "getresgid": (120, 150), "time": (201, None),
    "sysinfo": (99, 179), "sched_getaffinity": (204, 123), "getcpu": (309, 168),
    # files, where Landlock lets it
    "umask": (95, 166), "statfs": (137, 43), "fstatfs": (138, 44), "faccessat2": (439, 439),
    "renameat2": (316, 276), "creat": (85, None), "symlink": (88, None), "symlinkat": (266, 36),
    "sendfile": (40, 71), "copy_file_range": (326, 285), "fadvise64": (221, 223),
    "msync": (26, 227), "flock": (73, 32),
    # event loops, whose only sockets are pairs that are connected to each other
    "epoll_create1": (291, 20), "epoll_ctl": (233, 21), "epoll_wait": (232, None),
    "epoll_pwait": (281, 22), "eventfd2": (290, 19), "sendto": (44, 206), "recvfrom": (45, 207),
    "sendmsg": (46, 211), "recvmsg": (47, 212), "shutdown": (48, 210), "getsockname": (51, 204),
    "getpeername": (52, 205),
}
_SUPERVISED: dict[str, tuple[int, int | None]] = {
    "clone": (56, 220), "fork": (57, None), "vfork": (58, None), "kill": (62, 129),
    "tgkill": (234, 131), "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53),
    "utimensat": (280, 88),
}
_OTHERS: dict[str, tuple[int, int]] = {
    "ioctl": (16, 29), "socketpair": (53, 199), "fcntl": (72, 25), "capset": (126, 91),
    "setxattr": (188, 5), "prlimit64": (302, 261), "seccomp": (317, 277), "fchmodat2": (452, 452),
}
# fmt: on

_ASK_SUPERVISOR = [(0x06, 0, 0, 0x7FC00000)]
_WHOLE = 0xFFFFFFFF
_CLONE_THREAD = 0x10000
_CLONE_OUTWARDS = 0x7E028000  # a new namespace of any kind, or the caller's own parent
_FCNTLS = (0, 1, 2, 3, 4, 5, 6, 7, 1030)  # duplicates, flags and locks
_IOCTLS = (0x541B, 0x5421, 0x5450, 0x5451)  # FIONREAD, FIONBIO, FIONCLEX, FIOCLEX
_UNIX = _STREAM = 1
_XATTR_CALLS = 9  # set, get and list, each by path, link and descriptor
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32


def number(name: str) -> int | None:
    """A call's number on this processor."""
    return {**_ALLOWED, **_SUPERVISED, **_OTHERS}[name][seccomp.architecture()[0]]


def call(name: str, *arguments: int | bytes) -> int:
    return syscall(number(name) or -1, *arguments)


def supervised_calls() -> dict[int, str]:
    return {found: name for name in _SUPERVISED if (found := number(name)) is not None}


class WideFilter(seccomp.Filter):
    def __init__(self) -> None:
        super().__init__(_rules())

    def listen(self) -> int:
        """Enforce the filter, and return the descriptor on which the supervised calls wait."""
        try:
            return call("seccomp", _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, self.header)
        except OSError:  # Before Linux 5.19, any signal can interrupt that wait.
            return call("seccomp", _SET_FILTER, _NEW_LISTENER, self.header)


def drop_capabilities() -> None:
    """Make root an ordinary user. With no new privileges, `execve` does not give them back."""
    version = (0x20080522).to_bytes(4, "little") + os.getpid().to_bytes(4, "little")
    call("capset", version, bytes(24))


def _rules() -> Rules:
    # `setsid` and `setpgid` are on no list, so the process group holds all that a program starts.
    named = dict.fromkeys(_ALLOWED, ALLOW) | dict.fromkeys(_SUPERVISED, _ASK_SUPERVISOR)
    thread_or_process = by_argument(0, _CLONE_THREAD, (0,), _ASK_SUPERVISOR, ALLOW)
    named["clone"] = by_argument(0, _CLONE_OUTWARDS, (0,), thread_or_process, DENY)
    named["fcntl"] = by_argument(1, _WHOLE, _FCNTLS, ALLOW, DENY)
    named["ioctl"] = by_argument(1, _WHOLE, _IOCTLS, ALLOW, fail(errno.ENOTTY))
    named["prlimit64"] = by_argument(0, _WHOLE, (0,), ALLOW, DENY)
    # A datagram socket of a pair could still send to any address.
    streams = by_argument(1, 0xF, (_STREAM,), ALLOW, DENY)
    named["socketpair"] = by_argument(0, _WHOLE, (_UNIX,), streams, DENY)
    named["fchmodat2"] = fail(errno.ENOSYS)
    rules = {found: rule for name, rule in named.items() if (found := number(name)) is not None}
    # Copying a file copies its extended attributes, unless the file system has none.
    first = number("setxattr") or 0
    return rules | dict.fromkeys(range(first, first + _XATTR_CALLS), fail(errno.ENOTSUP))
