"""Catch code that reaches chance or the clock as it runs, where its text does not show it.

`random.seed(seed)` is repeatable or not by the value of `seed`. This belongs inside the sandbox,
in a process that runs one pair, as all code with an import does.
"""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from cruxtune.core.filters import RejectedError

_NOW_BY_DEFAULT = ("ctime", "gmtime", "localtime")


@contextmanager
def watching_chance(modules: Collection[str]) -> Iterator[None]:
    """Raise `RejectedError` after a block in which code that imports `modules` was unrepeatable.

    Not at the call itself, since the program could catch that.
    """
    if not modules:
        yield
        return
    breaches: list[str] = []
    if "time" in modules:
        for name in _NOW_BY_DEFAULT:
            setattr(time, name, _watched_clock(name, breaches))
    draws = "random" in modules or "statistics" in modules
    check_draws = _watch_random(breaches) if draws else lambda: None
    try:
        yield
    finally:
        check_draws()
        if breaches:
            raise RejectedError("nondeterminism", breaches[0])


def _watched_clock(name: str, breaches: list[str]) -> Callable[..., Any]:
    original = getattr(time, name)

    def watched(seconds: float | None = None, /) -> Any:
        if seconds is None:
            breaches.append(f"reads the clock through time.{name}(None)")
        return original(seconds)

    return watched


def _watch_random(breaches: list[str]) -> Callable[[], None]:
    """Return the check for draws from the shared generator while it has no seed."""
    import random  # Every fork would pay for it at the top.

    seed, setstate, getstate = random.Random.seed, random.setstate, random.getstate
    shared = random.seed.__self__  # type: ignore[attr-defined]
    first_state, is_seeded = getstate(), False

    def check_draws() -> None:
        if not is_seeded and getstate() != first_state:
            breaches.append("draws from random before it is given a seed")

    def watched_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        nonlocal is_seeded
        if a is None:
            breaches.append("seeds random with None, which takes a seed from the system")
        if generator is shared:
            check_draws()
            is_seeded = True
        seed(generator, a, version)

    def watched_setstate(state: Any) -> None:
        nonlocal is_seeded
        check_draws()
        setstate(state)
        is_seeded = state != first_state

    random.Random.seed = watched_seed  # type: ignore[method-assign, assignment]
    random.seed, random.setstate = shared.seed, watched_setstate
    return check_draws
