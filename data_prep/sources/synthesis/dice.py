"""Random choices that a seed fixes on every version of Python."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from itertools import accumulate
from random import Random
from typing import Generic, TypeVar

T = TypeVar("T")


class Odds(Generic[T]):
    """Options with weights."""

    def __init__(self, weighted: Iterable[tuple[float, T]]) -> None:
        pairs = list(weighted)
        self.options = [option for _, option in pairs]
        self.bounds = list(accumulate(weight for weight, _ in pairs))

    def at(self, share: float) -> T:
        """The option that lies this far through the weights, from 0 up to but not including 1."""
        return self.options[bisect(self.bounds, share * self.bounds[-1])]


class Dice:
    """Builds on `Random.random` alone, the one method whose sequence Python promises to keep."""

    def __init__(self, seed: str) -> None:
        self._random = Random(seed).random

    def chance(self, probability: float) -> bool:
        return self._random() < probability

    def between(self, low: int, high: int) -> int:
        """An integer from `low` to `high`, both included."""
        return low + int(self._random() * (high - low + 1))

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._random() * len(options))]

    def several(self, options: Sequence[T], low: int, high: int) -> list[T]:
        """From `low` to `high` picks, which may repeat."""
        random, size = self._random, len(options)
        return [options[int(random() * size)] for _ in range(self.between(low, high))]

    def weighted(self, odds: Odds[T]) -> T:
        return odds.options[bisect(odds.bounds, self._random() * odds.bounds[-1])]
