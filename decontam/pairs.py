"""What the levels `pair` and `behaviour` take from the inputs and outputs of a function's rows."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from cruxtune.core.types import Sample
from cruxtune.decontam.matches import Item
from cruxtune.io.row_samples import sample_code
from cruxtune.io.samples import code_sample
from cruxtune.programs.syntax import parse_arguments

_LONGEST_INPUT = 500
_SHORTEST_PAIR = 12
"""Characters. Any function may have a pair such as `[]` and `0`."""
_KEYWORD = re.compile(r"^[^\W\d]\w*=")
_DROP_SPACES_AND_QUOTES = str.maketrans("", "", " '\"")


def text_digest(text: str) -> int:
    """Stands for a function. It also breaks ties, whatever order the rows came in."""
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=15).digest()[:8])


def is_same_pair(sample: Sample, item: Sample) -> bool:
    """Whether two samples of one function have the same input, however it is spaced or quoted."""
    if not (sample.input or sample.output):
        return False
    calls = parse_arguments(sample.input), parse_arguments(item.input)
    if calls[0] and calls[1]:
        return ast.dump(calls[0]) == ast.dump(calls[1])
    return sample.input.strip() == item.input.strip()


@dataclass(frozen=True)
class Pairs:
    """By the digest of a function."""

    inputs: dict[int, str] = field(default_factory=dict)
    """Its longest input."""
    shared: dict[int, frozenset[int]] = field(default_factory=dict)
    """The items whose input and output it has in some row."""

    def of(self, code: str) -> tuple[str, frozenset[int]]:
        function = text_digest(code)
        return self.inputs.get(function, ""), self.shared.get(function, frozenset())

    def narrowed_to(self, rows: Iterable[dict[str, Any]]) -> "Pairs":
        if not (self.inputs or self.shared):
            return self
        functions = {text_digest(code.code) for code in map(sample_code, rows) if code}
        return Pairs(
            {f: self.inputs[f] for f in functions if f in self.inputs},
            {f: self.shared[f] for f in functions if f in self.shared},
        )


def read_pairs(rows: Iterable[dict[str, Any]], items: Sequence[Item]) -> Pairs:
    by_output = defaultdict(list)
    for index, item in enumerate(items):
        output = item.sample.output.translate(_DROP_SPACES_AND_QUOTES)
        if output and len(output + item.sample.input) >= _SHORTEST_PAIR:
            by_output[output].append(index)
    pairs = Pairs()
    for sample in (code_sample(row, 0) for row in rows if sample_code(row)):
        function, text = text_digest(sample.code), sample.input
        known = pairs.inputs.get(function, "")
        if len(text) <= _LONGEST_INPUT and (len(known), known) < (len(text), text):
            pairs.inputs[function] = text
        for index in by_output.get(sample.output.translate(_DROP_SPACES_AND_QUOTES), ()):
            if _normalised_input(text) == _normalised_input(items[index].sample.input):
                pairs.shared[function] = pairs.shared.get(function, frozenset()) | {index}
    return pairs


@lru_cache(maxsize=4096)
def _normalised_input(text: str) -> list[str]:
    """An input without its spacing, its quotes, and the names and order of its arguments."""
    pieces = text.translate(_DROP_SPACES_AND_QUOTES).removesuffix(",").split(",")
    return sorted(_KEYWORD.sub("", piece) for piece in pieces)
