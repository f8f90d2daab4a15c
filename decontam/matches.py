"""Matches between training functions and benchmark items, and which of them remove a function."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.decontam import LEVELS
from cruxtune.core.types import Sample

PAIR, FUNCTION, NGRAM, CANONICAL, MINHASH, BEHAVIOUR = range(1, len(LEVELS))


@dataclass(frozen=True, slots=True)
class Item:
    benchmark: str
    sample: Sample


class Match(NamedTuple):
    function: int
    """Distinct functions are numbered as they first appear in the file."""
    item: int
    level: int
    """A place in `LEVELS`."""
    score: float


Matches = NDArray[Any]
"""An array of `Match` records, as millions of them must fit in memory."""

_RECORD = np.dtype([("function", "u4"), ("item", "u4"), ("level", "u1"), ("score", "f8")])


def list_items(benchmarks: Sequence[Benchmark]) -> list[Item]:
    return [Item(b.name, sample) for b in benchmarks for sample in b.samples]


def as_array(matches: Iterable[Sequence[float]]) -> Matches:
    return np.array([tuple(match) for match in matches], _RECORD)


def first_by(key: str, ordered: Matches) -> Matches:
    """The first match of each function, or of each item."""
    return ordered[np.sort(np.unique(ordered[key], return_index=True)[1])]


def deciding_matches(matches: Matches, threshold: float) -> Matches:
    """For each function that some level removes, its best match at the lowest such level."""
    counted = matches[(matches["level"] != MINHASH) | (matches["score"] >= threshold)]
    order = np.lexsort((counted["item"], -counted["score"], counted["level"]))
    return first_by("function", counted[order])
