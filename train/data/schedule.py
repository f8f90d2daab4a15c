"""The examples and the learning rate of each step, which depend only on the step's number."""

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from cruxtune.core.config.train import TrainConfig

Indices = NDArray[np.int64]


class BatchSchedule:
    """An endless stream of examples, shuffled anew each epoch and cut into equal batches.

    Examples with the same number in `groups` follow one another. Nothing here knows of ranks or
    micro-batches, so a run may change those and still see the same batches.

    In the first epoch a group's place is a weighted mean: its rank in `difficulties` has the weight
    `curriculum`, and its shuffled place the rest.
    """

    def __init__(
        self,
        groups: Indices,
        batch_size: int,
        seed: int,
        *,
        difficulties: Indices | None = None,
        curriculum: float = 0.0,
    ) -> None:
        self._groups = groups
        self._batch_size = batch_size
        self._seed = seed
        self._difficulties = difficulties
        self._curriculum = curriculum
        self._shuffled: tuple[int, Indices] | None = None

    def batch(self, step: int) -> Indices:
        """The examples of the update that follows `step` earlier ones."""
        return self.stream(step * self._batch_size, (step + 1) * self._batch_size)

    def seen_by(self, step: int) -> Indices:
        """Each example that the first `step` updates use, once."""
        return self.stream(0, min(step * self._batch_size, len(self._groups)))

    def stream(self, start: int, stop: int) -> Indices:
        """The examples from place `start` up to `stop`, counted over all epochs."""
        size = len(self._groups)
        epochs = range(start // size, math.ceil(stop / size))
        return np.concatenate(
            [self._order(e)[max(start - e * size, 0) : stop - e * size] for e in epochs]
        )

    def _order(self, epoch: int) -> Indices:
        if self._shuffled is None or self._shuffled[0] != epoch:
            # NumPy promises the same numbers in every version for RandomState alone.
            places = np.random.RandomState([self._seed, epoch]).permutation(self._groups.max() + 1)
            if epoch == 0 and self._difficulties is not None:
                places = self._easy_first(places, self._difficulties)
            self._shuffled = epoch, np.argsort(places[self._groups], kind="stable")
        return self._shuffled[1]

    def _easy_first(self, places: Indices, difficulties: Indices) -> Indices:
        of_groups = np.zeros_like(places)
        of_groups[self._groups] = difficulties
        ranks = np.lexsort([places, of_groups]).argsort()
        means = self._curriculum * ranks + (1 - self._curriculum) * places
        return means.argsort(kind="stable").argsort()


def rate_factor(train: TrainConfig, step: int) -> float:
    """The share of the peak learning rate in the update that follows `step` earlier ones.

    It is never zero within the run, so that no batch is wasted.
    """
    if step < train.warmup_steps:
        return (step + 1) / train.warmup_steps
    done = (step - train.warmup_steps) / max(train.max_steps - train.warmup_steps, 1)
    if train.schedule == "cosine":
        return (1 + math.cos(math.pi * done)) / 2
    if train.schedule == "wsd":
        return min((1 - done) / train.decay_share, 1.0)
    return 1 - done if train.schedule == "linear" else 1.0


def decay_start(train: TrainConfig) -> int | None:
    """Under `wsd`, the steps before the rate first falls. A longer run begins with the same."""
    if train.schedule != "wsd":
        return None
    warmed_up = min(train.warmup_steps, train.max_steps)
    steps = range(train.max_steps)
    return bisect_left(steps, True, warmed_up, key=lambda step: rate_factor(train, step) < 1)
