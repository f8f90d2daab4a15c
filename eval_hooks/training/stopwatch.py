"""Charge every second of a launch to one activity, and keep the sums in the run's folder."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace

from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.time_spent import (
    ACTIVITIES,
    Activity,
    Launch,
    read_launches,
    write_launches,
)

SECONDS_BETWEEN_WRITES = 10


class Stopwatch:
    """With no `folder` it writes nothing, as on every rank but the first."""

    def __init__(
        self, folder: RunFolder | None = None, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        self.launch: Launch | None = None
        """Set once the model is loaded. A launch that never gets so far leaves no record."""
        self._folder, self._clock = folder, clock
        self._earlier = read_launches(folder) if folder else []
        self._activity: Activity = "start-up"
        self._seconds: dict[str, float] = dict.fromkeys(ACTIVITIES, 0.0)
        self._since = self._written = clock()

    def switch(self, activity: Activity) -> Activity:
        """Charge the time from now on to `activity`, and return the one that it follows."""
        before, self._activity, now = self._activity, activity, self._clock()
        self._seconds[before] += now - self._since
        self._since = now
        # After a save, so that a kill cannot leave a checkpoint that is ahead of the record.
        if before == "saving" or now - self._written >= SECONDS_BETWEEN_WRITES:
            self.write()
        return before

    def write(self) -> None:
        if self._folder and self.launch:
            self._written = self._clock()
            seconds = {name: round(spent, 3) for name, spent in self._seconds.items()}
            # A full disk is reported by whatever has more to lose.
            with suppress(OSError, InputError):
                launch = replace(self.launch, seconds=seconds)
                write_launches(self._folder, [*self._earlier, launch])


_running: ContextVar[Stopwatch] = ContextVar("stopwatch")


def running_stopwatch() -> Stopwatch:
    """That of `recording_time`. Under a user's own trainer there is none, and an idle one does."""
    return _running.get(None) or Stopwatch()


@contextmanager
def recording_time(folder: RunFolder | None) -> Iterator[None]:
    stopwatch = Stopwatch(folder)
    token = _running.set(stopwatch)
    try:
        yield
    finally:
        _running.reset(token)
        stopwatch.switch("start-up")
        stopwatch.write()


@contextmanager
def spent_on(activity: Activity) -> Iterator[None]:
    """Charge a block, or as a decorator a function, to `activity`. The innermost counts."""
    stopwatch = running_stopwatch()
    before = stopwatch.switch(activity)
    try:
        yield
    finally:
        stopwatch.switch(before)
