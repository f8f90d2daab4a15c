"""Batches that take their examples from several sources, each in its share."""

import zlib
from collections.abc import Mapping

import numpy as np

from cruxtune.core.mixture import apportion
from cruxtune.train.data.schedule import BatchSchedule, Indices


class MixedSchedule:
    """As `BatchSchedule`, but each source goes through epochs of its own.

    `members` holds each source's examples. A source's order depends only on them, its name and the
    seed, so runs with other weights take more or less of the same stream.
    """

    def __init__(
        self,
        members: Mapping[str, Indices],
        weights: Mapping[str, float],
        groups: Indices,
        batch_size: int,
        seed: int,
        *,
        difficulties: Indices | None = None,
        curriculum: float = 0.0,
    ) -> None:
        self._members, self._weights, self._batch_size = members, weights, batch_size
        self._orders = {
            name: BatchSchedule(
                np.unique(groups[own], return_inverse=True)[1],
                batch_size,
                zlib.crc32(f"{seed} {name}".encode()),
                difficulties=None if difficulties is None else difficulties[own],
                curriculum=curriculum,
            )
            for name, own in members.items()
            if weights[name]
        }

    def batch(self, step: int) -> Indices:
        """The examples of the update that follows `step` earlier ones."""
        return self._between(self._taken_by(step), self._taken_by(step + 1))

    def seen_by(self, step: int) -> Indices:
        """Each example that the first `step` updates use, once."""
        once = {name: min(n, len(self._members[name])) for name, n in self._taken_by(step).items()}
        return self._between(self._taken_by(0), once)

    def _taken_by(self, step: int) -> dict[str, int]:
        return apportion(step * self._batch_size, self._weights)

    def _between(self, starts: Mapping[str, int], stops: Mapping[str, int]) -> Indices:
        return np.concatenate(
            [
                self._members[name][self._orders[name].stream(starts[name], stop)]
                for name, stop in stops.items()
                if stop > starts[name]
            ]
        )
