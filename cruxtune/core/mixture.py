"""Which source of a mixture a row comes from, and how examples are divided among the sources."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from math import floor
from typing import Literal

from cruxtune.core.benchmark import subset
from cruxtune.core.types import Sample

SOURCE = "mix_source"
"""The field that names a row's entry in `data.mix`."""

Outcome = Literal["divided", "shortened", "overlong", "refused", "untemplated"]
OUTCOMES: dict[Outcome, str] = {
    "divided": "Texts longer than train.max_length, and so divided into several examples",
    "shortened": "Chats longer than train.max_length, and so ended at the last reply that fits",
    "overlong": "Chats dropped since their first reply ends beyond train.max_length",
    "refused": "Chats dropped since they do not fit the model's chat template",
    "untemplated": "Chats written as plain text, since the model has no chat template",
}
"""What can befall a row of text when it is encoded."""


def apportion(count: int, weights: Mapping[str, float]) -> dict[str, int]:
    """How many of the first `count` examples each source gives.

    No source's number falls as `count` grows, so two calls tell what any step takes. Each source in
    turn gets its rounded share of what the heavier ones have left.
    """
    counts = dict.fromkeys(weights, 0)
    exact = {name: Fraction(str(weight)) for name, weight in weights.items() if weight}
    rest = sum(exact.values())
    for name in sorted(exact, key=lambda name: (-exact[name], name)):
        counts[name] = floor(count * exact[name] / rest + Fraction(1, 2))
        count, rest = count - counts[name], rest - exact[name]
    return counts


def equal_parts(count: int, sizes: Mapping[str, int]) -> Counter[str]:
    """Divide `count` among the sources. What one is too small for goes to the others."""
    parts: Counter[str] = Counter()
    for taken, name in enumerate(sorted(sizes, key=lambda name: (sizes[name], name))):
        parts[name] = min(sizes[name], (count - parts.total()) // (len(sizes) - taken))
    return parts


def even_subset(samples: Iterable[Sample], count: int, seed: int) -> list[Sample]:
    """`count` of `samples`, in equal parts from their sources.

    The weights play no part, so that runs with other weights are scored on the same items.
    """
    sources = defaultdict(list)
    for sample in samples:
        sources[sample.extra[SOURCE]].append(sample)
    parts = equal_parts(count, {name: len(own) for name, own in sources.items()})
    return [sample for name, own in sources.items() for sample in subset(own, parts[name], seed)]
