"""Measure tokens a second and peak memory, leaving out the time spent on anything but training."""

import resource
import time
from collections.abc import Callable

import torch

from cruxtune.eval_hooks.training.collectives import from_all_ranks


class Speedometer:
    """Splits the time into laps, each of which was spent on training or was not."""

    def __init__(self, tokens: float = 0, clock: Callable[[], float] = time.perf_counter) -> None:
        self._clock = clock
        self._lap_start = clock()
        self._seconds = 0.0
        self._tokens = tokens

    def count_lap(self) -> None:
        # A GPU runs behind the Python code that feeds it.
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        self._seconds += self._clock() - self._lap_start
        self.skip_lap()

    def skip_lap(self) -> None:
        self._lap_start = self._clock()

    def read(self, tokens: float) -> float | None:
        """Tokens a second since the last reading, given a running count of tokens."""
        speed = (tokens - self._tokens) / self._seconds if self._seconds else None
        self._tokens, self._seconds = tokens, 0.0
        return speed


def peak_memory_gib(device: torch.device) -> float:
    """The most that any rank has held so far, on its GPU if it has one and else in RAM."""
    if device.type == "cuda":
        peak = torch.cuda.max_memory_allocated(device)
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return max(from_all_ranks(peak)) / 2**30
