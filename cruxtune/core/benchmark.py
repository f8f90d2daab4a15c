"""The items that a model is tested on."""

from dataclasses import dataclass
from functools import cached_property

from cruxtune.core.files import hash_value
from cruxtune.core.types import Sample


@dataclass(frozen=True)
class Benchmark:
    name: str
    """A short label for tables and metrics: the file's stem or the hub id's last part."""
    samples: tuple[Sample, ...]

    @cached_property
    def hash(self) -> str:
        """A hash of the items, whatever file they came in."""
        return hash_value([[s.id, s.code, s.call, s.output] for s in self.samples])
