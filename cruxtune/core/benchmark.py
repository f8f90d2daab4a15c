"""The items that a model is tested on, and the seeded subsets of them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, Protocol, Self

from typing_extensions import TypeVar

from cruxtune.core.files import hash_value
from cruxtune.core.label import Facts, Label
from cruxtune.core.types import Sample


class BenchmarkItem(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def function(self) -> str:
        """The same for the items of one function, which tend to pass or fail together."""

    @property
    def identity(self) -> object:
        """All that makes it this item, as JSON."""


Item = TypeVar("Item", bound=BenchmarkItem, default=Sample)


@dataclass(frozen=True)
class Benchmark(Generic[Item]):
    name: str
    """The file's stem or the hub id's last part."""
    samples: tuple[Item, ...]
    facts: Facts = field(default_factory=Facts)

    @property
    def label(self) -> Label:
        return Label(self.name, self.facts)

    @cached_property
    def hash(self) -> str:
        """A hash of the items, whatever file they came in."""
        return hash_value([item.identity for item in self.samples])

    def narrowed_to(self, items: Iterable[Item]) -> Self:
        """Some of the items, with facts that say so."""
        kept = tuple(items)
        if len(kept) == len(self.samples):
            return self
        facts = replace(self.facts, subset=(len(kept), len(self.samples)))
        return replace(self, samples=kept, facts=facts)

    def subset(self, count: int | None, seed: int) -> Self:
        return self.narrowed_to(subset(self.samples, count, seed))


def subset(items: Iterable[Item], count: int | None, seed: int) -> tuple[Item, ...]:
    """`count` of `items`, in their order, from as many functions as there are.

    More functions give a tighter interval. The choice goes by hashes, so a larger subset contains
    a smaller one.
    """
    pool = list(items)
    shuffled = sorted(range(len(pool)), key=lambda index: hash_value([seed, pool[index].id]))
    taken: Counter[str] = Counter()
    turn = {}
    for index in shuffled:
        turn[index] = taken[pool[index].function]
        taken[pool[index].function] += 1
    chosen = sorted(shuffled, key=turn.__getitem__)[:count]
    return tuple(pool[index] for index in sorted(chosen))
