"""What drivers use inside the sandbox. Nothing here is safe to call outside it."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

_SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
_CONTAINERS = frozenset({list, tuple, set, frozenset})


class OutOfTime(BaseException):
    """Raised by `cpu_limit`; not an `Exception`, so that a program's own handlers miss it."""


def load(code: str | CodeType) -> dict[str, Any]:
    """Run a module's code and return its globals."""
    namespace: dict[str, Any] = {"__name__": "program"}
    exec(code, namespace)
    return namespace


def evaluate(payload: dict[str, str]) -> str:
    """A driver: the `repr` of `payload["expression"]` once `payload["code"]` has run."""
    return repr(eval(payload["expression"], load(payload["code"])))


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` in a block that computes for longer than `seconds`.

    One long operation in C, such as a huge power, cannot be interrupted. The payload's own limit
    ends that, together with the whole process.
    """
    # The timer repeats in case a bare `except` swallows it.
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 0.01)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def install_timer_handler() -> None:
    """Called once by the worker, which keeps `cpu_limit` down to two system calls."""

    def interrupt(number: int, frame: object) -> None:
        raise OutOfTime

    signal.signal(signal.SIGVTALRM, interrupt)


def is_plain(value: object) -> bool:
    """Whether `value` is made only of the types that literals have, and not of subclasses."""
    pending, seen = [value], set()
    while pending:
        item: Any = pending.pop()
        kind = type(item)
        # A metaclass could rig the comparisons below.
        if type(kind) is not type:
            return False
        if kind in _SCALARS or id(item) in seen:
            continue
        seen.add(id(item))
        if kind is dict:
            pending += item.values()
        elif kind not in _CONTAINERS:
            return False
        pending += item
    return True
