"""The levels by number, and what they find in a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.decontam import LEVELS
from cruxtune.core.types import Sample

PAIR, FUNCTION, NGRAM, CANONICAL, MINHASH, BEHAVIOUR = range(1, len(LEVELS))

Copy = tuple[int, int, float, int, int]
"""An item, a level, a score, and the start and end in the text."""


@dataclass(frozen=True, slots=True)
class Item:
    benchmark: str
    sample: Sample


class Hit(NamedTuple):
    """A place in a row that matches a benchmark item."""

    item: int
    level: int
    """A place in `LEVELS`."""
    score: float
    field: str
    start: int
    end: int


class Piece(NamedTuple):
    """Code that was found in a row, without its wrapping."""

    field: str
    start: int
    end: int
    code: str
    """A function or a script, after the definitions that it needs."""


class Findings(NamedTuple):
    """All that the levels up to `minhash` find in a row."""

    hits: list[Hit]
    """The best for each item and level."""
    pieces: list[Piece]
    has_code: bool = False
    unparsed: bool = False
    """Some function has a syntax error, and was also compared by its raw tokens."""
    partial: bool = False
    """A limit on time or size was reached, so a rewritten copy may have been missed."""

    def deciding(self, threshold: float) -> Hit | None:
        """The best hit at the lowest level that would remove the row."""
        counted = (hit for hit in self.hits if hit.level != MINHASH or hit.score >= threshold)
        return min(counted, key=lambda hit: (hit.level, -hit.score, hit.item), default=None)


def list_items(benchmarks: Sequence[Benchmark]) -> list[Item]:
    return [Item(b.name, sample) for b in benchmarks for sample in b.samples]
